// The plan in a sentence, and beside it all that says how far to trust it.

import { byId, fill, h, say, scrolling, table } from "../dom.js";
import {
  amount,
  buffers,
  context,
  counted,
  goals,
  isChanging,
  percent,
  supply,
} from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { givenIn } from "../question/words.js";
import { isWarning, noticeList, noticesFor } from "../results/notices.js";
import { constantOf, doubtAbout, latencyCells, percentileHeaders, verdictCell } from "./tables.js";

const sizesOf = ({ best, policy }) =>
  (isChanging(policy) ? "a policy of up to " : "") + buffers(best.buffers);

export const briefOf = (plan) => `${doubtAbout(plan) ? "In doubt" : "Plan"}: ${sizesOf(plan)}`;

export function showVerdict(plan, run, isShared) {
  const doubt = doubtAbout(plan);
  const isChecked = plan.historyCheck?.agrees;
  const met = `✓ Meets the targets in ${isChecked ? "a model that agrees with your history" : "the model"}`;
  const notices = noticesFor("verdict", plan);
  const warnings = notices.filter(isWarning);
  const caveat = warnings.length ? `, with ${counted(warnings.length, "warning")}` : "";
  say(byId("verdict"), doubt ? `? In doubt, since ${doubt}` : met + caveat);
  byId("verdict").className = doubt ? "in-doubt" : caveat && "with-warnings";
  byId("headline").textContent = (isShared ? "One shared buffer: " : "") + headline(plan);
  byId("context").textContent = `For ${goals(plan.targets)}, with ${context(plan.best, plan)}.`;
  const [bounds, given] = [
    givenIn(run, ["bounds"]),
    givenIn(run, [...MODEL_GROUPS, "checks", "dedicated"]),
  ];
  say(
    byId("bounds"),
    bounds.length ? `This is the best plan within your bounds. ${bounds.join(" · ")}` : "",
  );
  say(byId("given"), given.length ? `You gave: ${given.join(" · ")}` : "");
  say(byId("supply"), supply(plan));
  say(byId("runs"), aboutRuns(plan));
  fill(byId("warnings"), noticeList(warnings, run));
  fill(
    byId("trust"),
    noticeList(
      notices.filter((each) => !isWarning(each)),
      run,
    ),
  );
  fill(byId("stresses"), stressTable(plan));
}

function headline(plan) {
  const { best, current, activeOnly, pricePerPodHour } = plan;
  const [key, unit] = pricePerPodHour
    ? ["totalPerMonth", "a month"]
    : ["totalPods", "running pods"];
  const verb = isChanging(plan.policy) ? "Use" : "Keep";
  const start = `${verb} ${sizesOf(plan)}, at a total cost of ${amount(best.cost[key])} ${unit}`;
  if (current) {
    const saving = current.outcome.cost[key] - best.cost[key];
    const fault = current.meetsTargets ? "" : ", which misses the targets";
    return `${start}: ${amount(Math.abs(saving))} ${saving < 0 ? "more" : "less"} than today's setting${fault}.`;
  }
  const [rival, name] = constantOf(plan)
    ? [constantOf(plan), "the best constant"]
    : [activeOnly, "active pods alone"];
  const other = rival?.outcome.cost;
  if (!other || other[key] <= best.cost[key]) return `${start}.`;
  const share = percent(1 - best.cost.overheadPods / other.overheadPods);
  return `${start}: ${amount(other[key] - best.cost[key])} less than ${name}, with ${share} less overhead.`;
}

function aboutRuns({ replication: runs, holdout, doubt }) {
  return [
    runs &&
      `${doubt ? "In the model it" : "It"} meets the targets in ${runs.metRunCount} of ${runs.runCount} runs, where ${runs.neededRunCount} must, ` +
        `and in ${runs.freshMetRunCount} of ${runs.runCount} further runs that it was not planned on.`,
    holdout &&
      `That window is the earlier part of the traffic. On the later part, the plan ${holdout.best.meetsTargets ? "meets" : "misses"} the targets.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function stressTable(plan) {
  const rows = plan.stresses.map(({ title, comparison }) => [
    title,
    ...latencyCells(comparison),
    verdictCell(comparison, plan),
  ]);
  return [
    h("h3", {}, "Stress tests"),
    scrolling(
      "Stress tests",
      table(["This plan, with", ...percentileHeaders(plan), "Targets"], rows),
    ),
  ];
}
