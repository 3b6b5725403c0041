// What all charts share. Plotly reads labels as markup, so none may come from a user.

import { h } from "../dom.js";
import { duration } from "../format.js";

const ROUND_SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
];

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const axis = (title, settings) => ({
  title: { text: title, standoff: 6, font: { size: 12 } },
  gridcolor: colour("line"),
  linecolor: colour("line"),
  zeroline: false,
  ...settings,
});

export function draw(element, traces, layout) {
  const base = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("muted") },
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("edge"),
      font: { color: colour("text") },
    },
    margin: { l: 58, r: 8, t: 24, b: 42 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    // On a touch screen a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  return Plotly.react(
    element,
    traces,
    { ...base, ...layout },
    { displayModeBar: false, responsive: true, showTips: false },
  );
}

/** Plotly gives an element its `on` with the first drawing. */
export function listenOnce(element, event, listener) {
  element.listened ??= new Set();
  if (!element.listened.has(event)) element.on(event, listener);
  element.listened.add(event);
}

/** At round times, and written as durations. */
export function ticks([from, to], count) {
  const least = (to - from) / count;
  const step = ROUND_SECONDS.find((each) => each >= least) ?? Math.ceil(least / 86_400) * 86_400;
  const tickvals = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) tickvals.push(at);
  return { tickvals, ticktext: tickvals.map(duration) };
}

/** For seconds from a start, which are shown as dates if that is known. */
export function timeAxis(startTime, end, element) {
  const toDate = (at) => new Date(Date.parse(startTime) + 1000 * at).toISOString().slice(0, 23);
  if (startTime) return { toX: toDate, xaxis: axis("Time (UTC)", { type: "date" }) };
  const marks = ticks([0, end], element.clientWidth / 110);
  return { toX: (at) => at, xaxis: axis("Time since the start", marks) };
}

/** A line that holds each value for its own step only, and has a gap where there is none. */
export function stairs(steps, length, read, toX = (at) => at) {
  const [x, y] = [[], []];
  const known = steps.filter((step) => read(step) !== undefined);
  for (const [index, step] of known.entries()) {
    const end = step.startSeconds + length;
    x.push(toX(step.startSeconds));
    y.push(read(step));
    if (known[index + 1]?.startSeconds < end + length / 2) continue;
    x.push(toX(end), toX(end));
    y.push(read(step), null);
  }
  return { x, y, mode: "lines" };
}

/** Outside the chart, where it can wrap on a phone. A trace's `meta` keeps it out. */
export const legendOf = (traces) =>
  traces
    .filter(({ meta }) => meta !== "unlisted")
    .map(({ name, line, fillcolor }) => {
      const dashes = { dash: "dashed", dot: "dotted" }[line.dash] ?? "solid";
      const key = line.width
        ? h("span", { class: "stroke", style: { borderTop: `2px ${dashes} ${line.color}` } })
        : h("span", { class: "swatch", style: { background: fillcolor } });
      return h("li", {}, key, name);
    });
