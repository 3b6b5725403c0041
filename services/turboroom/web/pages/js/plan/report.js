// Lays out the server's report. `firstCell(name, text)` may make a link of a row's first cell.

import { buttonToField } from "../controls/problems.js";
import { h, items, scrolling, table } from "../dom.js";
import { capitalized, shortEnum } from "../format.js";
import { controlOf } from "../question/words.js";
import { sentenceList, withButtons } from "../results/sentences.js";

/** checked, unchecked or in-doubt. */
export const levelOf = ({ trust }) => shortEnum(trust.level, "trust_level");

export const briefOf = ({ advice }, level) => `${capitalized(level.replace("-", " "))}. ${advice}`;

export const opening = (report, level, run, heading = "h1") => [
  h(heading, { class: "advice" }, report.advice),
  h("p", { class: "cost" }, report.cost),
  h("p", { class: `verdict ${level}` }, withButtons(report.verdict, run)),
  report.policy.length > 0 && h("ul", { class: "plain" }, items(report.policy)),
];

export function tableOf({ columns, rows }, firstCell = (_, text) => text) {
  const headers = columns.map(({ title, isNumeric }) => (isNumeric ? ">" : "") + title);
  const cells = rows.map(({ name, cells: [first, ...rest] }) => [firstCell(name, first), ...rest]);
  const element = table(headers, cells);
  for (const [index, row] of [...element.tBodies[0].rows].entries()) {
    row.classList.toggle("best", rows[index].name === "best");
    row.classList.toggle("warning", rows[index].isWarning);
  }
  element.classList.toggle("wide", columns.length > 4);
  return scrolling(columns[0].title, element);
}

export function sectionBody({ name, table: content, sentences }, run, firstCell) {
  const toSetting = (field, text) => buttonToField(controlOf(field, run), text) ?? text;
  return [
    content?.rows.length > 0 && tableOf(content, name === "settings" ? toSetting : firstCell),
    sentenceList(sentences, run),
  ];
}
