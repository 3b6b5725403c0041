// What all charts share. Plotly reads labels as markup, so none may come from a user.

export const STATES = {
  active: ["Active", "running and idle"],
  warm: ["Warm", "standby, not yet suspended"],
  suspended: ["Suspended", "standby, asleep"],
  resuming: ["Resuming", "waking, to refill the active buffer"],
  scalingUp: ["Scaling up", "being made, to refill a buffer"],
  spent: ["Spent", "left by a pod, and not reused"],
  starting: ["Starting", "a request is waiting for it"],
  serving: ["Serving", "doing the work"],
};

/** Only the node model without reuse has spent slots. */
export const statesOf = (run) =>
  Object.entries(STATES).filter(([key]) => key !== "spent" || run.costByState.spentPods > 0.005);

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
