// Opens some of a plan's buffers in the simulator, with a note if its figures will differ there.

import { typedBuffers, typedPolicy } from "../controls/policy-editor.js";
import { amount, counted, duration } from "../format.js";
import { open, state } from "../state/store.js";
import { copyOfRun } from "../state/values.js";
import { constantOf } from "./tables.js";

const withSizes = (sizes) => ({ ...state.given, ...sizes });
const constant = ({ buffers }) => withSizes({ sizing: "constant", buffers: typedBuffers(buffers) });

/** Returns the function that takes an outcome, and its policy if it has one. */
export const toSimulator = (plan, isCurrent) => (outcome, policy) => {
  const view = { note: isCurrent() ? noteOn(outcome, plan) : undefined };
  if (!policy) return open("index.html", { given: constant(outcome), view });
  const rival = constantOf(plan);
  return open("index.html", {
    given: withSizes({ sizing: "policy", policy: typedPolicy(policy) }),
    pinned: rival ? { ...copyOfRun(state), given: constant(rival.outcome) } : state.pinned,
    view,
  });
};

function noteOn({ latency, cost }, { replication, holdout }) {
  const reasons = [
    replication &&
      `The plan's figures are of ${counted(replication.runCount, "run")}: their mean cost, and a latency that ${replication.neededRunCount} of them stay within. This page shows the first run alone.`,
    holdout &&
      "The plan's figures are of the earlier part of the traffic. This page shows all of it.",
  ].filter(Boolean);
  if (!reasons.length) return undefined;
  const figures = `P95 ${duration(latency.p95Seconds)} and a total cost of ${amount(cost.totalPods)}`;
  return [`The optimizer gave ${figures} for these sizes.`, ...reasons].join(" ");
}
