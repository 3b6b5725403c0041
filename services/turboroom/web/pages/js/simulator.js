import * as api from "./api.js";
import { isRoomy, modelPanels, panel, sizesPanel } from "./controls/panels.js";
import { policyEditor, sizingField } from "./controls/policy-editor.js";
import { showProblem } from "./controls/problems.js";
import { isReady, setUpWorkspace } from "./controls/workspace.js";
import { byId, download, say } from "./dom.js";
import { seconds } from "./format.js";
import { simulateRequest, targetsOf } from "./question/requests.js";
import { trafficKey, withTraffic } from "./question/traffic.js";
import { keepResult, refuseIfFileIsMissing } from "./results/keep-result.js";
import { drawWeek } from "./results/week-chart.js";
import { drawDistribution, drawTimeline } from "./run/charts.js";
import { showPinned } from "./run/pinned.js";
import { currentTime, showMoment, startPlayback } from "./run/playback.js";
import { briefOf, showSummary } from "./run/summary.js";
import { EXAMPLE_NAMES, example } from "./state/examples.js";
import { change, onChange, setView, start, state } from "./state/store.js";
import { isFileMissing } from "./state/traces.js";
import { copyOfRun } from "./state/values.js";

const TIMELINE_POINTS = 480;

let shown = null;
let drawnZoom = null;

function questionOf(run) {
  const { from, to } = state.view;
  const part = Number(from) < Number(to) ? { timeline_start: from, timeline_end: to } : {};
  const pinned = state.pinned.input && isReady(state.pinned) ? copyOfRun(state.pinned) : null;
  return {
    request: simulateRequest(run),
    targets: targetsOf(run),
    part,
    pinned,
    isPinFileMissing: isFileMissing(state.pinned),
  };
}

async function simulate(run, detail, signal) {
  refuseIfFileIsMissing(run);
  const request = {
    ...simulateRequest(run),
    ...detail,
    max_timeline_points: TIMELINE_POINTS,
    with_snapshots: true,
  };
  const key = JSON.stringify([request, trafficKey(run)]);
  const known = Object.values(shown?.answer ?? {}).find((each) => each?.key === key);
  return {
    key,
    run,
    reply: known?.reply ?? (await api.simulate(withTraffic(request, run), signal)),
  };
}

async function answer({ run, question: { part, targets, pinned } }, signal) {
  const detail = { ...part, targets };
  const asProblem = (problem) => {
    if (!(problem instanceof api.Problem) || problem.isRetryable) throw problem;
    return { run: pinned, problem };
  };
  return {
    own: await simulate(run, detail, signal),
    pinned: pinned && (await simulate(pinned, detail, signal).catch(asProblem)),
  };
}

function zoom() {
  const end = seconds(shown.answer.own.reply.window);
  const [from, to] = [Math.max(Number(state.view.from), 0), Math.min(Number(state.view.to), end)];
  return from < to && to - from < end ? [from, to] : null;
}

function zoomTo(range) {
  const [from, to] = range?.map((at) => Math.max(at, 0).toFixed(3)) ?? ["", ""];
  setView({ from, to });
}

function zoomIn() {
  const { window, timeline } = shown.answer.own.reply;
  const [from, to] = zoom() ?? [0, seconds(window)];
  const width = Math.min(Math.max((to - from) / 3, 4 * seconds(timeline.step)), to - from);
  const begin = Math.min(Math.max(currentTime() - width / 2, from), to - width);
  zoomTo([begin, begin + width]);
}

function draw(result) {
  shown = result;
  const { own, pinned } = result.answer;
  showProblem(byId("save-problem"), null); // It was about an earlier run, or an earlier server.
  showSummary(result.run, own.reply, pinned);
  showPinned(own, pinned, () => {
    change("restore", () => Object.assign(state, copyOfRun(state.pinned)));
    byId("unpin").focus();
  });
  byId("policy").hidden = !own.reply.week;
  if (own.reply.week) {
    const { week, outcome } = pinned?.reply ?? {};
    drawWeek(own.reply.week, outcome && { name: "Pinned", buffers: outcome.buffers, week });
  }
  drawDistribution(own.reply, pinned?.reply);
  drawnZoom = undefined;
  drawView();
}

function drawView() {
  say(byId("note"), state.view.note);
  if (!shown || byId("outcome").hidden) return;
  const { own, pinned } = shown.answer;
  if (drawnZoom !== String(zoom())) drawTimeline(own.reply, pinned?.reply, zoom(), zoomTo);
  drawnZoom = String(zoom());
  showMoment(own.reply, zoom());
}

/** With the cluster as it was simulated, so that the command needs no flag to give these figures. */
async function saveScenario() {
  const { run, question, answer } = shown;
  const { traffic, buffers, policy } = question.request;
  const scenario = { traffic, buffers, policy, cluster: answer.own.reply.cluster };
  try {
    download((await api.exported(withTraffic({ scenario }, run))).content, "scenario.yaml");
    showProblem(byId("save-problem"), null);
  } catch (problem) {
    showProblem(byId("save-problem"), problem, run);
  }
}

setUpWorkspace([
  panel("System", ["system", "format", "scaleTarget"], { open: true }),
  panel("Buffers", ["buffers", "bufferPod"], {
    open: true,
    before: sizingField(),
    after: policyEditor(),
  }),
  sizesPanel(),
  ...modelPanels({ open: isRoomy() }),
  panel("Targets", ["targets", "otherTarget"]),
]);
keepResult({
  questionOf,
  answer,
  draw,
  replyOf: ({ own }) => own.reply,
  briefOf: ({ answer }) => briefOf(answer.own.reply),
  onStage: (current) => Object.assign(byId("save"), { disabled: !current }),
  working: "Simulating…",
  pauseMs: 0,
  patienceMs: 400,
});
byId("pin").addEventListener("click", () =>
  change("pin", () => Object.assign(state, { pinned: copyOfRun(shown.run) })),
);
byId("unpin").addEventListener("click", () => {
  change("unpin", () => Object.assign(state, { pinned: {} }));
  byId("pin").focus();
});
byId("save").addEventListener("click", saveScenario);
byId("zoom-out").addEventListener("click", () => zoomTo(null));
byId("zoom-in").addEventListener("click", zoomIn);
startPlayback();
onChange(drawView);
await start({ input: example(EXAMPLE_NAMES[0]) });
