// A policy over the week, against the requests and other buffers to compare it with.

import { byId, fill, h } from "../dom.js";
import { duration, seconds } from "../format.js";
import { axis, colour, draw, legendOf, stairs } from "./charts.js";

// The first day of this year was a Monday.
const toDate = (at) => new Date(Date.UTC(2024, 0, 1) + 1000 * at).toISOString().slice(0, 19);

/** `rival`, if there is one, is {name, buffers}, with its own `week` if it is a policy. */
export function drawWeek({ step, timeZone, steps }, rival) {
  const line = (name, of, read, style, settings) => ({
    ...stairs(of, seconds(step), read, toDate),
    name,
    line: { shape: "hv", ...style },
    hovertemplate: "%{y:,.3~r}",
    ...settings,
  });
  const tierLines = (tier, shade) => {
    const [color, size] = [colour(shade), rival ? rival.buffers[tier] : 0];
    if (tier === "standby" && !size && steps.every((each) => !each.standbyPods)) return [];
    const pods = (each) => each[`${tier}Pods`];
    const own = line(`Policy, ${tier}`, steps, pods, { color, width: 2 });
    if (!rival) return [own];
    const [its, read] = rival.week ? [rival.week.steps, pods] : [steps, () => size];
    // A week on another clock cannot be laid over this one.
    if (rival.week && rival.week.timeZone !== timeZone) return [own];
    return [own, line(`${rival.name}, ${tier}`, its, read, { color, width: 1.5, dash: "dash" })];
  };
  const traces = [
    line(
      "Requests a minute",
      steps,
      (each) => each.requestsPerMinute,
      { color: colour("muted"), width: 1 },
      { yaxis: "y2" },
    ),
    ...tierLines("active", "active"),
    ...tierLines("standby", "suspended"),
  ];
  const day = timeZone ? "%a" : "Day %-d";
  const up = (title, domain) =>
    axis(title, { domain, fixedrange: true, rangemode: "tozero", nticks: 5 });
  const rounding = `Each step of ${duration(seconds(step))} shows the buffers at their largest within it.`;
  fill(byId("week-legend"), legendOf(traces), h("li", { class: "help" }, rounding));
  draw(byId("week"), traces, {
    showlegend: false,
    hovermode: "x unified",
    hoversubplots: "axis",
    margin: { l: 58, r: 8, t: 6, b: 42 },
    xaxis: axis(timeZone ? `The week, by the clock of ${timeZone}` : "Since the traffic's start", {
      type: "date",
      hoverformat: `${day} %H:%M`,
      tickformatstops: [
        { dtickrange: [null, 43_200_000], value: `${day} %H:%M` },
        { dtickrange: [43_200_001, null], value: day },
      ],
    }),
    yaxis: up("Buffer (pods)", [0, 0.62]),
    yaxis2: up("Requests/min", [0.68, 1]),
  });
}
