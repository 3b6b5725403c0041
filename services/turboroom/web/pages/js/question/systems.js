// What a buffer can be kept for, and how a plan is applied there.

import { shortEnum } from "../format.js";
import { textOf } from "../state/values.js";

const POOLS = "A warm pool";

const autoscaler = (name, title, more) => ({
  group: "A node autoscaler",
  cluster: { autoscaler: name },
  hasNodes: true,
  title,
  ...more,
});

const pool = (format, title) => ({ group: POOLS, format, title });

// It leaves the model to the server, so a setting of any model is sent if it has a value.
const AUTOMATIC = { title: "Automatic", isAutomatic: true, hasNodes: true, hasStandby: true };

// `cluster` goes into each request. A system with a `format` is always planned for that export.
export const SYSTEMS = {
  "cluster-autoscaler": autoscaler("cluster-autoscaler", "Cluster Autoscaler"),
  gke: autoscaler("gke", "GKE", { hasStandby: true }),
  karpenter: autoscaler("karpenter", "Karpenter"),
  agones: pool("agones", "Agones"),
  sandbox_warm_pool: pool("sandbox_warm_pool", "Agent sandboxes"),
  arc: pool("arc", "GitHub Actions runners"),
  jupyterhub: autoscaler("cluster-autoscaler", "JupyterHub", {
    group: POOLS,
    format: "jupyterhub",
  }),
  pods: { group: POOLS, title: "Single pods", hasStandby: true },
};

const BALLOON_OPTIONS = ["name", "namespace", "image", "dedicated_nodes"];
const BUFFER_OPTIONS = ["pod_template", "name", "namespace", "dedicated_nodes"];

// By their field in ExportRequest. `needs` is the option that one cannot do without, and
// `hasPods` says that it writes pods of the buffer's size.
export const FORMATS = {
  balloon: {
    title: "Balloon pods",
    about: "Pause pods that hold room, for any cluster. Apply them with kubectl.",
    options: BALLOON_OPTIONS,
    hasPods: true,
  },
  keda: {
    title: "KEDA schedule",
    about: "Balloon pods, and a ScaledObject that changes their number with the clock.",
    options: [...BALLOON_OPTIONS, "scale_target"],
    hasPods: true,
    isSchedule: true,
  },
  capacity_buffer: {
    title: "CapacityBuffer",
    about: "One object for each tier, and a PodTemplate unless you name your own.",
    options: BUFFER_OPTIONS,
    hasPods: true,
  },
  cronjob: {
    title: "CapacityBuffer schedule",
    about: "CapacityBuffer objects, and a CronJob that changes their sizes with the clock.",
    options: [...BUFFER_OPTIONS, "image"],
    hasPods: true,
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
  return Object.hasOwn(SYSTEMS, key) ? SYSTEMS[key] : AUTOMATIC;
}

/** The system that a plan or a simulation was made with. */
export const systemKeyIn = ({ cluster }) =>
  cluster.autoscaler ? shortEnum(cluster.autoscaler, "autoscaler") : "pods";

/** Empty if the plan is for no export. */
export function formatKeyOf(run) {
  const chosen = textOf(run, "export_format");
  return systemOf(run).format ?? (ROOM_FORMATS.includes(chosen) ? chosen : "");
}

export const formatOf = (run) => FORMATS[formatKeyOf(run)];
