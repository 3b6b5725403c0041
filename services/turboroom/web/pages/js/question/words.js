// The pages' own labels for the fields that the server names, and their words for a run.

import { asSentence, capitalized } from "../format.js";
import { at, textOf } from "../state/values.js";
import { percentilesOf } from "./requests.js";
import { applies, SCALE_UP, SETTINGS, valuesIn } from "./settings.js";
import { controlOfKind } from "./sizes.js";
import { FORMATS, formatOf, SYSTEMS, systemKeyIn, systemOf } from "./systems.js";

const ALIASES = {
  "cluster.autoscaler": "system",
  "cluster.nodes": "cluster.nodes.pods_per_node",
  "cluster.pct": "cluster.pct.class_name",
  resized: "pod_sizes",
  tune: "tuning",
  current: "current.active",
  replicates: "replicates.count",
  policy_search: "policy_search.kind",
};

// Text in quotes is the user's own, and stays as it is.
const QUOTED = /(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|“[^”]*”/.source;
const PATH = /(?<![\w./-])([a-z_]+(?:\.[a-z_0-9]+|\[[^\]\s]+\])*)(?![\w/-])/.source;
const NAMES = new RegExp(`${QUOTED}|${PATH}`, "g");

/** By their paths. Controls that are not among the settings, such as a period's, enter theirs here. */
export const controlLabels = new Map();

export const labelOfKey = (key) => capitalized(key.replace(/[_-]/g, " "));

/** The control that holds a field of this run's request. */
export function controlOf(field, run) {
  const path = field
    .replace(/^(settings|scenario)\./, "")
    .replace(/(?<=requests|buffer_pod|nodes\.\w+|tune\.only)\[.*|(?<=^resized)\..*/, "");
  const [, kind] = path.match(/^traffic\.kinds\[(\d+)\]/) ?? [];
  if (kind && applies(run, "pod_sizes")) return "pod_sizes";
  if (kind)
    return controlOfKind(at(run.input.values, "traffic.patterns.parts") ?? [], Number(kind));
  if (path === "cluster.dispatch" && !applies(run, path)) return "system";
  // The server has one name for both ends of the range.
  const isOnlySlowest = path === SCALE_UP && !textOf(run, path) && textOf(run, `${path}_max`);
  if (isOnlySlowest) return `${path}_max`;
  const [, index, part = "max_latency"] = path.match(/^targets\[(\d+)\](?:\.(\w+))?/) ?? [];
  const percentile = percentilesOf(run)[index];
  if (index) return percentile ? `limits.p${percentile}` : `other_target.${part}`;
  const [, parent, option] = path.match(/^(\w+)\.(\w+)/) ?? [];
  if (Object.hasOwn(FORMATS, parent) && option === "requests") return "cluster.buffer_pod";
  if (Object.hasOwn(FORMATS, parent) && option in SETTINGS) return option;
  return Object.hasOwn(ALIASES, path) ? ALIASES[path] : path;
}

function labelOf(path) {
  if (Object.hasOwn(SETTINGS, path)) return SETTINGS[path].label;
  if (controlLabels.has(path)) return controlLabels.get(path);
  const [, list, index] = path.match(/\.(parts|periods)\[(\d+)\](\.\w+)?$/) ?? [];
  if (list) return `${list === "parts" ? "Pattern" : "Period"} ${Number(index) + 1}`;
  const isOfRequest = /^(cluster|traffic|shared_traffic|policy|plan|workloads|options)[.[]/;
  return isOfRequest.test(path)
    ? labelOfKey(path.split(".").at(-1).replace(/\[.*/, ""))
    : undefined;
}

export function noticeInWords({ message, fields }, run) {
  const labels = fields.map((field) => labelOf(controlOf(field, run))).filter(Boolean);
  return labels.length ? `${message} (see “${labels.join("”, “")}”)` : message;
}

/** Of an error. `field` may be named with a plain word, as `current`. */
export function withLabels(message, run, field) {
  const text = message.replace(NAMES, (match, path) => {
    const isName = path && (/[._[]/.test(path) || path === field);
    const label = isName && labelOf(controlOf(path, run));
    return label ? `“${label}”` : match;
  });
  return asSentence(text);
}

export const valueInWords = (path, text) =>
  SETTINGS[path].choices?.[text] ?? text.replaceAll("\n", "; ");

const settingInWords = ({ path, text }) => `${SETTINGS[path].label}: ${valueInWords(path, text)}`;

/** Such as "Scale: 2", for each setting of these groups that the user gave. */
const givenIn = (run, groups) =>
  valuesIn(run, groups)
    .filter(({ source }) => source === "given")
    .map(settingInWords);

export function givenInWords(run, groups) {
  const given = givenIn(run, groups);
  return given.length ? `You gave: ${given.join(" · ")}` : "";
}

export const optionsInWords = (options) =>
  Object.entries(options)
    .map(([key, text]) => `${labelOfKey(key)}: ${text}`)
    .join(", ");

export function inputInWords({ kind, name, options, pool, isEdited }) {
  if (kind === "example") return `the made-up example “${name}”${isEdited ? ", edited" : ""}`;
  const reading = optionsInWords({ ...options, ...(pool && { node_pool: pool }) });
  return `the file “${name}”${reading && ` (${reading})`}`;
}

/** What a result is for. Its `reply` says what the server chose. */
export function runInWords(run, reply) {
  const [system, format] = [systemOf(run), formatOf(run)];
  const found = system.isAutomatic && reply && `${SYSTEMS[systemKeyIn(reply)].title} (automatic)`;
  const applied = format && !system.format ? `, applied as ${format.title}` : "";
  return `For ${inputInWords(run.input)}. System: ${found || system.title}${applied}.`;
}
