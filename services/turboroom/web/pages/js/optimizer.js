import * as api from "./api.js";
import { modelPanels, panel, systemPanel } from "./controls/panels.js";
import { setUpWorkspace } from "./controls/workspace.js";
import { byId } from "./dom.js";
import { isChanging } from "./format.js";
import { exportCard } from "./plan/exports.js";
import { briefOfFleet, showFleet } from "./plan/fleet.js";
import { showFrontier } from "./plan/frontier.js";
import { showHistory } from "./plan/history.js";
import { showPlan } from "./plan/plan.js";
import { showPolicy } from "./plan/policy.js";
import { briefOf, levelOf } from "./plan/report.js";
import { toSimulator } from "./plan/to-simulator.js";
import {
  fleetRequest,
  isFleet,
  optimizeRequest,
  weekRequest,
  withTrace,
} from "./question/requests.js";
import { boundsInWords } from "./question/words.js";
import { keepResult } from "./results/keep-result.js";
import { start } from "./state/store.js";

let current = null; // The result, while it is up to date.

/** Of a fleet, `plan` is that of the shared buffer. */
async function answer({ run, question }, signal, onProgress) {
  const fleet =
    isFleet(run) && (await api.optimizeFleet(fleetRequest(question, run), signal, onProgress));
  const plan = fleet
    ? fleet.shared.plan
    : await api.optimize(withTrace(question, run), signal, onProgress);
  const ofPolicy = isChanging(plan?.policy) && withTrace(weekRequest(run, plan.policy), run);
  return { fleet, plan, week: ofPolicy && (await api.simulate(ofPolicy, signal)).week };
}

function namingBounds(problem, run) {
  if (problem.reason === "TARGET_UNREACHABLE")
    problem.message += `. ${boundsInWords(run)}`.trimEnd();
  throw problem;
}

function draw({ run, answer: { fleet, plan, week } }) {
  showFleet(fleet, run);
  byId("plan").hidden = !plan;
  if (!plan) return;
  const simulate = toSimulator(plan, () => Boolean(current));
  showPlan(plan, run, simulate, Boolean(fleet));
  showHistory(plan);
  showPolicy(plan, week, run, simulate);
  showFrontier(plan, simulate);
}

setUpWorkspace([
  systemPanel(),
  panel("Targets", ["targets", "otherTarget", "today", "policy"], { open: true }),
  ...modelPanels(),
  panel("Bounds and checks", ["bounds", "checks"]),
]);
const showExports = exportCard();
keepResult({
  questionOf: optimizeRequest,
  answer: (asked, ...rest) =>
    answer(asked, ...rest).catch((problem) => namingBounds(problem, asked.run)),
  draw,
  replyOf: ({ plan }) => plan,
  briefOf: ({ answer: { fleet, plan } }) =>
    fleet ? briefOfFleet(fleet) : briefOf(plan.report, levelOf(plan)),
  onStage(result) {
    current = result;
    showExports(result); // An old plan must not be copied for the new settings.
  },
  working: "Searching…",
  pauseMs: 250,
  patienceMs: 0,
});
await start();
