// Rows of comparisons, each with its verdict. The words are those of the command line.

import { button, h, scrolling, table } from "../dom.js";
import { amount, duration, whole } from "../format.js";

export const constantOf = ({ alternatives }) =>
  alternatives.find(({ name }) => name === "constant")?.comparison;

export const bestOf = ({ best, targets, replication, bestDoubt }) => ({
  outcome: best,
  targets,
  meetsTargets: true,
  doubt: bestDoubt,
  metRunCount: replication?.metRunCount,
});

export const percentileHeaders = ({ targets }) =>
  targets.map(({ target }) => `>P${target.percentile}`);

export const latencyCells = ({ targets }) => targets.map((each) => duration(each.latencySeconds));

export function verdictCell({ meetsTargets, doubt, metRunCount }, plan) {
  const words = meetsTargets ? (doubt ? "? in doubt" : "✓ met") : "✗ missed";
  const runs =
    metRunCount !== undefined && `(holds in ${metRunCount} of ${plan.replication.runCount})`;
  return [
    h("span", { class: !meetsTargets || doubt ? "verdict missed" : "verdict" }, words),
    runs && [" ", h("span", { class: "help" }, runs)],
  ];
}

/** `rows` are {title, comparison}, and `onOpen` if that row can be simulated. */
export function comparisonTable(heading, rows, plan) {
  const costs = { Overhead: "overheadPods", Total: "totalPods" };
  if (plan.pricePerPodHour) costs["Total a month"] = "totalPerMonth";
  const tiers = rows.some(({ comparison }) => comparison.outcome.buffers.standby)
    ? { Active: "active", Standby: "standby" }
    : { Active: "active" };
  const cells = ({ title, comparison, onOpen }) => [
    onOpen ? button(title, onOpen, { class: "link", title: "Open in the simulator" }) : title,
    ...Object.values(tiers).map((tier) => whole(comparison.outcome.buffers[tier])),
    ...latencyCells(comparison),
    ...Object.values(costs).map((key) => amount(comparison.outcome.cost[key])),
    verdictCell(comparison, plan),
  ];
  const right = (names) => Object.keys(names).map((name) => `>${name}`);
  const headers = [
    heading,
    ...right(tiers),
    ...percentileHeaders(plan),
    ...right(costs),
    "Targets",
  ];
  return scrolling(heading, table(headers, rows.map(cells)));
}
