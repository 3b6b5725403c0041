// The plan in a sentence, and beside it all that says how far to trust it.

import { byId, fill, h, say, scrolling, table } from "../dom.js";
import {
  amount,
  buffers,
  context,
  counted,
  goals,
  isChanging,
  isWarning,
  percent,
  sizes,
  supply,
} from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { applies } from "../question/settings.js";
import { formatOf } from "../question/systems.js";
import { boundsInWords, givenInWords } from "../question/words.js";
import { noticeList, noticesFor } from "../results/notices.js";
import { textOf } from "../state/values.js";
import { constantOf, latencyCells, percentileHeaders, verdictCell } from "./tables.js";

/** The comparison that the chosen export holds in place of the best plan, if it rounds that up. */
function roundedOf(plan, run) {
  const rounds = applies(run, "dedicated_nodes") && !textOf(run, "dedicated_nodes");
  return rounds
    ? plan.alternatives.find(({ name }) => name === "whole_nodes")?.comparison
    : undefined;
}

const adviceOf = (plan, run) => roundedOf(plan, run)?.outcome ?? plan.best;

const sizesOf = (plan, run) => sizes(adviceOf(plan, run).buffers, isChanging(plan.policy));

export const briefOf = (plan, run) =>
  `${plan.bestDoubt ? "In doubt" : "Plan"}: ${sizesOf(plan, run)}`;

export function showVerdict(plan, run, isShared) {
  const doubt = plan.bestDoubt;
  const isChecked = plan.historyCheck?.agrees;
  const met = `✓ Meets the targets in ${isChecked ? "a model that agrees with your history" : "the model"}`;
  const notices = noticesFor("verdict", plan);
  const warnings = notices.filter(isWarning);
  const caveat = warnings.length ? `, with ${counted(warnings.length, "warning")}` : "";
  say(byId("verdict"), doubt ? `? In doubt, since ${doubt}` : met + caveat);
  byId("verdict").className = doubt ? "in-doubt" : caveat && "with-warnings";
  byId("headline").textContent = (isShared ? "One shared buffer: " : "") + headline(plan, run);
  const means = plan.replication ? " Counts and costs are the mean of the runs." : "";
  byId("context").textContent =
    `For ${goals(plan.targets)}, with ${context(plan.best, plan)}. A cost of 1 pod is one running pod's price.${means}`;
  say(byId("limits"), whatShapedIt(plan, run));
  say(byId("given"), givenInWords(run, [...MODEL_GROUPS, "checks", "dedicated"]));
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

function whatShapedIt(plan, run) {
  return [
    roundedOf(plan, run) &&
      `The export fills whole nodes. The plan was found and stressed as ${buffers(plan.best.buffers)}.`,
    formatOf(run) &&
      plan.backtest &&
      textOf(run, "holdout_share") &&
      "An export is planned on all of the traffic, so the holdout checks a plan of its own.",
    boundsInWords(run),
  ]
    .filter(Boolean)
    .join(" ");
}

function headline(plan, run) {
  const [{ current, activeOnly, pricePerPodHour }, best] = [plan, adviceOf(plan, run)];
  const [key, unit] = pricePerPodHour ? ["totalPerMonth", "a month"] : ["totalPods", "pods"];
  const verb = isChanging(plan.policy) ? "Use" : "Keep";
  const start = `${verb} ${sizesOf(plan, run)}, at a total cost of ${amount(best.cost[key])} ${unit}`;
  if (current) {
    const saving = current.outcome.cost[key] - best.cost[key];
    const fault = current.meetsTargets ? "" : ", which miss the targets";
    return `${start}: ${amount(Math.abs(saving))} ${saving < 0 ? "more" : "less"} than today's ${buffers(current.outcome.buffers)}${fault}.`;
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
