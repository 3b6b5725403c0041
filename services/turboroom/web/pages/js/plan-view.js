// A plan in words and tables.

import { button, byId, h, items, say, table } from "./dom.js";
import {
  amount,
  buffers,
  context,
  counted,
  duration,
  percent,
  seconds,
  sentence,
  supply,
  whole,
} from "./format.js";

const SPELLS_SHOWN = 3;

export function showPlan(plan, onChoose) {
  const goals = plan.targets.map(
    ({ target }) => `P${target.percentile} ≤ ${duration(seconds(target.maxLatency))}`,
  );
  byId("headline").textContent =
    (plan.doubt ? `This plan is in doubt, since ${plan.doubt}. ` : "") + headline(plan);
  byId("context").textContent = `For ${goals.join(" and ")}, with ${context(plan.best, plan)}.`;
  byId("warnings").replaceChildren(...items(plan.warnings.map(sentence)));
  say(byId("supply"), supply(plan));
  say(byId("runs"), aboutRuns(plan));
  byId("assumptions").replaceChildren(...items(plan.assumptions));
  byId("comparison").replaceChildren(comparison(plan, onChoose));
  byId("incidents").replaceChildren(
    ...incidents("the best plan", plan.incidents, plan),
    ...(plan.currentIncidents ? incidents("today's setting", plan.currentIncidents, plan) : []),
  );
}

function headline({ best, current, activeOnly, pricePerPodHour }) {
  const [key, unit] = pricePerPodHour
    ? ["totalPerMonth", "a month"]
    : ["totalPods", "running pods"];
  const start = `Keep ${buffers(best.buffers)}, at the cost of ${amount(best.cost[key])} ${unit}`;
  if (current) {
    const saving = current.outcome.cost[key] - best.cost[key];
    const fault = current.meetsTargets ? "" : ", which misses the targets";
    return `${start}: ${amount(Math.abs(saving))} ${saving < 0 ? "more" : "less"} than today's setting${fault}.`;
  }
  const alone = activeOnly?.outcome.cost;
  if (!alone || alone[key] <= best.cost[key]) return `${start}.`;
  const share = percent(1 - best.cost.overheadPods / alone.overheadPods);
  return `${start}: ${amount(alone[key] - best.cost[key])} less than active pods alone, which cuts the overhead by ${share}.`;
}

function aboutRuns({ replication: runs, holdout }) {
  if (holdout) {
    const result = holdout.best.meetsTargets ? "meets" : "misses";
    return `That window is the earlier part of the traffic. On the ${counted(holdout.best.outcome.requestCount, "later request")}, the plan ${result} the targets.`;
  }
  return (
    runs &&
    `It meets the targets in ${runs.metRunCount} of ${runs.runCount} runs, where ${runs.neededRunCount} must, ` +
      `and in ${runs.freshMetRunCount} of ${runs.runCount} further runs that it was not planned on.`
  );
}

const byTitle = (rows, prefix) =>
  Object.fromEntries(rows.map((row) => [prefix + row.title, row.comparison]));

function comparison(plan, onChoose) {
  const settings = {
    Best: { outcome: plan.best, targets: plan.targets, meetsTargets: true },
    ...byTitle(plan.alternatives, ""),
  };
  const conditions = {
    ...byTitle(plan.stresses, "Best, "),
    "Best, later traffic": plan.holdout?.best,
    "Today, later traffic": plan.holdout?.current,
  };
  const costs = { "Overhead (pods)": "overheadPods", "Total (pods)": "totalPods" };
  if (plan.pricePerPodHour) costs["Total a month"] = "totalPerMonth";
  const verdict = (isMet) => (!isMet ? "✗ missed" : plan.doubt ? "? in doubt" : "✓ met");
  const row = ([name, { outcome, targets, meetsTargets }]) => [
    name,
    whole(outcome.buffers.active),
    whole(outcome.buffers.standby),
    ...targets.map((result) => duration(result.latencySeconds)),
    ...Object.values(costs).map((key) => amount(outcome.cost[key])),
    h("span", { class: (!meetsTargets || plan.doubt) && "missed" }, verdict(meetsTargets)),
    name in settings &&
      button("Simulate", () => onChoose(outcome.buffers), { "aria-label": `Simulate: ${name}` }),
  ];
  const figures = [
    "Active",
    "Standby",
    ...plan.targets.map(({ target }) => `P${target.percentile}`),
    ...Object.keys(costs),
  ];
  const rows = Object.entries({ ...settings, ...conditions }).filter(([, each]) => each);
  const made = table(
    ["Plan", ...figures.map((name) => `>${name}`), "Targets", "Open"],
    rows.map(row),
  );
  made.tBodies[0].rows[0].className = "best";
  return made;
}

function incidents(whose, found, plan) {
  const when = ({ startSeconds }) =>
    plan.startTime
      ? `${new Date(Date.parse(plan.startTime) + 1000 * startSeconds).toISOString().slice(0, 19).replace("T", " ")} UTC`
      : `${duration(Math.round(startSeconds))} in`;
  const [late, hour, spells] = [
    Number(found.lateRequestCount),
    found.worstHour,
    Number(found.drySpellCount),
  ];
  const worst = found.drySpells
    .toSorted((a, b) => b.affectedRequestCount - a.affectedRequestCount)
    .slice(0, SPELLS_SHOWN)
    .sort((a, b) => a.startSeconds - b.startSeconds);
  const lines = [
    `With ${whose}, ${whole(late)} of the requests (${percent(late / plan.best.requestCount, 1)}) take over ${duration(seconds(found.lateAfter))}.`,
    hour &&
      `In the worst hour, from ${when(hour)}, ${whole(hour.affectedRequestCount)} of ${whole(hour.requestCount)} do.`,
    spells
      ? `The buffers run dry ${counted(spells, "time")}${spells > SPELLS_SHOWN ? ", at worst" : ""}:`
      : "The buffers never run dry.",
  ];
  const spell = (each) =>
    `from ${when(each)} for ${duration(each.endSeconds - each.startSeconds)}: ` +
    `${whole(each.affectedRequestCount)} wait, up to ${duration(each.latency.maxSeconds)}`;
  return [
    h("p", {}, lines.filter(Boolean).join(" ")),
    h("ul", { class: "plain" }, items(worst.map(spell))),
  ];
}
