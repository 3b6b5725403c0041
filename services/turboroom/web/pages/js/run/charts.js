// A simulation's charts.

import { byId, fill, h, swatch } from "../dom.js";
import { duration, seconds } from "../format.js";
import { axis, colour, draw, legendOf, listenOnce, stairs, ticks } from "../results/charts.js";
import { statesOf, waitingAt } from "./states.js";

export const TIMELINE_MARGIN = { l: 58, r: 8, t: 6, b: 42 };

const PERCENTILES = {
  p50: ["muted", "dot", 1.5],
  p90: ["text", "solid", 1.5],
  p95: ["muted", "dash", 1.5],
  p99: ["accent", "solid", 2],
};

/** `zoom` is a pair of seconds, or null. */
export function drawTimeline(reply, pinned, zoom, onZoom) {
  const [element, end] = [byId("timeline"), seconds(reply.window)];
  const range = zoom ?? [0, end];
  const line = ({ timeline }, name, read, settings) => ({
    ...stairs(timeline.points, seconds(timeline.step), read),
    name,
    hovertemplate: "%{y:,.4~r}",
    ...settings,
  });
  const step = seconds(reply.timeline.step);
  const perSecond = (point) => point.arrivalCount / Math.min(step, end - point.startSeconds);
  const latencies = Object.entries(PERCENTILES).map(([key, [name, dash, width]]) =>
    line(reply, key.toUpperCase(), (point) => point.latency?.[`${key}Seconds`], {
      line: { color: colour(name), dash, width, shape: "hv" },
    }),
  );
  if (pinned) {
    latencies.unshift(
      line(pinned, "P99, pinned", (point) => point.latency?.p99Seconds, {
        line: { color: colour("starting"), width: 1.5, shape: "hv" },
      }),
    );
  }
  // They have no room yet, and so are in none of the states.
  const waiting = reply.snapshots
    ? [
        line(reply, "Waiting for room", (point) => waitingAt(reply, point), {
          yaxis: "y2",
          line: { color: colour("text"), width: 1.5, shape: "hv" },
        }),
      ]
    : [];
  const traces = [
    line(reply, "Requests/s", perSecond, {
      yaxis: "y3",
      fill: "tozeroy",
      fillcolor: `${colour("muted")}55`,
      line: { color: colour("muted"), width: 1, shape: "hv" },
    }),
    ...statesOf(reply).map(({ key, name }) =>
      line(reply, name, (point) => point.pods[`${key}Pods`], {
        yaxis: "y2",
        stackgroup: "pods",
        fillcolor: colour(key),
        line: { width: 0, color: colour(key), shape: "hv" },
      }),
    ),
    ...waiting,
    ...latencies,
  ];
  fill(
    byId("states"),
    statesOf(reply).map(({ key, name, meaning }) => h("li", { title: meaning }, swatch(key), name)),
    legendOf(waiting),
  );
  fill(byId("latency-legend"), legendOf(latencies));
  const up = (title, domain) =>
    axis(title, { domain, fixedrange: true, rangemode: "tozero", nticks: 5 });
  draw(element, traces, {
    margin: { ...TIMELINE_MARGIN, autoexpand: false },
    hovermode: "x unified",
    hoversubplots: "axis",
    showlegend: false,
    xaxis: axis("Time since the start", {
      range: [...range],
      minallowed: 0,
      maxallowed: end,
      unifiedhovertitle: { text: "%{x:,.0f} s" },
      ...ticks(range, element.clientWidth / 110),
    }),
    yaxis: up("Latency (s)", [0, 0.24]),
    yaxis2: up("Pods", [0.29, 0.77]),
    yaxis3: up("Requests/s", [0.82, 1]),
  });
  listenOnce(element, "plotly_relayout", (changes) => {
    if ("xaxis.range[0]" in changes || "xaxis.range[1]" in changes) {
      onZoom(element.layout.xaxis.range);
    }
  });
  listenOnce(element, "plotly_doubleclick", () => onZoom(null));
}

export function drawDistribution(reply, pinned) {
  const longest = Math.max(
    reply.outcome.latency.maxSeconds,
    pinned?.outcome.latency.maxSeconds ?? 0,
    1,
  );
  // Two runs have bins of different widths, so their bars could not be compared.
  const traces = pinned
    ? [tail(reply, "This run", "accent"), tail(pinned, "Pinned", "starting")]
    : [bars(reply, longest)];
  const most = Math.max(...traces.flatMap((trace) => trace.y));
  draw(byId("distribution"), traces, {
    showlegend: Boolean(pinned),
    xaxis: axis("Latency (s)", { fixedrange: true, range: [-0.02 * longest, 1.04 * longest] }),
    yaxis: axis(pinned ? "Requests that wait this long (log)" : "Requests (log scale)", {
      type: "log",
      dtick: 1,
      fixedrange: true,
      range: [-0.3, Math.log10(most) + 0.2],
    }),
  });
}

const bars = ({ distribution }, longest) => ({
  type: "bar",
  x: distribution.map((bin) => (bin.fromSeconds + bin.toSeconds) / 2),
  y: distribution.map((bin) => Number(bin.requestCount) || null),
  width: distribution.map((bin) => Math.max(bin.toSeconds - bin.fromSeconds, longest / 70)),
  customdata: distribution.map(
    ({ fromSeconds: from, toSeconds: to }) => (from === to ? "" : "up to ") + duration(to),
  ),
  hovertemplate: "%{y:,} requests, %{customdata}<extra></extra>",
  marker: { color: colour("accent") },
});

/** How many requests wait at least each time. */
const tail = ({ distribution }, name, shade) => ({
  name,
  x: distribution.map((bin) => bin.fromSeconds),
  y: distribution.map((_, index) =>
    distribution.slice(index).reduce((sum, bin) => sum + Number(bin.requestCount), 0),
  ),
  mode: "lines+markers",
  marker: { size: 4 },
  line: { color: colour(shade), width: 1.5 },
  hovertemplate: "%{y:,} requests wait %{x:,.3~r} s or longer<extra></extra>",
});
