// A tuning's changes, as a list to tick. The search runs once, and the plan follows the ticks.

import * as api from "../api.js";
import { synced } from "../controls/fields.js";
import { showProblem } from "../controls/problems.js";
import { byId, fill, h } from "../dom.js";
import { nameOfLever } from "../question/settings.js";
import { trafficKey, withTraffic } from "../question/traffic.js";
import { change, state } from "../state/store.js";
import { give, textOf } from "../state/values.js";
import { tableOf } from "./report.js";

let searched = {}; // {key, plan}
let drawn = null;

const nameOf = ({ field }) => nameOfLever(field);

const choicesIn = ({ changes }) => changes.filter(({ isGiven }) => !isGiven);

const skippedIn = (run) => textOf(run, "tune.skip").split(",").filter(Boolean);

const isKept = (run, change) => !skippedIn(run).includes(nameOf(change));

/** The `plan` for the ticked changes or else its `refusal`, its `request`, and what was `found`. */
export async function planWithTicks(request, run, signal, onProgress) {
  const planFor = (asked) => api.optimize(withTraffic(asked, run), signal, onProgress);
  if (!request.tune) return { plan: await planFor(request), request };
  const key = JSON.stringify([request, trafficKey(run)]);
  if (searched.key !== key) searched = { plan: await planFor(request), key };
  const found = searched.plan;
  const kept = choicesIn(found).filter((each) => isKept(run, each));
  if (kept.length === choicesIn(found).length) return { plan: found, request, found };
  const make = Object.fromEntries(kept.map((each) => [nameOf(each), newValueOf(each)]));
  const fewer = { ...request, tune: { ...request.tune, make } };
  try {
    return { plan: await planFor(fewer), request: fewer, found };
  } catch (refusal) {
    // The list must stay, so that the change can be ticked again.
    if (refusal.reason !== "TARGET_UNREACHABLE") throw refusal;
    return { refusal, found };
  }
}

const newValueOf = (change) =>
  nameOf(change) === "types" ? change.newValue.split(",") : change.newValue;

export function showChanges({ found, refusal }, run) {
  byId("changes").hidden = !found?.changes.length;
  showProblem(byId("changes-problem"), refusal, run);
  if (byId("changes").hidden || found === drawn) return; // A tick keeps its focus.
  drawn = found;
  const box = (field, title) => {
    const own = found.changes.find((each) => each.field === field);
    const input = h("input", { type: "checkbox", disabled: own.isGiven });
    input.addEventListener("change", () => tick(own, input.checked));
    const sync = () => Object.assign(input, { checked: own.isGiven || isKept(state, own) });
    return h("label", { class: "tick" }, synced(input, sync), title);
  };
  fill(byId("changes-table"), tableOf(found.report.changes, box));
}

function tick(ticked, isOn) {
  const others = skippedIn(state).filter((name) => name !== nameOf(ticked));
  const skipped = isOn ? others : [...others, nameOf(ticked)];
  change(`tick:${ticked.field}`, () => give(state, "tune.skip", skipped.join()));
}
