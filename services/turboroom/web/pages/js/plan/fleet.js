// The report of several workloads or node pools, and those that have no plan.

import { choosePool } from "../controls/input-card.js";
import { button, byId, fill, h, help } from "../dom.js";
import { withLabels } from "../question/words.js";
import { sentenceList } from "../results/sentences.js";
import { briefOf, levelOf, opening, sectionBody, tableOf } from "./report.js";

/** That of its weakest plan. */
function levelOfFleet({ workloads, report }) {
  if (report.verdict.isWarning) return "in-doubt";
  const levels = workloads.filter(({ plan }) => plan).map(({ plan }) => levelOf(plan));
  return ["in-doubt", "unchecked", "checked"].find((each) => levels.includes(each)) ?? "in-doubt";
}

export const briefOfFleet = (fleet) =>
  fleet.failures[0]?.text ?? briefOf(fleet.report, levelOfFleet(fleet));

export function showFleet(fleet, run) {
  byId("fleet").hidden = !fleet;
  if (!fleet) return;
  const { report } = fleet;
  const plans = new Map(fleet.workloads.map(({ name, plan }) => [name, plan]));
  const unfolding = (name, text) => {
    if (!fleet.shared && plans.has(name))
      return button(text, () => choosePool(name), { class: "link" });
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
    fleet.failures.map(({ text }) => h("p", { class: "problem" }, withLabels(text, run))),
    report && [
      tableOf(report.table, unfolding),
      sentenceList(report.notes, run),
      report.details.map((each) => folded(each.title, () => sectionBody(each, run, unfolding))),
    ],
    help(
      fleet.shared
        ? "To export one workload's plan, clear “Group by”, and choose that workload with “Where”."
        : "Choose a pool to see, tune or apply its plan.",
    ),
  );
}

/** Its content is made when it is opened, since a fleet may have thousands of workloads. */
function folded(title, content) {
  const body = h("div", { class: "more stack" });
  return h("details", { ontoggle: () => fill(body, content()) }, h("summary", {}, title), body);
}
