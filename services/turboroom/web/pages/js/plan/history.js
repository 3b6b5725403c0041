// The model beside what really happened.

import { byId, fill } from "../dom.js";
import { seconds } from "../format.js";
import { axis, colour, draw, legendOf, stairs, timeAxis } from "../results/charts.js";

export function drawHistory({ steps, step, runCount }, startTime) {
  const [element, length] = [byId("waits"), seconds(step)];
  const { toX, xaxis } = timeAxis(startTime, steps.at(-1).startSeconds + length, element);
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
    name: "The model's range over its runs",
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
  fill(byId("waits-legend"), legendOf(traces));
  draw(element, traces, {
    showlegend: false,
    hovermode: "x unified",
    margin: { l: 58, r: 8, t: 6, b: 52 },
    xaxis,
    yaxis: axis("Wait (s)", { rangemode: "tozero", fixedrange: true }),
  });
}
