import * as api from "./api.js";
import { STATES } from "./charts.js";
import { bufferPanel, clusterPanel } from "./cluster-panel.js";
import { byId, h, say, table } from "./dom.js";
import { showProblem } from "./fields.js";
import * as format from "./format.js";
import { oneAtATime } from "./latest.js";
import { currentTime, showMoment, startPlayback, swatch } from "./playback.js";
import { drawDistribution, drawTimeline } from "./run-charts.js";
import { change, onChange, set, start, state } from "./store.js";
import { trafficOf, trafficPanel } from "./traffic-panel.js";

const TIMELINE_POINTS = 480;
const latency = (key) => (outcome) => format.duration(outcome.latency[`${key}Seconds`]);
const TILES = {
  P50: latency("p50"),
  P90: latency("p90"),
  P95: latency("p95"),
  P99: latency("p99"),
  "Overhead (pods)": (outcome) => format.amount(outcome.cost.overheadPods),
  "Total cost (pods)": (outcome) => format.amount(outcome.cost.totalPods),
};

const inputsOf = ({ traffic, file, cluster, buffers }) => ({ traffic, file, cluster, buffers });
const keyOf = (run) => JSON.stringify(inputsOf(run));

let shown = null; // The run on the page: its key and reply.
let pinned = { key: keyOf({}) }; // The same, or a problem.
let askedFor = null;
let drawnZoom = null;

const simulate = (run, signal) =>
  api.simulate({ ...trafficOf(run), cluster: run.cluster, buffers: run.buffers, max_timeline_points: TIMELINE_POINTS }, signal);

async function pinnedRun(signal) {
  const key = keyOf(state.pinned);
  if (!state.pinned.traffic) return { key };
  const known = [pinned, shown].find((each) => each?.key === key && each.reply);
  try {
    return known ?? { key, reply: await simulate(state.pinned, signal) };
  } catch (problem) {
    return { key, problem };
  }
}

const refresh = oneAtATime(async (signal) => {
  byId("results").setAttribute("aria-busy", true);
  const slow = setTimeout(() => byId("outcome").classList.add("stale"), 500);
  try {
    const key = keyOf(state);
    const reply = shown?.key === key ? shown.reply : await simulate(state, signal);
    const other = await pinnedRun(signal);
    signal.throwIfAborted();
    [shown, pinned] = [{ key, reply }, other];
    showProblem(null);
    byId("outcome").hidden = false;
    byId("outcome").classList.remove("stale");
    drawAll();
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof api.Problem)) throw error;
    showProblem(error);
    byId("outcome").classList.add("stale");
  } finally {
    clearTimeout(slow);
    byId("results").setAttribute("aria-busy", false);
  }
});

function zoom() {
  const end = format.seconds(shown.reply.window);
  const [from, to] = [Math.max(Number(state.view.from), 0), Math.min(Number(state.view.to), end)];
  return from < to && to - from < end ? [from, to] : null;
}

function zoomTo(range) {
  const [from, to] = range?.map((at) => at.toFixed(3)) ?? ["", ""];
  change("view", () => Object.assign(state.view, { from, to }));
}

function drawAll() {
  const { outcome, costByState } = shown.reply;
  const before = pinned.reply?.outcome;
  byId("headline").textContent = format.buffers(outcome.buffers);
  byId("context").textContent = format.context(outcome, shown.reply);
  const tile = ([name, figure]) =>
    h("div", {}, h("dt", {}, name), h("dd", { class: "figure" }, figure(outcome)), before && h("dd", { class: "help" }, `pinned: ${figure(before)}`));
  byId("tiles").replaceChildren(...Object.entries(TILES).map(tile));
  const about = before && `${format.buffers(before.buffers)}; ${format.context(before, pinned.reply)}.`;
  say(byId("pinned"), state.pinned.traffic && `Pinned: ${about ?? pinned.problem?.message ?? ""}`);
  byId("unpin").hidden = !state.pinned.traffic;

  const most = Math.max(...Object.values(costByState));
  const rows = Object.entries(STATES).map(([key, [name, meaning]]) => {
    const pods = costByState[`${key}Pods`];
    const style = { width: `${(100 * pods) / most || 0}%`, background: `var(--${key})` };
    return [[swatch(key), name, h("span", { class: "help" }, meaning)], format.amount(pods), h("span", { class: "bar", style })];
  });
  byId("costs").replaceChildren(table(["State", ">Pods", "Share"], rows));
  drawDistribution(shown.reply, pinned.reply);
  drawnZoom = undefined;
  drawView();
}

function drawView() {
  if (drawnZoom !== String(zoom())) drawTimeline(shown.reply, pinned.reply, zoom(), zoomTo);
  drawnZoom = String(zoom());
  showMoment(shown.reply, zoom());
}

byId("controls").dataset.area = "";
byId("controls").append(bufferPanel(), trafficPanel(), clusterPanel());
byId("states").append(...Object.entries(STATES).map(([key, [name, title]]) => h("li", { title }, swatch(key), name)));
byId("pin").addEventListener("click", () => set("pinned", structuredClone(inputsOf(state))));
byId("unpin").addEventListener("click", () => {
  set("pinned", {});
  byId("pin").focus();
});
byId("zoom-out").addEventListener("click", () => zoomTo(null));
byId("zoom-in").addEventListener("click", () => {
  const [from, to] = zoom() ?? [0, format.seconds(shown.reply.window)];
  const width = Math.min(Math.max((to - from) / 3, 4 * format.seconds(shown.reply.timeline.step)), to - from);
  const begin = Math.min(Math.max(currentTime() - width / 2, from), to - width);
  zoomTo([begin, begin + width]);
});
startPlayback();
addEventListener("themechange", () => shown && drawAll());
onChange(() => {
  const wanted = keyOf(state) + keyOf(state.pinned);
  if (wanted !== askedFor) refresh();
  else if (shown) drawView();
  askedFor = wanted;
});
await start();
