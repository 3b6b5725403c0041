// Opens some of a plan's buffers in the simulator, with a note if its figures will differ there.

import { valueInReply } from "../controls/facts.js";
import { typedBuffers, typedPolicy } from "../controls/policy-editor.js";
import { amount, counted, duration, shortEnum } from "../format.js";
import { LEVERS } from "../question/settings.js";
import { NODE_TYPES, SIZE } from "../question/sizes.js";
import { systemKeyIn, systemOf } from "../question/systems.js";
import { lend } from "../state/lifetimes.js";
import { open, state } from "../state/store.js";
import { copyOfRun, put, textOf } from "../state/values.js";

/** By the name of its row in the report. */
export const outcomeOf = ({ best, alternatives }, name) =>
  name === "best" ? best : alternatives.find((each) => each.name === name)?.comparison.outcome;

/** Returns the function that takes an outcome, and its policy if it has one. */
export const toSimulator = (plan, isCurrent) => (outcome, policy) => {
  const runOf = (of, sizes) => {
    const run = copyOfRun(state);
    if (isCurrent()) lend(run, { ...modelOf(plan), ...settingsOf(of, plan) });
    for (const [key, value] of Object.entries(sizes)) put(run.given, key, value);
    return run;
  };
  const constant = (of) => runOf(of, { sizing: "constant", buffers: typedBuffers(of.buffers) });
  const view = { note: isCurrent() ? noteOn(outcome, plan) : undefined };
  if (!policy) return open("index.html", { ...constant(outcome), view });
  const rival = outcomeOf(plan, "constant");
  return open("index.html", {
    ...runOf(outcome, { sizing: "policy", policy: typedPolicy(policy) }),
    pinned: rival ? constant(rival) : state.pinned,
    view,
  });
};

/** The buffer's pod and the tuned settings that an outcome was simulated with. */
function settingsOf(outcome, plan) {
  const { name, comparison } =
    plan.alternatives.find((each) => each.comparison.outcome === outcome) ?? {};
  const own = SIZE.write(comparison?.bufferPod ?? {}) || SIZE.write(plan.cluster.bufferPod ?? {});
  const isUntuned = ["current", "buffer_alone"].includes(name);
  const changeOf = (path) => plan.changes.find(({ field }) => field === path);
  // Under a tuning, a typed value is only one to try.
  const levers = LEVERS.filter((path) => changeOf(path) || textOf(state, path));
  const typed = (path) =>
    isUntuned && changeOf(path) ? valueBefore(changeOf(path)) : valueInReply(path, plan);
  return {
    "cluster.buffer_pod": own || undefined,
    ...(textOf(state, "tuning") && Object.fromEntries(levers.map((path) => [path, typed(path)]))),
    ...(name === "pre_pulled" && { "cluster.pre_pulled": "true" }),
  };
}

/** Node types that were not typed are the history's own, which need no value. */
function valueBefore({ field, oldValue }) {
  if (field !== "cluster.nodes.types") return oldValue;
  const typed = NODE_TYPES.read(textOf(state, field), field);
  const types = oldValue.split(",").map((old) => typed.find(({ name }) => name === old));
  return types.every(Boolean) ? NODE_TYPES.write(types) : undefined;
}

/** A search for standby pods or a policy decides the model, which one run of it might not. */
function modelOf(plan) {
  const [key, system] = [systemKeyIn(plan), systemOf(state)];
  if (key === "gke" && system.isAutomatic) return { system: key };
  if (key !== "pods" || !plan.policy || system.format) return {};
  return { system: key, "cluster.dispatch": shortEnum(plan.cluster.dispatch, "dispatch") };
}

function noteOn(outcome, plan) {
  const { replication, holdout, window, cluster } = plan;
  const reasons = [
    replication &&
      `The plan's figures are of ${counted(replication.runCount, "run")}: their mean cost, and a latency that ${replication.neededRunCount} of them stay within. This page shows the first run alone.`,
    holdout?.start === window &&
      "The plan's figures are of the earlier part of the traffic. This page shows all of it.",
    cluster.autoscaler &&
      outcome === outcomeOf(plan, "current") &&
      "Today's figures are for the buffers and settings that the history was recorded under, which may differ from these.",
  ].filter(Boolean);
  if (!reasons.length) return undefined;
  const figures = `P95 ${duration(outcome.latency.p95Seconds)} and a total cost of ${amount(outcome.cost.totalPods)} pods`;
  return [`The optimizer gave ${figures} for these sizes.`, ...reasons].join(" ");
}
