// Plays a run: a pool's tiers, or a cluster's nodes, fill and drain as the time slider moves.

import { byId, fill, h, swatch } from "../dom.js";
import { counted, duration, seconds, whole } from "../format.js";
import { onChange, setView, state } from "../state/store.js";
import { TIMELINE_MARGIN } from "./charts.js";
import { clusterScale, drawCluster } from "./nodes.js";
import { placeOf, tiersOf, waitingAt } from "./states.js";

const SQUARES = 80;
const STEP_MS = 90;

let run = null;
let range = null; // In seconds: what the charts show.
let podsASquare = 1;
let timer = null;

const step = () => seconds(run.timeline.step);
const podsIn = (tier, point) =>
  tier.states.reduce((sum, { key }) => sum + point.pods[`${key}Pods`], 0);

/** In seconds. Until the user moves it, the moment when the most requests wait. */
export function currentTime() {
  const chosen = parseFloat(state.view.time);
  const busiest = () =>
    run.timeline.points.reduce((a, b) => (waitingAt(run, b) > waitingAt(run, a) ? b : a));
  return Math.min(
    Math.max(Number.isFinite(chosen) ? chosen : busiest().startSeconds, range[0]),
    range[1],
  );
}

export function startPlayback() {
  const moveTo = (place) => setView({ time: String(run.timeline.points[place].startSeconds) });
  const stop = () => {
    clearInterval(timer);
    timer = null;
    byId("play").textContent = "Play";
  };
  let played = null; // The back button and another example each replace the input.
  onChange(() => timer && state.input !== played && stop());
  const slider = byId("time");
  const isAtEnd = () => Number(slider.value) >= Number(slider.max);
  slider.addEventListener("input", () => moveTo(Number(slider.value)));
  byId("play").addEventListener("click", () => {
    if (timer) return stop();
    played = state.input;
    if (isAtEnd() || !state.view.time) moveTo(Number(slider.min));
    byId("play").textContent = "Pause";
    timer = setInterval(() => (isAtEnd() ? stop() : moveTo(Number(slider.value) + 1)), STEP_MS);
  });
}

export function showMoment(newRun, zoom) {
  if (newRun !== run && !newRun.snapshots) podsASquare = scaleFor(newRun);
  run = newRun;
  range = zoom ?? [0, seconds(run.window)];
  const place = placeOf(run, currentTime());
  const point = run.timeline.points[place];
  const [min, max] = range.map((at) => placeOf(run, at));
  const slider = Object.assign(byId("time"), { min, max });
  slider.value = place;
  slider.setAttribute("aria-valuetext", duration(point.startSeconds));
  byId("clock").textContent =
    `${duration(point.startSeconds)}: ${counted(point.arrivalCount, "request")} in ${duration(step())}`;

  const { l, r, t, b } = TIMELINE_MARGIN;
  const share = Math.max(0, (point.startSeconds - range[0]) / (range[1] - range[0]));
  Object.assign(byId("playhead").style, {
    top: `${t}px`,
    bottom: `${b}px`,
    left: `calc(${l}px + (100% - ${l + r}px) * ${share})`,
  });
  const isCluster = Boolean(run.snapshots);
  byId("tiers").classList.toggle("cluster", isCluster);
  fill(
    byId("tiers"),
    isCluster ? drawCluster(run, place) : tiersOf(run).map((tier) => drawTier(tier, point)),
  );
  byId("tier-scale").textContent = isCluster ? clusterScale(run) : tierScale();
}

const tierScale = () =>
  `One square is ${counted(podsASquare, "pod")}, averaged over ${duration(step())}. An outline is room that a buffer has yet to refill.`;

function scaleFor(reply) {
  const { timeline, outcome } = reply;
  const sizes = tiersOf(reply).flatMap((tier) =>
    timeline.points.map((point) => podsIn(tier, point)),
  );
  const least = Math.max(...sizes, outcome.buffers.active, outcome.buffers.standby, 1) / SQUARES;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  return [1, 2, 3, 4, 5, 10].map((each) => each * power).find((each) => each >= least);
}

function drawTier(tier, point) {
  const { size } = tier;
  const filled = tier.states.flatMap(({ key }) => {
    const pods = point.pods[`${key}Pods`];
    return Array(pods < 0.5 ? 0 : Math.max(1, Math.round(pods / podsASquare))).fill(key);
  });
  const room = Math.round((size ?? 0) / podsASquare);
  const squares = Array.from({ length: SQUARES }, (_, index) =>
    filled[index]
      ? h("i", { style: { background: `var(--${filled[index]})` } })
      : h("i", { class: index < room && "empty" }),
  );
  const figures = tier.states.map(({ key, name }) =>
    h("li", {}, swatch(key), `${whole(point.pods[`${key}Pods`])} ${name.toLowerCase()}`),
  );
  return h(
    "div",
    { class: "tier" },
    h("h3", {}, tier.title, size === undefined ? "" : ` of ${whole(size)}`),
    h("div", { class: "pods", "aria-hidden": "true" }, squares),
    h("ul", { class: "legend" }, figures),
  );
}
