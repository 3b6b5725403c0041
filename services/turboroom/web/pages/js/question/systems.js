// What a buffer can be kept for, and how a plan is applied there.

import { textOf } from "../state/values.js";

const AUTOSCALERS = "A node autoscaler";
const POOLS = "A warm pool";
const SIMPLE = "A simpler model";

const autoscaler = (name, title, about, more) => ({
  group: AUTOSCALERS,
  model: "autoscaler",
  cluster: { autoscaler: name },
  title,
  about,
  ...more,
});

const pool = (format, title, about) => ({ group: POOLS, model: "pool", format, title, about });

// `cluster` goes into each request. A system with a `format` is always planned for that export.
const SYSTEMS = {
  "cluster-autoscaler": autoscaler(
    "cluster-autoscaler",
    "Cluster Autoscaler",
    "The only model that has been compared with recordings of a real cluster.",
  ),
  gke: autoscaler("gke", "GKE", "Its autoscaler, with active and standby buffers.", {
    hasStandby: true,
  }),
  karpenter: autoscaler(
    "karpenter",
    "Karpenter",
    "It orders nodes at once, and removes them soon.",
  ),
  agones: pool("agones", "Agones", "Game servers that are ready and not allocated."),
  sandbox_warm_pool: pool("sandbox_warm_pool", "Agent sandboxes", "A SandboxWarmPool."),
  arc: pool("arc", "GitHub Actions runners", "Idle runners of actions-runner-controller."),
  jupyterhub: autoscaler(
    "cluster-autoscaler",
    "JupyterHub",
    "User placeholders, under the Cluster Autoscaler.",
    { group: POOLS, format: "jupyterhub" },
  ),
  pods: {
    group: SIMPLE,
    model: "pods",
    hasStandby: true,
    title: "Single pods",
    about: "Each pod is made on its own, and used once.",
  },
  nodes: {
    group: SIMPLE,
    model: "nodes",
    hasStandby: true,
    // Naming the rule keeps an export from picking an autoscaler.
    cluster: { dispatch: "first-ready", nodes: {} },
    title: "Whole nodes",
    about: "Nodes come and go, with no scheduler and no autoscaler's loop.",
  },
};

const BALLOON_OPTIONS = ["requests", "name", "namespace", "image", "dedicated_nodes"];
const BUFFER_OPTIONS = ["pod_template", "name", "namespace", "dedicated_nodes"];

// By their field in ExportRequest. `needs` is the option that one cannot do without.
export const FORMATS = {
  balloon: {
    title: "Balloon pods",
    about: "Pause pods that hold room, for any cluster. Apply them with kubectl.",
    options: BALLOON_OPTIONS,
  },
  keda: {
    title: "KEDA schedule",
    about: "Balloon pods, and a ScaledObject that changes their number with the clock.",
    options: [...BALLOON_OPTIONS, "scale_target"],
    isSchedule: true,
  },
  capacity_buffer: {
    title: "CapacityBuffer",
    about: "One object for each tier. Apply them beside the PodTemplate.",
    options: BUFFER_OPTIONS,
    needs: "pod_template",
  },
  cronjob: {
    title: "CapacityBuffer schedule",
    about: "CapacityBuffer objects, and a CronJob that changes their sizes with the clock.",
    options: [...BUFFER_OPTIONS, "image"],
    needs: "pod_template",
    isSchedule: true,
  },
  jupyterhub: {
    title: "JupyterHub values",
    about: "Values for JupyterHub's Helm chart, with user placeholders.",
    options: ["dedicated_nodes"],
  },
  agones: {
    title: "FleetAutoscaler",
    about: "The name is that of your Fleet.",
    options: ["name", "namespace", "max_replicas"],
    needs: "name",
    isPool: true,
  },
  sandbox_warm_pool: {
    title: "SandboxWarmPool",
    about: "The pod template is your SandboxTemplate. With a policy, KEDA sets the pool's size.",
    options: ["pod_template", "name", "namespace"],
    needs: "pod_template",
    isPool: true,
  },
  arc: {
    title: "Runner values",
    about: "Values for the Helm chart gha-runner-scale-set.",
    options: [],
    isPool: true,
  },
};

/** Those that the user chooses from, where the system has none of its own. */
export const ROOM_FORMATS = Object.keys(FORMATS).filter((key) => !FORMATS[key].isPool);

export function systemOf(run) {
  const key = textOf(run, "system");
  return Object.hasOwn(SYSTEMS, key) ? SYSTEMS[key] : undefined;
}

/** Empty if the plan is for no export. */
export function formatKeyOf(run) {
  const chosen = textOf(run, "export_format");
  return systemOf(run)?.format ?? (ROOM_FORMATS.includes(chosen) ? chosen : "");
}

export const formatOf = (run) => FORMATS[formatKeyOf(run)];

export const systemsByGroup = () =>
  Object.entries(Object.groupBy(Object.entries(SYSTEMS), ([, each]) => each.group));
