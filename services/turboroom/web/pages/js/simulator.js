import * as api from "./api.js";
import { statesOf } from "./charts.js";
import { bufferPanel, clusterOf, clusterPanel, nodePanel } from "./cluster-panel.js";
import { byId, h, items, say, table } from "./dom.js";
import { showProblem } from "./fields.js";
import { isAwaited } from "./file-panel.js";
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

const RETRY_MS = 3000;

const inputsOf = ({ traffic, file, cluster, buffers }) =>
  structuredClone({ traffic, file, cluster, buffers });
const partOf = ({ from, to }) =>
  Number(from) < Number(to) ? { timeline_start: from, timeline_end: to } : {};
const keyOf = (run) => JSON.stringify([inputsOf(run), partOf(state.view), isAwaited(run)]);

let shown = null; // The run on the page: its key, inputs and reply.
let pinned = {}; // The same, or a problem.
let askedFor = null;
let drawnZoom = null;
let retry = null;

async function runOf(source, signal) {
  const [key, inputs] = [keyOf(source), inputsOf(source)];
  const request = {
    ...trafficOf(inputs),
    cluster: clusterOf(inputs),
    buffers: inputs.buffers,
    ...partOf(state.view),
  };
  const known = [shown, pinned].find((each) => each?.key === key && each.reply);
  return (
    known ?? {
      key,
      inputs,
      reply: await api.simulate({ ...request, max_timeline_points: TIMELINE_POINTS }, signal),
    }
  );
}

const refresh = oneAtATime(async (signal) => {
  clearTimeout(retry);
  byId("results").setAttribute("aria-busy", true);
  const slow = setTimeout(() => byId("outcome").classList.add("stale"), 500);
  try {
    const run = await runOf(state, signal);
    const other = state.pinned.traffic
      ? await runOf(state.pinned, signal).catch((problem) => ({ problem }))
      : {};
    signal.throwIfAborted();
    [shown, pinned] = [run, other];
    showProblem(null);
    byId("outcome").hidden = false;
    byId("outcome").classList.remove("stale");
    drawAll();
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof api.Problem)) throw error;
    showProblem(error);
    byId("outcome").classList.add("stale");
    if (error.message.startsWith(api.NO_ANSWER)) retry = setTimeout(refresh, RETRY_MS);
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
  const [from, to] = range?.map((at) => Math.max(at, 0).toFixed(3)) ?? ["", ""];
  change("view", () => Object.assign(state.view, { from, to }));
}

function drawAll() {
  const { outcome, costByState } = shown.reply;
  const before = pinned.reply?.outcome;
  byId("headline").textContent = format.buffers(outcome.buffers);
  byId("context").textContent = format.context(outcome, shown.reply);
  const tile = ([name, figure]) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", { class: "figure" }, figure(outcome)),
      before && h("dd", { class: "help" }, `pinned: ${figure(before)}`),
    );
  byId("tiles").replaceChildren(...Object.entries(TILES).map(tile));
  const about =
    before && `${format.buffers(before.buffers)}; ${format.context(before, pinned.reply)}.`;
  say(byId("pinned"), state.pinned.traffic && `Pinned: ${about ?? pinned.problem?.message ?? ""}`);
  say(byId("supply"), format.supply(shown.reply));
  byId("warnings").replaceChildren(...items(shown.reply.warnings.map(format.sentence)));
  byId("states").replaceChildren(
    ...statesOf(shown.reply).map(([key, [name, title]]) => h("li", { title }, swatch(key), name)),
  );
  byId("unpin").hidden = !state.pinned.traffic;

  const most = Math.max(...Object.values(costByState));
  const rows = statesOf(shown.reply).map(([key, [name, meaning]]) => {
    const pods = costByState[`${key}Pods`];
    const style = { width: `${(100 * pods) / most || 0}%`, background: `var(--${key})` };
    return [
      [swatch(key), name, h("span", { class: "help" }, meaning)],
      format.amount(pods),
      h("span", { class: "bar", style }),
    ];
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
byId("controls").append(bufferPanel(), trafficPanel(), clusterPanel(), nodePanel());
byId("pin").addEventListener("click", () => set("pinned", inputsOf(shown.inputs)));
byId("unpin").addEventListener("click", () => {
  set("pinned", {});
  byId("pin").focus();
});
byId("zoom-out").addEventListener("click", () => zoomTo(null));
byId("zoom-in").addEventListener("click", () => {
  const [from, to] = zoom() ?? [0, format.seconds(shown.reply.window)];
  const width = Math.min(
    Math.max((to - from) / 3, 4 * format.seconds(shown.reply.timeline.step)),
    to - from,
  );
  const begin = Math.min(Math.max(currentTime() - width / 2, from), to - width);
  zoomTo([begin, begin + width]);
});
startPlayback();
addEventListener("themechange", () => shown && drawAll());
onChange(() => {
  const wanted = keyOf(state) + keyOf(state.pinned);
  if (shown) drawView();
  if (wanted !== askedFor) refresh();
  askedFor = wanted;
});
await start();
