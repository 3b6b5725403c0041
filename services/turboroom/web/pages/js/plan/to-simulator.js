// Opens some of a plan's buffers in the simulator, with a note if its figures will differ there.

import { typedBuffers, typedPolicy } from "../controls/policy-editor.js";
import { amount, counted, duration, shortEnum } from "../format.js";
import { SIZE } from "../question/sizes.js";
import { systemKeyIn, systemOf } from "../question/systems.js";
import { open, state } from "../state/store.js";
import { copyOfRun } from "../state/values.js";

/** By the name of its row in the report. */
export const outcomeOf = ({ best, alternatives }, name) =>
  name === "best" ? best : alternatives.find((each) => each.name === name)?.comparison.outcome;

/** Returns the function that takes an outcome, and its policy if it has one. */
export const toSimulator = (plan, isCurrent) => (outcome, policy) => {
  const given = { ...state.given, ...(isCurrent() && modelOf(plan)) };
  const constant = (of) => ({
    ...withPod(given, of, plan),
    sizing: "constant",
    buffers: typedBuffers(of.buffers),
  });
  const view = { note: isCurrent() ? noteOn(outcome, plan) : undefined };
  if (!policy) return open("index.html", { given: constant(outcome), view });
  const rival = outcomeOf(plan, "constant");
  return open("index.html", {
    given: { ...withPod(given, outcome, plan), sizing: "policy", policy: typedPolicy(policy) },
    pinned: rival ? { ...copyOfRun(state), given: constant(rival) } : state.pinned,
    view,
  });
};

/** Today's buffers count the history's balloons, as a simulation does unless it is given a pod. */
function withPod(given, outcome, plan) {
  const pod = outcome !== outcomeOf(plan, "current") && SIZE.write(plan.cluster.bufferPod ?? {});
  return { ...given, cluster: { ...given.cluster, buffer_pod: pod || undefined } };
}

/** A search for standby pods or a policy decides the model, which one run of it might not. */
function modelOf(plan) {
  const [key, system] = [systemKeyIn(plan), systemOf(state)];
  if (key === "gke" && system.isAutomatic) return { system: key };
  if (key !== "pods" || !plan.policy || system.format) return {};
  const dispatch = shortEnum(plan.cluster.dispatch, "dispatch");
  return { system: key, cluster: { ...state.given.cluster, dispatch } };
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
