import { field, section } from "./fields.js";
import { duration, roughSeconds } from "./format.js";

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
      help: "Kept running and idle, so a request starts at once.",
    }),
    field("buffers.standby", "Standby", {
      unit: "pods",
      swatch: "suspended",
      slider: podSlider,
      help: "Kept suspended: cheap, but they must be resumed.",
    }),
  );

export const clusterPanel = () =>
  section(
    "Cluster",
    true,
    field("cluster.dispatch", "Dispatch rule", {
      choices: { "first-ready": "First ready, as in Kubernetes", tiered: "Tiered" },
      help: "A waiting request takes the first pod that is ready, or stays bound to the tier that it found.",
    }),
    field("cluster.active_latency", "Active latency", {
      unit: "time",
      slider: timeSlider(0, 10, 0.1),
      help: "To start on a running pod. Type times as 500ms, 30s, 5m or 1h.",
    }),
    field("cluster.resume_latency", "Resume latency", {
      unit: "time",
      slider: timeSlider(1, 120),
      help: "To wake a suspended pod.",
    }),
    field("cluster.scale_up_latency", "Scale-up latency", {
      unit: "time",
      slider: timeSlider(1, 360),
      help: "To make a new pod from cold.",
    }),
    field("cluster.idle_timeout", "Idle timeout", {
      unit: "time",
      slider: timeSlider(10, 1800, 10),
      help: "How long a new standby pod stays warm before it is suspended.",
    }),
    field("cluster.standby_cost", "Standby cost", {
      unit: "0 to 1",
      slider: { most: () => 1, step: 0.01 },
      help: "A suspended pod's price, where a running one costs 1.",
    }),
  );
