// The week of the policy that a search found, or an invitation to search for one.

import { button, byId, fill, help } from "../dom.js";
import { isChanging } from "../format.js";
import { applies } from "../question/settings.js";
import { drawWeek } from "../results/week-chart.js";
import { change, state } from "../state/store.js";
import { give } from "../state/values.js";
import { outcomeOf } from "./to-simulator.js";

export function showPolicy(plan, week, run, simulate) {
  const hasPolicy = isChanging(plan.policy);
  const mayInvite = !plan.policy && applies(run, "policy_search.kind");
  byId("policy").hidden = !hasPolicy && !mayInvite;
  byId("policy-week").hidden = !hasPolicy;
  fill(
    byId("policy-actions"),
    mayInvite && invitation(),
    hasPolicy && button("Edit and simulate this policy", () => simulate(plan.best, plan.policy)),
    plan.policy?.follow &&
      help(
        "No export can follow the load. Turboroom's controller can: save the scenario, and give its policy to a BufferAutoscaler.",
      ),
  );
  if (!hasPolicy) return;
  const constant = outcomeOf(plan, "constant");
  drawWeek(week, constant && { name: "Best constant", buffers: constant.buffers });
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
