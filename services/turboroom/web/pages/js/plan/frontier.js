// The frontier, by cost and in the plane of the two buffers.

import { byId } from "../dom.js";
import { buffers } from "../format.js";
import { axis, colour, draw, listenOnce } from "../results/charts.js";
import { setView, state } from "../state/store.js";
import { outcomeOf } from "./to-simulator.js";

// Twice the star's radius and a little more, so that any click on the star is nearest to it.
const STAR_CLEARANCE_PX = 26;

// By the title of the report's last column, so that the chart has the same unit.
const COSTS = {
  "A month": ["totalPerMonth", "a month"],
  "Cost, GPUs": ["totalGpus", "GPUs"],
  "Cost, CPUs": ["totalCpus", "CPUs"],
};

let shown = null;

export function showFrontier(plan, simulate) {
  const { frontier } = plan;
  byId("frontier").hidden = frontier.length < 2;
  if (frontier.length < 2) return;
  const [best, today] = [outcomeOf(plan, "constant") ?? plan.best, outcomeOf(plan, "current")];
  shown = { frontier, simulate, today, clickable: [best, ...frontier, ...(today ? [today] : [])] };

  const hasStandby = frontier.some((each) => each.buffers.standby);
  byId("boundary").parentElement.hidden = !hasStandby;
  const [key, unit] = COSTS[plan.report.table.columns.at(-1).title] ?? ["totalPods", "pods"];
  const cost = { read: (outcome) => outcome.cost[key], unit };
  drawCandidates(byId("cost-curve"), plan, cost, cost.read, `Total cost (${unit})`);
  if (hasStandby)
    drawCandidates(
      byId("boundary"),
      plan,
      cost,
      (each) => each.buffers.standby,
      "Standby buffer (pods)",
    );

  const placeOf = (active) =>
    frontier.findIndex((each) => String(each.buffers.active) === String(active));
  const place = [state.view.candidate, best.buffers.active].map(placeOf).find((each) => each >= 0);
  Object.assign(byId("candidate"), { max: frontier.length - 1, value: place ?? 0 });
  nameCandidate();
}

function drawCandidates(element, plan, cost, readY, title) {
  const { clickable, today } = shown;
  const [best, readX] = [clickable[0], (each) => each.buffers.active];
  const points = (outcomes, name, marker) => ({
    x: outcomes.map(readX),
    y: outcomes.map(readY),
    customdata: outcomes.map((each) => [
      readX(each),
      each.buffers.standby,
      cost.read(each),
      clickable.indexOf(each),
    ]),
    hovertemplate: `%{customdata[0]:,} active, %{customdata[1]:,} standby<br>%{customdata[2]:,.2f} ${cost.unit}<extra></extra>`,
    cliponaxis: false,
    mode: "markers",
    name,
    marker,
  });
  const pixelsFromStar = (read, size) => {
    const values = clickable.map(read);
    const extent = Math.max(...values) - Math.min(...values) || 1;
    return (each) => ((read(each) - read(best)) / extent) * size;
  };
  const [dx, dy] = [
    pixelsFromStar(readX, element.clientWidth - 70),
    pixelsFromStar(readY, element.clientHeight - 70),
  ];
  const clear = plan.frontier.filter((each) => Math.hypot(dx(each), dy(each)) > STAR_CLEARANCE_PX);
  const grey = { size: 4, color: colour("muted") };
  const traces = [
    { ...points(plan.frontier, "Candidates", grey), hovertemplate: null, hoverinfo: "skip" },
    { ...points(clear, "", grey), showlegend: false },
    ...(today ? [points([today], "Today", { symbol: "x", size: 11, color: colour("text") })] : []),
    points([best], best === plan.best ? "Best" : "Best constant", {
      symbol: "star",
      size: 17,
      color: colour("accent"),
    }),
  ];
  draw(element, traces, {
    hovermode: "closest",
    hoverdistance: 40,
    xaxis: axis("Active buffer (pods)", { fixedrange: true }),
    yaxis: axis(title, { fixedrange: true, automargin: true, tickformat: ",~r" }),
  });
  listenOnce(element, "plotly_click", ({ points: [{ customdata }] }) =>
    shown.simulate(shown.clickable[customdata[3]]),
  );
}

const candidate = () => shown.frontier[byId("candidate").value];

function nameCandidate() {
  const name = buffers(candidate().buffers);
  byId("candidate").setAttribute("aria-valuetext", name);
  byId("open-candidate").textContent = `Simulate ${name}`;
}

byId("candidate").addEventListener("input", () => {
  nameCandidate();
  setView({ candidate: String(candidate().buffers.active) });
});
byId("open-candidate").addEventListener("click", () => shown.simulate(candidate()));
