// Every setting, by its path in a request. One that does not apply is neither shown nor sent.

import { lookUp, textOf } from "../state/values.js";
import { NAMES, NODE_TYPES, ONE_KIND, PRICES, SIZE } from "./sizes.js";
import { FORMATS, formatKeyOf, formatOf, ROOM_FORMATS, SYSTEMS, systemOf } from "./systems.js";
import { isFleet, isOfAllPools, maySetSizes } from "./traffic.js";

export const PERCENTILES = [50, 90, 95, 99];
export const SCALE_UP = "cluster.scale_up_latency";

const both = (one, other) => (run) => one(run) && other(run);
const isExported = (option) => (run) => formatOf(run)?.options.includes(option);
const hasBalloons = (run) => !(isExported("scale_target")(run) && textOf(run, "scale_target"));

export const hasNodes = (run) => Boolean(systemOf(run).hasNodes);
export const hasStandby = (run) => Boolean(systemOf(run).hasStandby);
export const usesPolicy = (run) => textOf(run, "sizing") === "policy";
export const searchesPolicy = (run) =>
  formatOf(run)?.isSchedule || textOf(run, "policy_search.kind");

const isForOnePool = (run) => !isOfAllPools(run);
const mayTune = (run) => hasNodes(run) && !isFleet(run);
const isTuned = (run) => mayTune(run) && textOf(run, "tuning");
const mayBeKarpenter = (run) => systemOf(run).isAutomatic || systemOf(run) === SYSTEMS.karpenter;

const EXPORT_OPTIONS = {
  pod_template: {
    label: "Pod template",
    help: "The name of your own, which gives the size of one pod.",
  },
  name: { label: "Name" },
  namespace: { label: "Namespace", placeholder: "none" },
  image: { label: "Image", placeholder: "the usual one", applies: hasBalloons },
  max_replicas: { label: "Most replicas", placeholder: "no bound" },
};

/** Each export has its own, since a balloon's image is not a CronJob's. */
const optionsOfExports = () =>
  Object.entries(FORMATS).flatMap(([key, { options }]) =>
    Object.entries(EXPORT_OPTIONS)
      .filter(([name]) => options.includes(name))
      .map(([name, { applies = () => true, ...spec }]) => [
        `${key}.${name}`,
        { ...spec, applies: both((run) => formatKeyOf(run) === key, applies) },
      ]),
  );

const YES_OR_NO = { "": "Automatic", true: "Yes", false: "No" };
const time = { unit: "time", half: true };

