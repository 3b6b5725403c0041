// The model beside what really happened.

import { button, byId, fill, scrolling, table } from "../dom.js";
import { buffers, duration, percent, seconds, time, whole } from "../format.js";
import { axis, colour, draw, legendOf, stairs, ticks } from "../results/charts.js";
import { noticeList, noticesFor } from "../results/notices.js";
import { change, state } from "../state/store.js";
import { give } from "../state/values.js";

export function showHistory(plan, run) {
  const [check, notices] = [plan.historyCheck, noticesFor("history", plan)];
  byId("history").hidden = !notices.length;
  byId("history-check").hidden = !check;
  const needsToday = !check && notices.some(({ fields }) => fields.includes("current"));
  const hadNone = () => {
    change("today", () => give(state, "current.active", "0"));
    byId("results").focus();
  };
  fill(
    byId("history-notices"),
    noticeList(notices, run),
    needsToday && button("I had no buffer", hadNone),
  );
  if (!check) return;
  byId("history-about").textContent =
    `The line is P99 of the waits for room in each ${time(check.step)}, with ${buffers(plan.current.outcome.buffers)}.`;
  fill(byId("history-figures"), figures(check));
  drawWaits(check, plan.startTime);
}

const rounded = (inSeconds) => duration(Number(inSeconds.toFixed(inSeconds < 10 ? 1 : 0)));

const cellsOf = (waits) => [
  percent(waits.lateShare, 1),
  ...[waits.p90Seconds, waits.p99Seconds, waits.meanSeconds].map(rounded),
  ...(waits.meanNodeCount ? [waits.meanNodeCount.toFixed(1)] : []),
];

function figures(check) {
  const rows = [
    ["Really", ...cellsOf(check.observed)],
    ["In the model", ...cellsOf(check.predicted)],
  ];
  if (check.runCount > 1) {
    const most = cellsOf(check.most);
    const ranges = cellsOf(check.least).map((least, i) =>
      least === most[i] ? least : `${least} to ${most[i]}`,
    );
    rows.push([`In its ${check.runCount} runs`, ...ranges]);
  }
  const title = `${whole(check.requestCount)} waits for room`;
  const headers = [title, `>Over ${time(check.lateAfter)}`, ">P90", ">P99", ">Mean", ">Nodes"];
  return scrolling(
    title,
    table(
      headers.slice(0, rows[0].length),
      rows.map((row) => row.slice(0, rows[0].length)),
    ),
  );
}

function drawWaits({ steps, step, runCount }, startTime) {
  const [element, length] = [byId("waits"), seconds(step)];
  const toX = (at) =>
    startTime ? new Date(Date.parse(startTime) + 1000 * at).toISOString().slice(0, 23) : at;
  const line = (name, key, style) => ({
    ...stairs(steps, length, (each) => each[key], toX),
    name,
    line: { shape: "hv", ...style },
    hovertemplate: "%{y:,.1f} s",
  });
  // A box for each step, since a fill between two lines would bridge the gaps.
  const boxes = steps.flatMap(({ startSeconds: from, leastSeconds: low, mostSeconds: high }) => [
    [toX(from), low],
    [toX(from + length), low],
    [toX(from + length), high],
    [toX(from), high],
    [null, null],
  ]);
  const range = {
    name: `The model's range over ${runCount} runs`,
    x: boxes.map(([x]) => x),
    y: boxes.map(([, y]) => y),
    mode: "lines",
    fill: "toself",
    fillcolor: `${colour("accent")}33`,
    line: { width: 0 },
    hoverinfo: "skip",
  };
  const traces = [
    ...(runCount > 1 ? [range] : []),
    line("Predicted", "predictedSeconds", { color: colour("accent"), width: 2, dash: "dot" }),
    line("Real", "observedSeconds", { color: colour("text"), width: 2 }),
  ];
  const end = steps.at(-1).startSeconds + length;
  fill(byId("waits-legend"), legendOf(traces));
  draw(element, traces, {
    showlegend: false,
    hovermode: "x unified",
    margin: { l: 58, r: 8, t: 6, b: 52 },
    xaxis: startTime
      ? axis("Time (UTC)", { type: "date" })
      : axis("Time since the start", ticks([0, end], element.clientWidth / 110)),
    yaxis: axis("Wait (s)", { rangemode: "tozero", fixedrange: true }),
  });
}
