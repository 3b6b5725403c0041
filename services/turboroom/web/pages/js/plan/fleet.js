// A plan for each workload, their sum, and one buffer for all.

import { byId, fill, h, help, items, scrolling, table } from "../dom.js";
import {
  amount,
  buffers,
  counted,
  goals,
  isChanging,
  isWarning,
  percent,
  supply,
  whole,
} from "../format.js";
import { boundsInWords, sentence } from "../question/words.js";
import { noticeList } from "../results/notices.js";
import { settingsTable } from "./details.js";
import { bestOf, verdictCell } from "./tables.js";

export function briefOfFleet({ workloads, sum }) {
  const failed = workloads.filter(({ error }) => error).length;
  const gist = failed ? `${whole(failed)} without a plan` : buffers(sum.buffers);
  return `${counted(workloads.length, "workload")}: ${gist}`;
}

const nameOf = ({ name }) => name || "(blank)";

export function showFleet(fleet, run) {
  byId("fleet").hidden = !fleet;
  if (!fleet) return;
  const planned = fleet.workloads
    .filter(({ plan }) => plan)
    .sort((a, b) => b.plan.best.cost.overheadPods - a.plan.best.cost.overheadPods);
  const failures = [
    ...fleet.workloads
      .filter(({ error }) => error)
      .map((each) => [`“${nameOf(each)}”`, each.error]),
    ...(fleet.shared.error ? [["the shared buffer", fleet.shared.error]] : []),
  ];
  const wanted = planned.length ? `, each for ${goals(planned[0].plan.targets)}` : "";
  fill(
    byId("fleet"),
    h("h1", {}, counted(fleet.workloads.length, "workload") + wanted),
    Object.entries(Object.groupBy(failures, ([, error]) => error)).map(([error, group]) =>
      failure(
        group.map(([name]) => name),
        error,
        run,
      ),
    ),
    boundsInWords(run) ? h("p", { class: "note" }, boundsInWords(run)) : null,
    noticeList(fleet.notices, run),
    planned.length > 0 && fleetTable(fleet, planned, run),
    fleet.pct && h("p", {}, supply(fleet)),
    planned.length === fleet.workloads.length && aboutSharing(fleet),
    help("To export one workload's plan, clear “Group by”, and choose that workload with “Where”."),
  );
}

function failure(names, error, run) {
  const more = names.length > 3 ? ` and ${whole(names.length - 3)} more` : "";
  return h(
    "p",
    { class: "problem" },
    `There is no plan for ${names.slice(0, 3).join(", ")}${more}. ${sentence(error, run)}`,
  );
}

function fleetTable({ workloads, sum, shared }, planned, run) {
  const costs = { ">Overhead": "overheadPods", ">Total": "totalPods" };
  if (planned[0].plan.pricePerPodHour) costs[">Total a month"] = "totalPerMonth";
  const row = (name, { requestCount, buffers: { active, standby }, cost }, verdict) => [
    name,
    ...[requestCount, active, standby].map(whole),
    ...Object.values(costs).map((key) => amount(cost[key])),
    verdict,
  ];
  const areAllPlanned = planned.length === workloads.length;
  const rows = [
    ...planned.map((each) => row(nameOf(each), each.plan.best, checked(each.plan, run))),
    row(
      areAllPlanned ? "Sum" : `Sum of ${whole(planned.length)} of ${whole(workloads.length)}`,
      sum,
      "",
    ),
    ...(shared.plan
      ? [row("One shared buffer", shared.plan.best, verdictCell(bestOf(shared.plan), shared.plan))]
      : []),
  ];
  const headers = [
    "Workload",
    ">Requests",
    ">Active",
    ">Standby",
    ...Object.keys(costs),
    "Targets",
  ];
  return scrolling("Workloads", table(headers, rows));
}

/** The details are made when they are opened, since a fleet may have thousands of workloads. */
function checked(plan, run) {
  const warnings = plan.notices.filter(isWarning).length;
  const remarks = [
    isChanging(plan.policy) && "a policy",
    warnings && counted(warnings, "warning"),
  ].filter(Boolean);
  const summary = h(
    "summary",
    {},
    verdictCell(bestOf(plan), plan),
    remarks.map((each) => `, ${each}`),
  );
  const more = () => [
    plan.bestDoubt && h("p", {}, `It is in doubt, since ${plan.bestDoubt}.`),
    isChanging(plan.policy) && h("ul", { class: "plain" }, items(plan.policyDescription)),
    noticeList(plan.notices, run),
    settingsTable(plan, run),
  ];
  const body = h("div", { class: "more" });
  return h("details", { ontoggle: () => fill(body, more()) }, summary, body);
}

function aboutSharing({ sum, shared: { plan } }) {
  if (!plan || !sum.cost.overheadPods) return null;
  const change = plan.best.cost.overheadPods / sum.cost.overheadPods - 1;
  return help(
    `One shared buffer has ${percent(Math.abs(change))} ${change > 0 ? "more" : "less"} overhead. `,
    "It needs pods of one size, and its targets hold only for all requests together.",
  );
}
