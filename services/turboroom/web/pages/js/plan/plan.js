// A plan's report, with links from its rows to the simulator.

import { button, byId, fill, h, help, jumpTo } from "../dom.js";
import { isChanging } from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { boundsInWords, givenInWords } from "../question/words.js";
import { sentenceList } from "../results/sentences.js";
import { levelOf, opening, sectionBody, tableOf } from "./report.js";
import { outcomeOf } from "./to-simulator.js";

export function showPlan(plan, run, simulate, isShared) {
  const { report } = plan;
  const link = (name, text) => {
    const policy = isChanging(plan.policy) ? plan.policy : undefined;
    const outcome = outcomeOf(plan, name);
    // That one is a policy too, which the plan does not hold.
    if (!outcome || (policy && name === "no_margin")) return text;
    const open = () => simulate(outcome, name === "best" && policy);
    return button(text, open, { class: "link", title: "Open in the simulator" });
  };
  const given = givenInWords(run, [...MODEL_GROUPS, "checks", "dedicated"]);
  fill(
    byId("report"),
    isShared && h("h2", {}, "One shared buffer"),
    opening(report, levelOf(plan), run, isShared ? "p" : "h1"),
    tableOf(report.table, link),
    sentenceList(report.notes, run),
    [given, boundsInWords(run)].filter(Boolean).map((text) => help(text)),
    !isShared && button("Apply it", () => jumpTo(byId("exports"))),
  );

  const { history = [], rest } = Object.groupBy(report.details, ({ name }) =>
    name === "history" ? name : "rest",
  );
  fill(
    byId("history-figures"),
    history.map((section) => sectionBody(section, run)),
  );
  const card = (section) =>
    h(
      "section",
      { class: "card", "data-section": section.name },
      h("h2", {}, section.title),
      sectionBody(section, run, section.name === "alternatives" ? link : undefined),
    );
  fill(byId("details"), rest.map(card));
}
