// A plan's report, with links from its rows to the simulator.

import { button, byId, fill, h, help, jumpTo } from "../dom.js";
import { isChanging } from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { applies } from "../question/settings.js";
import { givenInWords } from "../question/words.js";
import { sentenceList } from "../results/sentences.js";
import { change, state } from "../state/store.js";
import { give, textOf } from "../state/values.js";
import { drawHistory } from "./history.js";
import { levelOf, opening, sectionBody, tableOf } from "./report.js";
import { drawSpending } from "./spending.js";
import { outcomeOf } from "./to-simulator.js";
import { drawTradeOff } from "./trade-off.js";

export function showPlan(plan, run, simulate, isShared) {
  const { report } = plan;
  const link = (name, text) => {
    const policy = isChanging(plan.policy) ? plan.policy : undefined;
    const outcome = outcomeOf(plan, name);
    // Those may be policies too, which the plan does not hold.
    if (!outcome || (policy && ["no_margin", "buffer_alone"].includes(name))) return text;
    const open = () => simulate(outcome, name === "best" && policy);
    return button(text, open, { class: "link", title: "Open in the simulator" });
  };
  const given = givenInWords(run, [...MODEL_GROUPS, "bounds", "checks", "dedicated"]);
  fill(
    byId("opening"),
    isShared && h("h2", {}, "One shared buffer"),
    opening(report, levelOf(plan), run, isShared ? "p" : "h1"),
  );
  fill(
    byId("summary"),
    tableOf(report.table, link),
    sentenceList(report.notes, run),
    given ? help(given) : null,
    !isShared && nextSteps(plan, run),
  );

  // A section with a chart has a card of its own in the page. The others follow those.
  const cards = [...document.querySelectorAll("#plan > [data-section]")];
  const body = (section) =>
    sectionBody(section, run, section.name === "alternatives" ? link : undefined);
  const sections = new Map(report.details.map((each) => [each.name, each]));
  for (const card of cards) {
    const section = sections.get(card.dataset.section);
    card.hidden = !section;
    card.querySelector("h2").textContent = section?.title;
    fill(card.querySelector(".body"), section && body(section));
  }
  drawSpending(sections.get("spending").chart, plan.startTime);
  drawTradeOff(sections.get("alternatives").chart);
  if (plan.historyCheck) drawHistory(plan.historyCheck, plan.startTime);
  addBars(sections.get("sizes")?.chart);
  const cardOf = (section) =>
    h(
      "section",
      { class: "card", "data-section": section.name },
      h("h2", {}, section.title),
      body(section),
    );
  const isRest = ({ name }) => !cards.some((card) => card.dataset.section === name);
  fill(byId("details"), report.details.filter(isRest).map(cardOf));
}

function nextSteps({ cluster }, run) {
  const tune = () => {
    change("tuning", () => give(state, "tuning", "true"));
    byId("results").focus();
  };
  const mayTune = cluster.autoscaler && applies(run, "tuning") && !textOf(run, "tuning");
  return h(
    "div",
    { class: "actions" },
    button("Apply it", () => jumpTo(byId("exports"))),
    mayTune ? button("Find more savings", tune) : null,
  );
}

/** Under each figure in the last columns of the sizes' table. */
function addBars({ series } = { series: [] }) {
  const most = Math.max(...series.flatMap(({ y }) => y));
  const rows = document.querySelectorAll('[data-section="sizes"] tbody tr');
  for (const [column, { name, y }] of series.entries()) {
    for (const [index, { cells }] of rows.entries()) {
      const style = { width: `${(100 * y[index]) / most || 0}%` };
      const cell = cells[cells.length - series.length + column];
      cell.append(h("span", { class: `bar ${name}`, style }));
    }
  }
}
