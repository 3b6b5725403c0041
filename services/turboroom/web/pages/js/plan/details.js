// What else a plan holds: its alternatives, its checks on other days, its incidents and assumptions.

import { byId, fill, h, items, scrolling, table } from "../dom.js";
import {
  counted,
  duration,
  isChanging,
  moment,
  percent,
  shortEnum,
  time,
  whole,
} from "../format.js";
import { SETTINGS } from "../question/settings.js";
import { lookUp } from "../state/values.js";
import { bestOf, comparisonTable } from "./tables.js";

const SPELLS_SHOWN = 3;
const DAYS_SHOWN = 14;

export function showDetails(plan, run, simulate) {
  fill(
    byId("comparison"),
    alternatives(plan, simulate),
    otherTraffic(plan),
    plan.days.length > 0 && days(plan),
  );
  fill(
    byId("incidents"),
    incidents("the best plan", plan.incidents, plan),
    plan.currentIncidents && incidents("today's setting", plan.currentIncidents, plan),
  );
  fill(
    byId("assumptions"),
    settingsTable(plan, run),
    h("ul", { class: "plain" }, items(plan.assumptions)),
  );
}

function alternatives(plan, simulate) {
  const policy = isChanging(plan.policy) ? plan.policy : undefined;
  const best = {
    title: "Best",
    comparison: bestOf(plan),
    onOpen: () => simulate(plan.best, policy),
  };
  const others = plan.alternatives.map(({ name, title, comparison }) => ({
    title,
    comparison,
    // That one is a policy too, which the plan does not hold.
    onOpen: !(policy && name === "no_margin") && (() => simulate(comparison.outcome)),
  }));
  return comparisonTable("Plan", [best, ...others], plan);
}

function otherTraffic(plan) {
  const { holdout, backtest, planForBursts } = plan;
  const rows = [
    { title: "Best, on the later traffic", comparison: holdout?.best },
    { title: "Today, on the later traffic", comparison: holdout?.current },
    backtest && {
      title: `A plan from the first ${time(backtest.start)}, on the rest`,
      comparison: backtest.best,
    },
    { title: "The best plan if each interval's requests came at once", comparison: planForBursts },
  ].filter((row) => row?.comparison);
  return rows.length > 0 && comparisonTable("On other traffic", rows, plan);
}

function days(plan) {
  const worst = plan.days
    .toSorted((a, b) => a.metRunCount - b.metRunCount || b.lateRequestCount - a.lateRequestCount)
    .slice(0, DAYS_SHOWN)
    .sort((a, b) => a.startSeconds - b.startSeconds);
  const rows = worst.map((day) => [
    `Day ${Math.floor(day.startSeconds / 86_400) + 1}${plan.startTime ? `, from ${moment(day.startSeconds, plan)}` : ""}`,
    whole(day.requestCount),
    percent(day.lateRequestCount / Math.max(Number(day.requestCount), 1), 1),
    `${day.metRunCount} of ${plan.replication.runCount}`,
  ]);
  const title =
    plan.days.length > DAYS_SHOWN ? `The worst of ${whole(plan.days.length)} days` : "Day by day";
  return h(
    "details",
    { class: "part" },
    h("summary", {}, title),
    scrolling(title, table(["Day", ">Requests", ">Late", ">Further runs met"], rows)),
  );
}

export function settingsTable({ settings }, run) {
  const rows = settings.map(({ field, title, value, origin, sampleCount }, index) => {
    // A later row for the same field is an addition to it, and keeps its own title.
    const isFirst = settings.findIndex((each) => each.field === field) === index;
    const name = (isFirst && SETTINGS[field]?.label) || title;
    const source =
      lookUp(run, field).source === "example" ? "example" : shortEnum(origin, "origin");
    const basis = Number(sampleCount) ? ` from ${counted(sampleCount, "sample")}` : "";
    return [name, value, [h("span", { class: `mark ${source}` }, source), basis]];
  });
  return rows.length > 0 && table(["Setting", "Value", "Origin"], rows);
}

function incidents(whose, found, plan) {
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
    `With ${whose}, ${whole(late)} of the requests (${percent(late / plan.best.requestCount, 1)}) take over ${time(found.lateAfter)}.`,
    hour &&
      `In the worst hour, from ${moment(hour.startSeconds, plan)}, ${whole(hour.affectedRequestCount)} of ${whole(hour.requestCount)} do.`,
    spells
      ? `The buffers run dry ${counted(spells, "time")}${spells > SPELLS_SHOWN ? ", at worst" : ""}:`
      : "The buffers never run dry.",
  ];
  const spell = (each) =>
    `from ${moment(each.startSeconds, plan)} for ${duration(each.endSeconds - each.startSeconds)}: ` +
    `${whole(each.affectedRequestCount)} wait, up to ${duration(each.latency.maxSeconds)}`;
  return [
    h("p", {}, lines.filter(Boolean).join(" ")),
    h("ul", { class: "plain" }, items(worst.map(spell))),
  ];
}
