// A simulation's charts.

import { axis, colour, draw, listenOnce, statesOf } from "./charts.js";
import { byId } from "./dom.js";
import { duration, seconds } from "./format.js";

export const TIMELINE_MARGIN = { l: 58, r: 8, t: 6, b: 62 };

const PERCENTILES = {
  p50: ["muted", "dot", 1.5],
  p90: ["text", "solid", 1.5],
  p95: ["muted", "dash", 1.5],
  p99: ["accent", "solid", 2],
};

const ROUND_SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
];

/** At round times, and written as durations. */
function ticks([from, to], count) {
  const least = (to - from) / count;
  const step = ROUND_SECONDS.find((each) => each >= least) ?? Math.ceil(least / 86_400) * 86_400;
  const tickvals = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) tickvals.push(at);
  return { tickvals, ticktext: tickvals.map(duration) };
}

const lastEnd = ({ timeline, window }) =>
  Math.min(timeline.points.at(-1).startSeconds + seconds(timeline.step), seconds(window));

/** `zoom` is a pair of seconds, or null. */
export function drawTimeline(run, pinned, zoom, onZoom) {
  const [element, end] = [byId("timeline"), seconds(run.window)];
  const range = zoom ?? [0, end];
  const line = (of, name, value, settings) => ({
    // The last step needs an end.
    x: [...of.timeline.points.map((point) => point.startSeconds), lastEnd(of)],
    y: [...of.timeline.points, of.timeline.points.at(-1)].map(value),
    name,
    mode: "lines",
    hovertemplate: "%{y:,.4~r}",
    showlegend: false,
    ...settings,
  });
  const step = seconds(run.timeline.step);
  const perSecond = (point) => point.arrivalCount / Math.min(step, end - point.startSeconds);
  const traces = [
    line(run, "Arrivals/s", perSecond, {
      yaxis: "y3",
      fill: "tozeroy",
      fillcolor: `${colour("muted")}55`,
      line: { color: colour("muted"), width: 1, shape: "hv" },
    }),
    ...statesOf(run).map(([key, [name]]) =>
      line(run, name, (point) => point.pods[`${key}Pods`], {
        yaxis: "y2",
        stackgroup: "pods",
        fillcolor: colour(key),
        line: { width: 0, color: colour(key), shape: "hv" },
      }),
    ),
    ...Object.entries(PERCENTILES).map(([key, [name, dash, width]]) =>
      line(run, key.toUpperCase(), (point) => point.latency?.[`${key}Seconds`], {
        showlegend: true,
        connectgaps: true,
        line: { color: colour(name), dash, width, shape: "hv" },
      }),
    ),
  ];
  if (pinned) {
    const style = {
      line: { width: 0, shape: "hv" },
      fill: "tozeroy",
      fillcolor: `${colour("edge")}44`,
    };
    traces.unshift(
      line(pinned, "P99, pinned", (point) => point.latency?.p99Seconds, {
        ...style,
        showlegend: true,
        connectgaps: true,
      }),
    );
  }
  const up = (title, domain) =>
    axis(title, { domain, fixedrange: true, rangemode: "tozero", nticks: 5 });
  draw(element, traces, {
    margin: { ...TIMELINE_MARGIN, autoexpand: false },
    hovermode: "x unified",
    hoversubplots: "axis",
    legend: {
      orientation: "h",
      x: 0,
      y: 0,
      yref: "container",
      yanchor: "bottom",
      traceorder: "normal",
      itemwidth: 30,
    },
    xaxis: axis("Time since the start", {
      range: [...range],
      minallowed: 0,
      maxallowed: end,
      unifiedhovertitle: { text: "%{x:,.0f} s" },
      ...ticks(range, element.clientWidth / 110),
    }),
    yaxis: up("Latency (s)", [0, 0.24]),
    yaxis2: up("Pods", [0.29, 0.77]),
    yaxis3: up("Arrivals/s", [0.82, 1]),
  });
  listenOnce(element, "plotly_relayout", (changes) => {
    if ("xaxis.range[0]" in changes || "xaxis.range[1]" in changes) {
      onZoom(element.layout.xaxis.range);
    }
  });
  listenOnce(element, "plotly_doubleclick", () => onZoom(null));
}

export function drawDistribution(run, pinned) {
  const longest = Math.max(
    ...[run, pinned].filter(Boolean).map((each) => each.outcome.latency.maxSeconds),
    1,
  );
  const bars = (of, name, marker) => ({
    type: "bar",
    name,
    x: of.distribution.map((bin) => (bin.fromSeconds + bin.toSeconds) / 2),
    y: of.distribution.map((bin) => Number(bin.requestCount) || null),
    width: of.distribution.map((bin) => Math.max(bin.toSeconds - bin.fromSeconds, longest / 70)),
    customdata: of.distribution.map(
      ({ fromSeconds: from, toSeconds: to }) => (from === to ? "" : "up to ") + duration(to),
    ),
    hovertemplate: "%{y:,} requests, %{customdata}<extra></extra>",
    marker,
  });
  const traces = [bars(run, "This run", { color: colour("accent") })];
  if (pinned)
    traces.push(
      bars(pinned, "Pinned", { color: "rgba(0,0,0,0)", line: { color: colour("text"), width: 1 } }),
    );
  const most = Math.max(...traces.flatMap((trace) => trace.y));
  draw(byId("distribution"), traces, {
    barmode: "overlay",
    showlegend: Boolean(pinned),
    xaxis: axis("Latency (s)", { fixedrange: true, range: [-0.02 * longest, 1.04 * longest] }),
    yaxis: axis("Requests (log scale)", {
      type: "log",
      dtick: 1,
      fixedrange: true,
      range: [-0.3, Math.log10(most) + 0.2],
    }),
  });
}
