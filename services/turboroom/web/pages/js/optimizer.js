import * as api from "./api.js";
import { clusterOf, clusterPanel, nodePanel } from "./cluster-panel.js";
import { byId } from "./dom.js";
import { exportPanel } from "./export-panel.js";
import { field, renamed, section, showProblem } from "./fields.js";
import { isAwaited } from "./file-panel.js";
import { counted, whole } from "./format.js";
import { drawFrontier } from "./plan-charts.js";
import { showPlan } from "./plan-view.js";
import { onChange, open, set, start, state } from "./store.js";
import { trafficOf, trafficPanel } from "./traffic-panel.js";

const PERCENTILES = [50, 90, 95, 99];
// A search is dearer than a simulation, so it waits for a pause in the typing.
const PAUSE_MS = 250;

let plan = null;
let controller = null;
let askedFor = null;
let timer = null;

const pods = (path, label, settings) =>
  field(path, label, { unit: "pods", half: true, ...settings });

const targetPanel = () =>
  section(
    "Targets",
    "always",
    ...PERCENTILES.map((p) =>
      field(`limits.p${p}`, `P${p} limit`, {
        unit: "time",
        half: true,
        placeholder: "none",
        help: `For ${p}% of the requests.`,
      }),
    ),
    field("search.price_per_pod_hour", "Price", {
      unit: "a pod and hour",
      placeholder: "none",
      help: "In any currency.",
    }),
  );

const boundsPanel = () =>
  section(
    "Today's setting, and bounds",
    false,
    pods("search.current.active", "Active today", { help: "To compare with." }),
    pods("search.current.standby", "Standby today"),
    pods("search.max_active", "Most active", { placeholder: "no bound" }),
    pods("search.max_standby", "Most standby", {
      placeholder: "no bound",
      help: "0 for no standby tier.",
    }),
  );

const tomorrowPanel = () =>
  section(
    "Will it hold tomorrow?",
    false,
    field("search.replicates.count", "Runs", {
      half: true,
      placeholder: "1",
      help: "Of random traffic or latencies, with other seeds.",
    }),
    field("search.replicates.share", "Share", {
      unit: "0 to 1",
      half: true,
      placeholder: "0.9",
      help: "Of the runs that must meet the targets.",
    }),
    field("search.holdout_share", "Holdout", {
      unit: "0 to 1",
      placeholder: "none",
      help: "Or plan without this last share of the time, and report on it.",
    }),
  );

function optimizeRequest() {
  const limited = PERCENTILES.filter((p) => state.limits[`p${p}`]);
  if (!limited.length) {
    throw new api.Problem({
      message: "Give a limit for at least one percentile.",
      metadata: { field: "limits.p90" },
    });
  }
  const { current, replicates, ...search } = state.search;
  return structuredClone({
    ...search,
    ...trafficOf(state),
    current: current?.active || current?.standby ? current : undefined,
    replicates: replicates?.count ? replicates : undefined,
    cluster: clusterOf(state),
    targets: limited.map((p) => ({ percentile: p, max_latency: state.limits[`p${p}`] })),
  });
}

function pathInState(path, request) {
  const target = request?.targets[path.match(/^targets\[(\d)\]/)?.[1]];
  if (target) return `limits.p${target.percentile}`;
  return /^(traffic|cluster|limits)\./.test(path) ? path : `search.${path}`;
}

function showState(text, { isRunning = false, isCurrent = false } = {}) {
  const hadFocus = [byId("cancel"), byId("again")].includes(document.activeElement);
  byId("state").textContent = text;
  byId("progress").hidden = byId("cancel").hidden = !isRunning;
  byId("again").hidden = isRunning;
  byId("results").setAttribute("aria-busy", isRunning);
  byId("outcome").classList.toggle("stale", !isCurrent);
  byId("outcome").inert = !isCurrent; // An old plan must not be copied for the new inputs.
  if (hadFocus) byId(isRunning ? "cancel" : "again").focus();
}

async function search() {
  controller?.abort();
  const { signal } = (controller = new AbortController());
  byId("progress").value = 0;
  showState("Searching…", { isRunning: true });
  let request = null;
  try {
    request = optimizeRequest();
    plan = await api.optimize(request, signal, (fraction) => (byId("progress").value = fraction));
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof api.Problem)) throw error;
    showProblem(renamed(error, (path) => pathInState(path, request)));
    showState("No plan.");
    return;
  }
  showProblem(null);
  showState(`${counted(plan.simulationCount, "pair")} of buffers simulated.`, { isCurrent: true });
  byId("outcome").hidden = false;
  showPlan(plan, simulate);
  drawFrontier(plan, simulate);
  const placeOf = (active) =>
    plan.frontier.findIndex(({ buffers }) => String(buffers.active) === String(active));
  const place =
    placeOf(state.view.candidate) < 0
      ? placeOf(plan.best.buffers.active)
      : placeOf(state.view.candidate);
  Object.assign(byId("candidate"), { max: plan.frontier.length - 1, value: place });
  nameCandidate();
  showExports({ plan, request });
}

const simulate = ({ active, standby }) =>
  open("index.html", { buffers: { active: String(active), standby: String(standby) } });

const candidate = () => plan.frontier[byId("candidate").value].buffers;

function nameCandidate() {
  const name = `${whole(candidate().active)} active, ${whole(candidate().standby)} standby`;
  byId("candidate").setAttribute("aria-valuetext", name);
  byId("open-candidate").textContent = `Simulate ${name}`;
}

byId("controls").dataset.area = "";
byId("controls").append(
  targetPanel(),
  boundsPanel(),
  tomorrowPanel(),
  trafficPanel(),
  clusterPanel(),
  nodePanel(),
);
const showExports = exportPanel();
byId("candidate").addEventListener("input", () => {
  nameCandidate();
  set("view.candidate", String(candidate().active));
});
byId("open-candidate").addEventListener("click", () => simulate(candidate()));
byId("again").addEventListener("click", search);
byId("cancel").addEventListener("click", () => {
  clearTimeout(timer);
  controller?.abort();
  showState("Cancelled.");
});
addEventListener("themechange", () => plan && drawFrontier(plan, simulate));
onChange(() => {
  const wanted = JSON.stringify([
    state.traffic,
    state.file,
    state.cluster,
    state.limits,
    state.search,
    isAwaited(state),
  ]);
  if (wanted === askedFor) return;
  controller?.abort();
  clearTimeout(timer);
  showState("Searching…", { isRunning: true });
  timer = setTimeout(search, askedFor ? PAUSE_MS : 0);
  askedFor = wanted;
});
await start();
