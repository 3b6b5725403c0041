import * as api from "./api.js";
import { button, h } from "./dom.js";
import { field, section, showProblem } from "./fields.js";
import { duration, roughSeconds, seconds } from "./format.js";
import { change, state } from "./store.js";

const timeSlider = (least, usual, step = 1) => ({
  least,
  step,
  most: (value) => Math.max(usual, Math.ceil(value)),
  read: roughSeconds,
  write: duration,
});

const podSlider = {
  most: (value) => [200, 500, 1000, 2000, 5000].find((most) => value < 0.9 * most) ?? 2 * value,
};

export const bufferPanel = () =>
  section(
    "Buffers",
    "always",
    field("buffers.active", "Active", {
      unit: "pods",
      swatch: "active",
      slider: podSlider,
      placeholder: "0",
      help: "Kept running and idle, so a request starts at once.",
    }),
    field("buffers.standby", "Standby", {
      unit: "pods",
      swatch: "suspended",
      slider: podSlider,
      placeholder: "0",
      help: "Kept suspended: cheap, but they must be resumed.",
    }),
  );

export const clusterPanel = () =>
  section(
    "Cluster",
    true,
    field("cluster.dispatch", "Dispatch rule", {
      choices: { "first-ready": "First ready", tiered: "Tiered" },
      help: "A waiting request takes the first pod that is ready, or stays bound to the tier that it found.",
    }),
    field("cluster.active_latency", "Active latency", {
      unit: "time",
      slider: timeSlider(0, 10, 0.1),
      placeholder: "1s",
      help: "To start on a running pod. Type times as 500ms, 30s, 5m or 1h.",
    }),
    field("cluster.resume_latency", "Resume latency", {
      unit: "time",
      slider: timeSlider(1, 120),
      placeholder: "30s",
      help: "To wake a suspended pod.",
    }),
    field("cluster.scale_up_latency", "Scale-up latency", {
      unit: "time",
      slider: timeSlider(1, 360),
      placeholder: "60s",
      help: "To make a new pod from cold.",
    }),
    field("cluster.idle_timeout", "Idle timeout", {
      unit: "time",
      slider: timeSlider(10, 1800, 10),
      placeholder: "5m",
      help: "How long a new standby pod stays warm before it is suspended.",
    }),
    field("cluster.standby_cost", "Standby cost", {
      unit: "0 to 1",
      slider: { most: () => 1, step: 0.01 },
      placeholder: "0.05",
      help: "A suspended pod's price, where a running one costs 1.",
    }),
  );

export const nodePanel = () =>
  section(
    "Nodes",
    false,
    h(
      "p",
      { class: "help" },
      "Real clusters buy whole nodes, and reuse the room that finished pods leave. Any of these switches that on.",
    ),
    h(
      "div",
      { class: "actions" },
      button("Use GKE's figures", useGke),
      button("Clear", clearNodes),
    ),
    field("cluster.nodes.pods_per_node", "Pods a node", {
      unit: "pods",
      half: true,
      placeholder: "1",
      help: "How many fit on one.",
    }),
    field("cluster.nodes.scale_down_delay", "Scale-down", {
      unit: "time",
      half: true,
      placeholder: "no reuse",
      help: "How long an empty node stays.",
    }),
    field("cluster.resume_latency_max", "Max resume", {
      unit: "time",
      half: true,
      placeholder: "fixed",
      help: "Each takes a random time up to this.",
    }),
    field("cluster.scale_up_latency_max", "Max scale-up", {
      unit: "time",
      half: true,
      placeholder: "fixed",
      help: "The same for new nodes.",
    }),
    field("cluster.pct.class_name", "PCT class", {
      half: true,
      placeholder: "none",
      help: "If each pod needs such cores.",
    }),
    field("cluster.pct.cores_per_pod", "PCT cores", {
      unit: "a pod",
      half: true,
      help: "The nodes say how many pods fit.",
    }),
  );

/** As a request has it: a group of fields that are all blank is left out. */
export function clusterOf({ cluster: { nodes, pct, ...cluster } }) {
  const unlessBlank = (group) => (Object.values(group ?? {}).some(Boolean) ? group : undefined);
  const onePod = nodes?.scale_down_delay &&
    !nodes.pods_per_node &&
    !unlessBlank(pct) && { pods_per_node: "1" };
  return { ...cluster, nodes: unlessBlank({ ...nodes, ...onePod }), pct: unlessBlank(pct) };
}

function clearNodes() {
  change("clear", () =>
    Object.assign(state.cluster, {
      nodes: {},
      pct: {},
      resume_latency_max: "",
      scale_up_latency_max: "",
    }),
  );
}

/** The figures are the server's, which a reply spells out. */
async function useGke() {
  try {
    const { cluster } = await api.simulate({
      traffic: { arrivals: { time_ms: [0] } },
      cluster: { preset: "gke" },
    });
    const time = (text) => duration(seconds(text));
    const figures = {
      dispatch: "first-ready",
      resume_latency: time(cluster.resumeLatency),
      resume_latency_max: time(cluster.resumeLatencyMax),
      scale_up_latency: time(cluster.scaleUpLatency),
      scale_up_latency_max: time(cluster.scaleUpLatencyMax),
      idle_timeout: time(cluster.idleTimeout),
      nodes: {
        pods_per_node: String(cluster.nodes.podsPerNode),
        scale_down_delay: time(cluster.nodes.scaleDownDelay),
      },
    };
    change("gke", () => Object.assign(state.cluster, figures));
  } catch (problem) {
    showProblem(problem);
  }
}
