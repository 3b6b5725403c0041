// A run in words and figures, beside the pinned one's.

import { byId, fill, h, items, say, swatch, table } from "../dom.js";
import * as format from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { givenInWords } from "../question/words.js";
import { sentenceList } from "../results/sentences.js";
import { statesOf } from "./states.js";

const latency = (p) => (reply) => format.duration(reply.outcome.latency[`p${p}Seconds`]);
const cost = (key) => (reply) => format.amount(reply.outcome.cost[key]);
const TILES = {
  P50: latency(50),
  P90: latency(90),
  P95: latency(95),
  P99: latency(99),
  "Overhead (pods)": cost("overheadPods"),
  "Total cost (pods)": cost("totalPods"),
};

const nameOf = ({ target }) => `P${target.percentile}`;
const targetsAt = (name, reply) => reply.targets.filter((each) => nameOf(each) === name);

/** With one more for a target at another percentile. */
function tilesOf(reply) {
  const atTarget = (name) => (of) =>
    targetsAt(name, of).map(({ latencySeconds }) => format.duration(latencySeconds))[0];
  const others = reply.targets.map(nameOf).filter((name) => !(name in TILES));
  return [...Object.entries(TILES), ...others.map((name) => [name, atTarget(name)])];
}

export const briefOf = (reply) =>
  `P95 ${TILES.P95(reply)} · P99 ${TILES.P99(reply)} · overhead ${cost("overheadPods")(reply)}`;

export function showSummary(run, reply, pinned) {
  const before = (figure) => pinned?.reply && figure(pinned.reply);
  byId("headline").textContent = reply.summary.title;
  byId("context").textContent = reply.summary.sentences.map(({ text }) => text).join(" ");
  const tile = ([name, figure]) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", { class: "figure" }, figure(reply)),
      targetsAt(name, reply).map(againstLimit),
      before(figure) && h("dd", { class: "help" }, "pinned: ", h("span", {}, before(figure))),
    );
  fill(byId("tiles"), tilesOf(reply).map(tile));
  say(byId("given"), givenInWords(run, MODEL_GROUPS));
  fill(byId("warnings"), sentenceList(sentencesOf(reply), run));
  fill(byId("policy-words"), items(reply.policyDescription));
  fill(byId("costs"), costTable(reply));
}

const sentencesOf = ({ notices }) =>
  notices
    .map((each) => ({
      text: format.asSentence(each.message),
      fields: each.fields,
      isWarning: format.isWarning(each),
    }))
    .sort((one, other) => other.isWarning - one.isWarning);

/** One run can show that a target is missed, but not that it is met. */
const againstLimit = ({ target, met }) =>
  h(
    "dd",
    { class: met ? "help" : "help over" },
    `${met ? "" : "over the "}limit: ${format.time(target.maxLatency)}`,
  );

function costTable(reply) {
  const most = Math.max(...Object.values(reply.costByState));
  const rows = statesOf(reply).map(({ key, name, meaning }) => {
    const pods = reply.costByState[`${key}Pods`];
    const style = { width: `${(100 * pods) / most || 0}%`, background: `var(--${key})` };
    return [
      [swatch(key), name, h("span", { class: "help" }, meaning)],
      format.amount(pods),
      h("span", { class: "bar", style }),
    ];
  });
  return table(["State", ">Pods", "Share"], rows);
}
