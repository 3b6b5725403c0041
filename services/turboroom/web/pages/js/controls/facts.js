// What the latest result says of each setting: its value, whether that was measured or assumed, and
// any warning. It is shown in the blank controls, and never becomes part of the state.

import { asSentence, counted, isWarning, shortEnum, time } from "../format.js";
import { applies, SCALE_UP, SETTINGS } from "../question/settings.js";
import { formatKeyOf, formatOf, systemKeyIn, systemOf } from "../question/systems.js";
import { controlOf } from "../question/words.js";
import { state } from "../state/store.js";
import { at, textOf } from "../state/values.js";

const listeners = [];
let known = { facts: new Map() };

const subjectOf = (run) =>
  JSON.stringify([
    run.input.id ?? run.input.name,
    run.input.pool,
    systemOf(run).title,
    formatKeyOf(run),
  ]);

export const onFacts = (listener) => listeners.push(listener);

/** Nothing is known once the input or the system is another. */
export const factAbout = (path) =>
  (known.subject === subjectOf(state) && known.facts.get(path)) || {};

/** Where the server chose the system, blank settings are shown only if they apply to its choice. */
export function isShown(path) {
  if (!applies(state, path)) return false;
  if (!systemOf(state).isAutomatic || !known.system || textOf(state, path)) return true;
  const isBeingEdited = document.activeElement?.closest(".field")?.dataset.path === path;
  const asFound = { ...state, given: { ...state.given, system: known.system } };
  return isBeingEdited || applies(asFound, path);
}

export function learnFrom(reply, run) {
  const facts = new Map();
  for (const path of reply ? Object.keys(SETTINGS) : []) {
    if (applies(run, path) && !textOf(run, path)) facts.set(path, factOf(path, reply, run));
  }
  for (const { fields, message } of reply?.notices.filter(isWarning) ?? []) {
    for (const path of fields) {
      const control = controlOf(path, run);
      facts.set(control, { ...facts.get(control), warning: asSentence(message) });
    }
  }
  known = { subject: subjectOf(run), facts, system: reply && systemKeyIn(reply) };
  for (const listener of listeners) listener();
}

export function factOf(path, reply, run) {
  if (path === "system")
    return {
      origin: "assumed",
      ...factOf("cluster.autoscaler", reply, run),
      value: systemKeyIn(reply),
    };
  const isTodayGiven = textOf(run, "current.active") || textOf(run, "current.standby");
  if (path.startsWith("current.") && !isTodayGiven) return todayIn(reply, path.split(".")[1]);
  if (path === "pod_sizes") return { value: run.input.foundSizes, origin: "measured" };
  // A tuned plan has the new value, which is no fact about the cluster.
  const tuned = reply.changes?.find(({ field }) => field === path);
  if (tuned) return { value: SETTINGS[path].form ? "" : tuned.newValue, origin: "tuned" };
  if (!path.startsWith("cluster.") || path === "cluster.pre_pulled") return {};
  if (SETTINGS[path]?.form) return writtenOut(path, reply);
  const isSlowest = path === `${SCALE_UP}_max`;
  const setting = reply.settings.find(({ field }) => field === (isSlowest ? SCALE_UP : path));
  if (!setting) {
    // The reply's figure includes a pool's own delay, which would be added again if it were typed.
    const value = !(path.startsWith(SCALE_UP) && formatOf(run)) && valueInReply(path, reply);
    const isUnused = path === "cluster.nodes.pods_per_node" && value === "0";
    return value && !isUnused ? { value, origin: "assumed" } : {};
  }
  // The cluster's own scale-up may include a slower start, so the setting has the figure to show.
  const value = setting.value.split(" to ").at(isSlowest ? -1 : 0);
  if (setting.origin === "ORIGIN_MEASURED")
    return { value, origin: "measured", basis: `From ${counted(setting.sampleCount, "sample")}` };
  const isFromPctNodes = reply.pct && path === "cluster.nodes.pods_per_node";
  return { value, origin: isFromPctNodes ? "measured" : "assumed" };
}

const valueIn = (reply, path) =>
  at(
    reply,
    path.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
  );

/** What has no default is the history's, but for the buffer's pod, which a plan chooses. */
function writtenOut(path, reply) {
  const value = valueInReply(path, reply);
  const ofPod = reply.best ? "chosen" : "assumed";
  return value ? { value, origin: path === "cluster.buffer_pod" ? ofPod : "measured" } : {};
}

/** As a user would type it. */
export function valueInReply(path, reply) {
  const value = valueIn(reply, path);
  if (value && SETTINGS[path]?.form) return SETTINGS[path].form.write(value);
  if (value === undefined || /UNSPECIFIED$/.test(value)) return "";
  if (/^[\d.]+s$/.test(value)) return time(value);
  return /^[A-Z_]+$/.test(value) ? shortEnum(value, path.split(".").at(-1)) : String(value);
}

function todayIn({ alternatives }, tier) {
  const today = alternatives?.find(({ name }) => name === "current")?.comparison.outcome.buffers;
  const basis = "The most that the history's balloons held";
  return today ? { value: String(today[tier]), origin: "measured", basis } : {};
}
