// Cost against latency, with today and the plan among the other buffers.

import { byId } from "../dom.js";
import { axis, colour, draw } from "../results/charts.js";

const MARKERS = {
  others: ["circle", 7, "muted"],
  current: ["x", 12, "text"],
  buffer_alone: ["diamond", 11, "active"],
  best: ["star", 17, "accent"],
};

export function drawTradeOff({ series, xTitle, yTitle }) {
  const { limit, points } = Object.groupBy(series, ({ name }) =>
    name === "limit" ? name : "points",
  );
  const traces = points.map(({ name, title, x, y, labels }) => {
    const [symbol, size, shade] = MARKERS[name];
    return {
      name: title,
      x,
      y,
      text: labels,
      mode: "markers",
      marker: { symbol, size, color: colour(shade) },
      hovertemplate: "%{text}<extra></extra>",
      cliponaxis: false,
    };
  });
  const shapes = limit.map(({ title, x: [at] }) => ({
    name: title,
    showlegend: true,
    type: "line",
    x0: at,
    x1: at,
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { color: colour("bad"), width: 1.5, dash: "dash" },
  }));
  const fixed = { fixedrange: true, automargin: true };
  draw(byId("trade-off"), traces, {
    hovermode: "closest",
    shapes,
    xaxis: axis(xTitle, { ...fixed, rangemode: "tozero" }),
    yaxis: axis(yTitle, { ...fixed, tickformat: ",~r" }),
  });
}
