// The policy that a search found, and how each kind did on days that it was not fitted on.

import { button, byId, fill, h, help, items, scrolling, table } from "../dom.js";
import { amount, isChanging, moment, percent, whole } from "../format.js";
import { applies } from "../question/settings.js";
import { noticeList, noticesFor } from "../results/notices.js";
import { drawWeek } from "../results/week-chart.js";
import { change, state } from "../state/store.js";
import { give } from "../state/values.js";
import { constantOf, latencyCells, percentileHeaders, verdictCell } from "./tables.js";

export function showPolicy(plan, week, run, simulate) {
  const hasPolicy = isChanging(plan.policy);
  byId("policy-week").hidden = !hasPolicy;
  fill(
    byId("policy-words"),
    !plan.policy && applies(run, "policy_search.kind") && invitation(),
    hasPolicy && h("ul", { class: "plain" }, items(plan.policyDescription)),
    hasPolicy && button("Edit and simulate this policy", () => simulate(plan.best, plan.policy)),
    plan.policy?.follow &&
      help(
        "No export can follow the load. Turboroom's controller can: save the scenario, and give its policy to a BufferAutoscaler.",
      ),
    noticeList(noticesFor("policy", plan), run),
  );
  fill(byId("trials"), plan.policyTrials.length > 1 && trials(plan));
  if (!hasPolicy) return;
  const constant = constantOf(plan);
  drawWeek(week, constant && { name: "Best constant", buffers: constant.outcome.buffers });
}

function invitation() {
  const find = () => {
    change("policy", () => give(state, "policy_search.kind", "auto"));
    byId("results").focus();
  };
  return [
    help(
      "A constant buffer pays for the busiest hour all week. One that follows the clock or the load may cost less.",
    ),
    button("Find a policy", find),
  ];
}

function trials(plan) {
  const constant = plan.policyTrials[0].unseen.outcome.cost.overheadPods;
  const rows = plan.policyTrials.map(({ title, isChosen, unseen, savingPods, worstHour: hour }) => [
    title + (isChosen ? " (chosen)" : ""),
    ...latencyCells(unseen),
    amount(unseen.outcome.cost.overheadPods),
    `${amount(savingPods)} (${percent(savingPods / (constant || 1))})`,
    verdictCell({ meetsTargets: unseen.meetsTargets, doubt: unseen.doubt }, plan),
    hour
      ? `${whole(hour.affectedRequestCount)} of ${whole(hour.requestCount)}, from ${moment(hour.startSeconds, plan)}`
      : "none",
  ]);
  const headers = [
    "On unseen days",
    ...percentileHeaders(plan),
    ">Overhead",
    ">Saving",
    "Targets",
    "Late in the worst hour",
  ];
  return [
    help(
      "Each kind was tried on days that it was not fitted on, in one run and before the plan's margin.",
    ),
    scrolling("On unseen days", table(headers, rows)),
  ];
}