// A slider of time has its least value, its usual largest one and its step, in seconds.
export const GROUPS = {
  system: {
    system: {
      label: "System",
      choices: {
        "": "Automatic",
        ...Object.fromEntries(Object.entries(SYSTEMS).map(([key, { title }]) => [key, title])),
      },
      groupOf: (key) => SYSTEMS[key]?.group,
      help: "What the buffer is for.",
    },
  },
  format: {
    export_format: {
      label: "Apply it as",
      choices: {
        "": "Not decided yet",
        ...Object.fromEntries(ROOM_FORMATS.map((key) => [key, FORMATS[key].title])),
      },
      help: "The model then fits that export, and the plan is one that it can carry out.",
      applies: (run) => !systemOf(run).format,
    },
  },
  buffers: {
    "buffers.active": {
      label: "Active",
      unit: "pods",
      swatch: "active",
      slider: "pods",
      placeholder: "0",
      help: "Kept running and idle, so that a request starts at once.",
      applies: (run) => !usesPolicy(run),
    },
    "buffers.standby": {
      label: "Standby",
      unit: "pods",
      swatch: "suspended",
      slider: "pods",
      placeholder: "0",
      help: "Kept suspended. They are cheap, but must be resumed first.",
      applies: (run) => !usesPolicy(run) && hasStandby(run),
    },
  },
  bufferPod: {
    "cluster.buffer_pod": {
      label: "Buffer's pod",
      form: SIZE,
      placeholder: "like your pods",
      lazy: true,
      help: "What each pod of the buffer requests, such as cpu=2,memory=4Gi.",
      applies: (run) =>
        (hasNodes(run) || formatOf(run)?.hasPods) && hasBalloons(run) && isForOnePool(run),
    },
  },
  targets: Object.fromEntries(
    PERCENTILES.map((p) => [
      `limits.p${p}`,
      { label: `P${p} limit`, ...time, placeholder: "none", help: `For ${p}% of the requests.` },
    ]),
  ),
  otherTarget: {
    "other_target.percentile": { label: "Other percentile", half: true, help: "Such as 99.9." },
    "other_target.max_latency": { label: "Its limit", ...time, placeholder: "none" },
  },
  today: {
    "current.active": {
      label: "Active today",
      half: true,
      help: "The pods in your buffer, or 0.",
      applies: isForOnePool,
    },
    "current.standby": {
      label: "Standby today",
      half: true,
      applies: both(hasStandby, isForOnePool),
    },
    price_per_pod_hour: {
      label: "Price",
      half: true,
      placeholder: "none",
      help: "Of a pod for an hour, in any currency.",
      applies: isForOnePool,
    },
  },
  policy: {
    "policy_search.kind": {
      label: "Policy",
      choices: {
        "": "None: constant buffers",
        auto: "Find the best one",
        schedule: "A schedule",
        follow: "Follow the load",
      },
      help: "A policy changes the buffers with the clock or the load.",
      applies: (run) => !formatOf(run)?.isSchedule,
    },
    "policy_search.time_zone": {
      label: "Schedule's time zone",
      placeholder: "UTC",
      lazy: true,
      help: "The clock that your users follow, such as Europe/Berlin.",
      applies: searchesPolicy,
    },
  },
  tuning: {
    tuning: {
      label: "Tuning",
      choices: { "": "No: only the buffer", true: "Yes: find more savings" },
      help: "Also search the autoscaler's settings, the node types and pre-pulling.",
      applies: mayTune,
    },
    "tune.only": {
      label: "Tune only",
      form: NAMES,
      placeholder: "all that the cluster allows",
      lazy: true,
      help: "Some of delay, types, placement and pull. Placement needs GKE or your own scheduler.",
      applies: isTuned,
    },
    "tune.max_evictions": {
      label: "Most evictions",
      half: true,
      placeholder: "as untuned",
      applies: isTuned,
    },
    "tune.max_node_starts": {
      label: "Most node starts",
      half: true,
      placeholder: "no bound",
      applies: isTuned,
    },
  },
  traffic: {
    "traffic.pod_duration": {
      label: "Pod duration",
      half: true,
      help: "Used if the file does not say when pods end.",
    },
    "traffic.scale": {
      label: "Scale",
      unit: "times",
      half: true,
      placeholder: "1",
      help: "For more or fewer requests.",
      applies: ({ input }) => !input.options?.scale,
    },
    "traffic.window": {
      label: "Window",
      ...time,
      placeholder: "all",
      help: "The time that cost is averaged over.",
    },
    "traffic.start_time": {
      label: "Start time",
      lazy: true,
      help: "When the traffic began, such as 2026-01-05 08:00, in the schedule's time zone. A schedule needs it.",
      applies: ({ input }) => input.kind === "example" || input.dates === "none",
    },
  },
  cluster: {
    "cluster.dispatch": {
      label: "Dispatch rule",
      choices: { "": "Automatic", tiered: "Tiered", "first-ready": "First ready" },
      help: "A waiting request takes the first pod that is ready, or stays bound to its tier.",
      applies: (run) => systemOf(run) === SYSTEMS.pods,
    },
    "cluster.nodes.pods_per_node": {
      label: "Pods per node",
      isAboveZero: true,
      half: true,
      help: "How many of your pods fit on one.",
      applies: hasNodes,
    },
    "cluster.nodes.scale_down_delay": {
      label: "Scale-down delay",
      half: true,
      help: "How long an unneeded node stays.",
      applies: hasNodes,
    },
    "cluster.scale_up_latency": {
      label: "Scale-up latency",
      unit: "time",
      slider: [1, 360, 1],
      help: "To get a new node, or a new server in a pool. Type times as 500ms, 30s, 5m or 1h.",
    },
    "cluster.scale_up_latency_max": {
      label: "Slowest scale-up",
      unit: "time",
      help: "Each scale-up takes a random time up to this.",
    },
    "cluster.active_latency": {
      label: "Active latency",
      unit: "time",
      slider: [0, 10, 0.1],
      help: "For a pod to start where there is room for it.",
    },
    "cluster.placement": {
      label: "Placement",
      choices: { "": "Automatic", spread: "On the emptiest node", pack: "On the fullest node" },
      applies: hasNodes,
    },
  },
  sizes: {
    "traffic.kinds": {
      label: "Pods' size",
      form: ONE_KIND,
      placeholder: "not known",
      lazy: true,
      help: "What each of your pods requests, such as cpu=2,memory=4Gi.",
      applies: both(hasNodes, ({ input }) => input.kind === "example" || input.sizes === "none"),
    },
    pod_sizes: {
      label: "Pods' sizes",
      hasLines: true,
      lazy: true,
      help: "One a line. If the file has one wrong, correct its line.",
      applies: maySetSizes,
    },
    "cluster.nodes.types": {
      label: "Node types",
      form: NODE_TYPES,
      hasLines: true,
      placeholder: "one, as “Pods per node” says",
      lazy: true,
      help: "One a line, with its room for pods and its price an hour, such as m8:cpu=8,memory=32Gi,price=0.384.",
      applies: both(hasNodes, isForOnePool),
    },
    "cluster.pull_time": {
      label: "Pull time",
      half: true,
      help: "For a node to pull your image. A history shows it.",
      applies: hasNodes,
    },
    "cluster.pre_pulled": {
      label: "Pre-pulled",
      half: true,
      choices: { "": "No", true: "Yes" },
      help: "A node pulls as soon as it is ready.",
      applies: hasNodes,
    },
  },
  standby: {
    "cluster.resume_latency": {
      label: "Resume latency",
      unit: "time",
      slider: [1, 120, 1],
      help: "To wake what is suspended.",
      applies: hasStandby,
    },
    "cluster.resume_latency_max": {
      label: "Slowest resume",
      unit: "time",
      help: "Each resume takes a random time up to this.",
      applies: hasStandby,
    },
    "cluster.idle_timeout": {
      label: "Idle timeout",
      unit: "time",
      slider: [10, 1800, 10],
      help: "How long new standby capacity stays warm before it is suspended.",
      applies: hasStandby,
    },
    "cluster.standby_cost": {
      label: "Standby cost",
      unit: "0 to 1",
      slider: "share",
      help: "The price of a suspended pod, where a running one costs 1.",
      applies: hasStandby,
    },
    "cluster.booting_standby_first": {
      label: "Booting nodes first",
      choices: YES_OR_NO,
      help: "A standby node that is still booting is claimed before a suspended one.",
      applies: both(hasStandby, hasNodes),
    },
  },
  rules: {
    "cluster.buffer_kind": {
      label: "Buffer kind",
      choices: { "": "Automatic", balloon: "Balloon pods", "capacity-buffer": "CapacityBuffer" },
      applies: both(hasNodes, (run) => !formatOf(run)),
    },
    "cluster.evictable": {
      label: "Evictable pods",
      choices: YES_OR_NO,
      help: "The autoscaler may move your pods to empty a node.",
      applies: hasNodes,
    },
    "cluster.evicted_start_over": {
      label: "Evicted pods start over",
      choices: YES_OR_NO,
      help: "If they have no owner that says so, as a Job does.",
      applies: hasNodes,
    },
    "cluster.consolidation": {
      label: "Consolidation",
      choices: {
        "": "Automatic",
        "when-empty-or-underutilized": "When empty or underutilized",
        "when-empty": "When empty",
      },
      applies: mayBeKarpenter,
    },
    "cluster.nodes.limit": {
      label: "Node limit",
      form: SIZE,
      placeholder: "none",
      lazy: true,
      help: "On all nodes together, such as cpu=1000 or nodes=50.",
      applies: hasNodes,
    },
    "cluster.nodes.prices": {
      label: "Prices by type",
      form: PRICES,
      lazy: true,
      help: "For an hour, such as m5.xlarge=0.192.",
      applies: hasNodes,
    },
    "cluster.nodes.price_per": {
      label: "Prices by resource",
      form: PRICES,
      lazy: true,
      help: "For an hour of a CPU or a GiB, such as cpu=0.03,memory=0.004.",
      applies: hasNodes,
    },
    "cluster.frequent_loops": {
      label: "Frequent loops",
      choices: YES_OR_NO,
      help: "The autoscaler acts as soon as a pod finds no room.",
      applies: both(hasNodes, (run) => systemOf(run) !== SYSTEMS.karpenter),
    },
    "cluster.policy_delay": {
      label: "Policy delay",
      half: true,
      help: "Until a policy's change takes effect.",
    },
    "cluster.seed": {
      label: "Cluster's seed",
      half: true,
      help: "For the random times.",
    },
    "cluster.pct.class_name": {
      label: "PCT class",
      half: true,
      placeholder: "none",
      help: "If each pod needs high-priority cores.",
      applies: hasNodes,
    },
    "cluster.pct.cores_per_pod": {
      label: "PCT cores",
      unit: "a pod",
      half: true,
      help: "The PCT nodes then say how many pods fit.",
      applies: hasNodes,
    },
  },
  bounds: {
    max_active: { label: "Most active", half: true, placeholder: "no bound" },
    max_standby: {
      label: "Most standby",
      half: true,
      placeholder: "no bound",
      help: "0 for no standby buffer.",
      applies: hasStandby,
    },
  },
  checks: {
    "replicates.count": {
      label: "Runs",
      isAboveZero: true,
      half: true,
      placeholder: "automatic",
      help: "Plan over so many runs, each with another seed.",
    },
    "replicates.share": {
      label: "Share",
      unit: "0 to 1",
      half: true,
      placeholder: "0.9",
      help: "Of the runs that must meet the targets.",
    },
    holdout_share: {
      label: "Holdout",
      unit: "0 to 1",
      placeholder: "none",
      help: "Check on this last share of the time how a plan from the earlier part does.",
    },
  },
  // The options of an export that the plan depends on, and then those that it does not.
  scaleTarget: {
    scale_target: {
      label: "Scale target",
      placeholder: "the balloon pods",
      lazy: true,
      help: "KIND/NAME of something else for KEDA to scale.",
      applies: isExported("scale_target"),
    },
  },
  dedicated: {
    dedicated_nodes: {
      label: "Dedicated nodes",
      choices: { "": "No", true: "Yes" },
      help: "If no other pods use them, the buffer need not be whole nodes.",
      applies: both(isExported("dedicated_nodes"), hasNodes),
    },
  },
  exports: Object.fromEntries(optionsOfExports()),
};

export const SETTINGS = Object.assign({}, ...Object.values(GROUPS));

export function applies(run, path) {
  const { applies: rule } = SETTINGS[path];
  return !rule || Boolean(rule(run));
}

export const pathsIn = (groups) => groups.flatMap((group) => Object.keys(GROUPS[group]));

/** The settings of these groups that apply and have a value, as {path, text, source}. */
export const valuesIn = (run, groups) =>
  pathsIn(groups)
    .filter((path) => applies(run, path))
    .map((path) => ({ path, ...lookUp(run, path) }))
    .filter(({ text }) => text);

/** The settings that a tuning may change. */
export const LEVERS = [
  ...["cluster.nodes.scale_down_delay", "cluster.consolidation", "cluster.nodes.types"],
  ...["cluster.placement", "cluster.pre_pulled"],
];

/** As in Tuning.make. */
export const nameOfLever = (path) => path.split(".").at(-1);
