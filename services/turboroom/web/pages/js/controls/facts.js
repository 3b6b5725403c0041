// What the latest result says of each setting: its value, whether that was measured or assumed, and
// any warning. It is shown in the blank controls, and never becomes part of the state.

import { counted, duration, isWarning, seconds, shortEnum, time } from "../format.js";
import { applies, SCALE_UP, SETTINGS } from "../question/settings.js";
import { formatKeyOf, systemOf } from "../question/systems.js";
import { controlOf, sentence } from "../question/words.js";
import { state } from "../state/store.js";
import { at, textOf } from "../state/values.js";

const listeners = [];
let known = { facts: new Map() };

const subjectOf = (run) =>
  JSON.stringify([run.input.id ?? run.input.name, systemOf(run)?.title, formatKeyOf(run)]);

export const onFacts = (listener) => listeners.push(listener);

/** Nothing is known once the input or the system is another. */
export const factAbout = (path) =>
  (known.subject === subjectOf(state) && known.facts.get(path)) || {};

export function learnFrom(reply, run) {
  const facts = new Map();
  for (const path of Object.keys(SETTINGS)) {
    const isOpen = path.startsWith("cluster.") && applies(run, path) && !textOf(run, path);
    if (isOpen && reply) facts.set(path, factOf(path, reply));
  }
  for (const { fields, message } of reply?.notices.filter(isWarning) ?? []) {
    for (const path of fields) {
      const control = controlOf(path, run);
      facts.set(control, { ...facts.get(control), warning: sentence(message, run, fields) });
    }
  }
  known = { subject: subjectOf(run), facts };
  for (const listener of listeners) listener();
}

function factOf(path, reply) {
  const isSlowest = path === `${SCALE_UP}_max`;
  const setting = reply.settings.find(({ field }) => field === (isSlowest ? SCALE_UP : path));
  if (!setting) {
    const value = assumedValue(path, reply);
    return value ? { value, origin: "assumed" } : {};
  }
  // The cluster's own scale-up may include a slower start, so the setting has the figure to show.
  const value = setting.value.split(" to ").at(isSlowest ? -1 : 0);
  if (setting.origin === "ORIGIN_MEASURED")
    return { value, origin: "measured", basis: `From ${counted(setting.sampleCount, "sample")}` };
  const isFromPctNodes = reply.pct && path === "cluster.nodes.pods_per_node";
  return { value, origin: isFromPctNodes ? "measured" : "assumed" };
}

function assumedValue(path, reply) {
  const value = at(
    reply,
    path.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
  );
  if (value === undefined || /UNSPECIFIED$/.test(value)) return "";
  if (path.startsWith(SCALE_UP)) return duration(seconds(value) - refillSeconds(reply));
  if (/^[\d.]+s$/.test(value)) return time(value);
  return /^[A-Z_]+$/.test(value) ? shortEnum(value, path.split(".").at(-1)) : String(value);
}

/** A pool's own delay, which the server adds to whatever scale-up is given. */
const refillSeconds = ({ notices }) =>
  notices.find(({ reason }) => reason === "REFILL_DELAY_FOR_EXPORT")?.figures[0].value ?? 0;
