// A fleet's report, and the workloads that have no plan.

import { byId, fill, h, help } from "../dom.js";
import { counted, whole } from "../format.js";
import { boundsInWords, withLabels } from "../question/words.js";
import { sentenceList } from "../results/sentences.js";
import { briefOf, levelOf, opening, sectionBody, tableOf } from "./report.js";

/** That of its weakest plan. */
function levelOfFleet({ workloads }) {
  const levels = workloads.filter(({ plan }) => plan).map(({ plan }) => levelOf(plan));
  return ["in-doubt", "unchecked", "checked"].find((each) => levels.includes(each)) ?? "in-doubt";
}

export function briefOfFleet(fleet) {
  const failed = fleet.workloads.filter(({ error }) => error).length;
  return failed
    ? `${counted(fleet.workloads.length, "workload")}: ${whole(failed)} without a plan`
    : briefOf(fleet.report, levelOfFleet(fleet));
}

export function showFleet(fleet, run) {
  byId("fleet").hidden = !fleet;
  if (!fleet) return;
  const { report } = fleet;
  const plans = new Map(fleet.workloads.map(({ name, plan }) => [name, plan]));
  const unfolding = (name, text) => {
    const plan = name && plans.get(name);
    if (!plan) return text;
    const own = () => [
      opening(plan.report, levelOf(plan), run, "p"),
      sentenceList(plan.report.notes, run),
    ];
    return folded(text, own);
  };
  fill(
    byId("fleet"),
    report && opening(report, levelOfFleet(fleet), run),
    failures(fleet, run),
    report && [
      tableOf(report.table, unfolding),
      sentenceList(report.notes, run),
      report.details.map((each) => folded(each.title, () => sectionBody(each, run, unfolding))),
    ],
    boundsInWords(run) ? help(boundsInWords(run)) : null,
    help("To export one workload's plan, clear “Group by”, and choose that workload with “Where”."),
  );
}

/** Its content is made when it is opened, since a fleet may have thousands of workloads. */
function folded(title, content) {
  const body = h("div", { class: "more stack" });
  return h("details", { ontoggle: () => fill(body, content()) }, h("summary", {}, title), body);
}

function failures({ workloads, shared }, run) {
  const named = [
    ...workloads.map(({ name, error }) => ({ name: `“${name || "(blank)"}”`, error })),
    { name: "the shared buffer", error: shared.error },
  ].filter(({ error }) => error);
  return [...Map.groupBy(named, ({ error }) => error)].map(([error, group]) => {
    const first = group.slice(0, 3).map(({ name }) => name);
    const more = group.length > 3 ? ` and ${whole(group.length - 3)} more` : "";
    const text = `There is no plan for ${first.join(", ")}${more}. ${withLabels(error, run)}`;
    return h("p", { class: "problem" }, text);
  });
}
