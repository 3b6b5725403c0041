// A run in words and figures, beside the pinned one.

import { button, byId, fill, h, help, items, say, swatch, table } from "../dom.js";
import * as format from "../format.js";
import { MODEL_GROUPS } from "../question/requests.js";
import { applies, pathsIn, SETTINGS, usesPolicy } from "../question/settings.js";
import { systemOf } from "../question/systems.js";
import { givenInWords, inputInWords, valueInWords, withLabels } from "../question/words.js";
import { sentenceList } from "../results/sentences.js";
import { textOf } from "../state/values.js";
import { statesOf } from "./states.js";

const latency = (p) => (outcome) => format.duration(outcome.latency[`p${p}Seconds`]);
const TILES = {
  P50: latency(50),
  P90: latency(90),
  P95: latency(95),
  P99: latency(99),
  "Overhead (pods)": (outcome) => format.amount(outcome.cost.overheadPods),
  "Total cost (pods)": (outcome) => format.amount(outcome.cost.totalPods),
};

export const briefOf = ({ outcome }) =>
  `P95 ${TILES.P95(outcome)} · P99 ${TILES.P99(outcome)} · overhead ${format.amount(outcome.cost.overheadPods)}`;

export function showSummary(run, reply, pinned) {
  const before = pinned?.reply?.outcome;
  byId("headline").textContent = reply.summary.title;
  byId("context").textContent = reply.summary.sentences.map(({ text }) => text).join(" ");
  const tile = ([name, figure]) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", { class: "figure" }, figure(reply.outcome)),
      againstLimit(name.toLowerCase(), reply.outcome, run),
      before && h("dd", { class: "help" }, "pinned: ", h("span", {}, figure(before))),
    );
  fill(byId("tiles"), Object.entries(TILES).map(tile));
  const other = textOf(run, "other_target.percentile");
  say(byId("unchecked"), other && `Only the optimizer page checks your target for P${other}.`);
  say(byId("given"), givenInWords(run, MODEL_GROUPS));
  fill(byId("warnings"), sentenceList(sentencesOf(reply), run));
  fill(byId("policy-words"), items(reply.policyDescription));
  fill(
    byId("states"),
    statesOf(reply).map(({ key, name, meaning }) => h("li", { title: meaning }, swatch(key), name)),
  );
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
function againstLimit(key, { latency }, run) {
  const limit = textOf(run, `limits.${key}`);
  if (!/^[\d.][\d. dhms]*$/i.test(limit)) return null;
  const isOver = latency[`${key}Seconds`] > format.roughSeconds(limit);
  return h(
    "dd",
    { class: isOver ? "help over" : "help" },
    `${isOver ? "over the " : ""}limit: ${limit}`,
  );
}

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

export function showPinned(run, pinned, onRestore) {
  byId("pin-card").hidden = byId("unpin").hidden = !pinned;
  if (!pinned) return say(byId("pinned"), "");
  const { reply, problem } = pinned;
  const about = reply
    ? `${reply.summary.title}; ${reply.summary.sentences[0].text}`
    : withLabels(problem.message, pinned.run);
  say(byId("pinned"), `Pinned: ${about}`);
  const rows = differences(pinned.run, run);
  fill(
    byId("differences"),
    rows.length
      ? [
          table(["Setting", "Pinned", "This run"], rows),
          button("Restore the pinned run", onRestore),
        ]
      : help("This run has the same settings."),
  );
}

function differences(...runs) {
  const paths = ["export_format", ...pathsIn(["buffers", ...MODEL_GROUPS])];
  const setting = (path) => (run) => {
    if (!applies(run, path)) return "not used";
    return textOf(run, path) ? valueInWords(path, textOf(run, path)) : "not given";
  };
  const sizes = (run) => (usesPolicy(run) ? "a policy" : "constant");
  // Each has a label, the words for a run, and all that those words stand for.
  const aspects = [
    [
      "Input",
      (run) => inputInWords(run.input),
      ({ input }) => [input.id, input.values?.traffic?.patterns],
    ],
    ["System", (run) => systemOf(run).title],
    ["Sizes", sizes, (run) => usesPolicy(run) && run.given.policy],
    ...paths.map((path) => [SETTINGS[path].label, setting(path)]),
  ];
  const isBlank = (words) => ["not used", "not given"].includes(words);
  return aspects.flatMap(([label, inWords, detail = inWords]) => {
    const [[then, now], details] = [
      runs.map(inWords),
      runs.map((run) => JSON.stringify(detail(run))),
    ];
    if (details[0] === details[1] || [then, now].every(isBlank)) return [];
    return [[label, then, now === then ? `${now}, with changes` : now]];
  });
}
