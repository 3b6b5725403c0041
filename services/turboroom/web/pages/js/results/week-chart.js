// A policy over the week, against the requests and a constant to compare it with.

import { byId, fill } from "../dom.js";
import { seconds } from "../format.js";
import { axis, colour, draw, legendOf, stairs } from "./charts.js";

// The first day of this year was a Monday.
const toDate = (at) => new Date(Date.UTC(2024, 0, 1) + 1000 * at).toISOString().slice(0, 19);

/** `constant` is {name, buffers}, if there is one. */
export function drawWeek({ step, timeZone, steps }, constant) {
  const line = (name, read, style, settings) => ({
    ...stairs(steps, seconds(step), read, toDate),
    name,
    line: { shape: "hv", ...style },
    hovertemplate: "%{y:,.3~r}",
    ...settings,
  });
  const tierLines = (tier, shade) => {
    const [color, size] = [colour(shade), constant?.buffers[tier]];
    if (tier === "standby" && !size && steps.every((each) => !each.standbyPods)) return [];
    return [
      line(`Policy, ${tier}`, (each) => each[`${tier}Pods`], { color, width: 2 }),
      ...(constant
        ? [line(`${constant.name}, ${tier}`, () => size, { color, width: 1.5, dash: "dash" })]
        : []),
    ];
  };
  const traces = [
    line(
      "Requests a minute",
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
  fill(byId("week-legend"), legendOf(traces));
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
