// Where the money goes over time, today beside the plan.

import { byId, fill } from "../dom.js";
import { axis, colour, draw, legendOf, timeAxis } from "../results/charts.js";

const COLOURS = {
  working: "serving",
  buffer: "active",
  stranded: "warm",
  booting: "scalingUp",
  empty: "suspended",
};

export function drawSpending({ series, yTitle }, startTime) {
  const groups = [...Map.groupBy(series, ({ group }) => group)];
  const totals = groups.flatMap(([, uses]) =>
    uses[0].y.map((_, index) => uses.reduce((sum, { y }) => sum + y[index], 0)),
  );
  // One scale for both, or the eye could not compare them.
  const yaxis = () =>
    axis(yTitle, {
      range: [0, 1.05 * Math.max(...totals) || 1],
      fixedrange: true,
      automargin: true,
    });
  const panes = [...byId("spending-charts").children];
  for (const [index, pane] of panes.entries()) pane.hidden = !groups[index];
  for (const [index, [title, uses]] of groups.entries()) {
    const [heading, element] = panes[index].children;
    const { toX, xaxis } = timeAxis(startTime, uses[0].x.at(-1), element);
    const traces = uses.map(({ name, title, x, y }) => ({
      name: title,
      x: x.map(toX),
      y,
      stackgroup: "all",
      fillcolor: colour(COLOURS[name]),
      line: { shape: "hv", width: 0, color: colour(COLOURS[name]) },
      hovertemplate: "%{y:,.3~r}",
    }));
    heading.textContent = title;
    fill(byId("spending-legend"), legendOf(traces));
    draw(element, traces, {
      showlegend: false,
      hovermode: "x unified",
      margin: { l: 58, r: 8, t: 6, b: 52 },
      xaxis,
      yaxis: yaxis(),
    });
  }
}
