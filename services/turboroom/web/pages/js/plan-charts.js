// The frontier, by cost and in the plane of the two buffers.

import { axis, colour, draw, listenOnce } from "./charts.js";
import { byId } from "./dom.js";

export function drawFrontier(plan, onChoose) {
  const hasPrice = plan.pricePerPodHour > 0;
  const cost = (outcome) => (hasPrice ? outcome.cost.totalPerMonth : outcome.cost.totalPods);
  const points = (outcomes, y, settings) => ({
    x: outcomes.map((each) => each.buffers.active),
    y: outcomes.map(y),
    customdata: outcomes.map((each) => [each.buffers.active, each.buffers.standby, cost(each)]),
    hovertemplate:
      "%{customdata[0]:,} active, %{customdata[1]:,} standby<br>" +
      `%{customdata[2]:,.2f} ${hasPrice ? "a month" : "pods"}<extra></extra>`,
    cliponaxis: false,
    ...settings,
  });
  const marked = (outcome, y, name, marker) =>
    points([outcome], y, { name, mode: "markers", marker });
  const traces = (y) => [
    points(plan.frontier, y, {
      name: "Candidates",
      mode: plan.frontier.length > 150 ? "lines" : "lines+markers",
      line: { color: colour("muted"), width: 1.5 },
      marker: { size: 4 },
    }),
    marked(plan.best, y, "Best", { symbol: "star", size: 17, color: colour("accent") }),
    ...(plan.current
      ? [marked(plan.current.outcome, y, "Today", { symbol: "x", size: 11, color: colour("text") })]
      : []),
  ];
  const layout = (title, settings) => ({
    hovermode: "closest",
    hoverdistance: 40,
    xaxis: axis("Active buffer (pods)", { fixedrange: true }),
    yaxis: axis(title, { fixedrange: true, automargin: true, tickformat: ",~r", ...settings }),
  });

  draw(
    byId("cost-curve"),
    traces(cost),
    layout(hasPrice ? "Total cost (money a month)" : "Total cost (pods)"),
  );
  const plane = traces((outcome) => outcome.buffers.standby);
  const { x, y } = plane[0];
  const fill = {
    fill: "toself",
    fillcolor: `${colour("accent")}22`,
    mode: "none",
    hoverinfo: "skip",
  };
  plane.unshift({ x: [...x, x.at(-1)], y: [...y, y[0]], name: "Meets the targets", ...fill });
  draw(byId("boundary"), plane, layout("Standby buffer (pods)", { rangemode: "tozero" }));
  for (const id of ["cost-curve", "boundary"]) {
    listenOnce(byId(id), "plotly_click", ({ points: [{ customdata }] }) =>
      onChoose({ active: customdata[0], standby: customdata[1] }),
    );
  }
}
