import * as api from "./api.js";
import { isRoomy, modelPanels, panel, sizesPanel } from "./controls/panels.js";
import { goToField } from "./controls/problems.js";
import { setUpWorkspace } from "./controls/workspace.js";
import { byId } from "./dom.js";
import { asSentence, isChanging } from "./format.js";
import { exportCard } from "./plan/exports.js";
import { briefOfFleet, showFleet } from "./plan/fleet.js";
import { showFrontier } from "./plan/frontier.js";
import { showPlan } from "./plan/plan.js";
import { showPolicy } from "./plan/policy.js";
import { briefOf, levelOf } from "./plan/report.js";
import { toSimulator } from "./plan/to-simulator.js";
import { planWithTicks, showChanges } from "./plan/tuning.js";
import { optimizeRequest, percentilesOf, weekRequest } from "./question/requests.js";
import { fleetRequest, isFleet, withTraffic } from "./question/traffic.js";
import { keepResult } from "./results/keep-result.js";
import { returnLoans } from "./state/lifetimes.js";
import { start, state } from "./state/store.js";
import { textOf } from "./state/values.js";

let current = null; // The result, while it is up to date.

/** Of a fleet, `plan` is that of the shared buffer. */
async function answer({ run, question: { request } }, signal, onProgress) {
  const fleet =
    isFleet(run) && (await api.optimizeFleet(fleetRequest(request, run), signal, onProgress));
  const planned = fleet
    ? { fleet, plan: fleet.shared?.plan }
    : await planWithTicks(request, run, signal, onProgress);
  const policy = planned.plan?.policy;
  const ofPolicy = isChanging(policy) && withTraffic(weekRequest(run, policy), run);
  return { ...planned, week: ofPolicy && (await api.simulate(ofPolicy, signal)).week };
}

function draw({ run, answer }) {
  const { fleet, plan, week } = answer;
  showFleet(fleet, run);
  showChanges(answer, run);
  byId("report").hidden = !plan && !answer.found;
  for (const id of ["opening", "summary", "plan"]) byId(id).hidden = !plan;
  if (!plan) return;
  const simulate = toSimulator(plan, () => Boolean(current));
  showPlan(plan, run, simulate, Boolean(fleet));
  showPolicy(plan, week, run, simulate);
  showFrontier(plan, simulate);
}

function brief({ answer: { fleet, plan, refusal } }) {
  if (refusal) return asSentence(refusal.message);
  return fleet ? briefOfFleet(fleet) : briefOf(plan.report, levelOf(plan));
}

setUpWorkspace([
  panel("Targets", ["targets", "otherTarget"], { open: true }),
  panel("Today", ["system", "today"], { open: true }),
  sizesPanel({ open: isRoomy() }),
  panel("What to search for", ["policy", "tuning", "bufferPod", "format"]),
  ...modelPanels(),
  panel("Bounds and checks", ["bounds", "checks"]),
]);
byId("to-targets").addEventListener("click", () =>
  goToField(`limits.p${percentilesOf(state)[0] ?? 95}`),
);
const showExports = exportCard();
keepResult({
  questionOf: (run) => ({ request: optimizeRequest(run), ticks: textOf(run, "tune.skip") }),
  answer,
  draw,
  replyOf: ({ plan }) => plan,
  briefOf: brief,
  onStage(result) {
    current = result;
    showExports(result); // An old plan must not be copied for the new settings.
  },
  working: "Searching…",
  pauseMs: 250,
  patienceMs: 0,
});
await start({ adapt: returnLoans });
