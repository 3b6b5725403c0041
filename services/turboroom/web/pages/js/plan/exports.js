// The plan as files to copy or save. The server writes them.

import * as api from "../api.js";
import { fieldsIn } from "../controls/panels.js";
import { showProblem } from "../controls/problems.js";
import { button, byId, copy, download, fill, h, help, say } from "../dom.js";
import { exportOptions, exportRequest } from "../question/requests.js";
import { FORMATS, formatKeyOf, formatOf, ROOM_FORMATS, systemOf } from "../question/systems.js";
import { isFleet, withTraffic } from "../question/traffic.js";
import { sentenceList } from "../results/sentences.js";
import { change, onChange, state } from "../state/store.js";
import { give } from "../state/values.js";
import { levelOf } from "./report.js";

const SHOWN_CHARACTERS = 20_000;

let result = null; // The optimizer's, while it is up to date.
let content = "";
let isScript = false;
let askedFor = null;
let controller = null;

/** Returns the function that takes each result, or null while there is no current one. */
export function exportCard() {
  const choose = (key) => change("export_format", () => give(state, "export_format", key));
  fill(
    byId("formats"),
    ROOM_FORMATS.map((key) => button(FORMATS[key].title, () => choose(key), { value: key })),
  );
  fill(byId("export-options"), fieldsIn("exports", "scaleTarget", "dedicated"));
  byId("copy-export").addEventListener("click", ({ target }) => copy(content, target));
  byId("save-export").addEventListener("click", () =>
    download(content, `${formatKeyOf(state).replaceAll("_", "-")}.${isScript ? "sh" : "yaml"}`),
  );
  byId("save-frontier").addEventListener("click", () =>
    save({ plan: result.answer.plan, frontier: {} }, "frontier.csv"),
  );
  byId("save-scenario").addEventListener("click", () =>
    save(scenarioRequest(result), "scenario.yaml"),
  );
  byId("accept-doubt").addEventListener("change", refresh);
  onChange(() => {
    byId("exports").hidden = isFleet(state);
    byId("formats").hidden = Boolean(systemOf(state).format);
    for (const tab of byId("formats").children)
      tab.ariaPressed = String(tab.value === formatKeyOf(state));
    byId("export-about").textContent =
      formatOf(state)?.about ??
      "Choose how you will apply the plan. It is then planned again, to fit.";
    if (askedFor !== JSON.stringify(exportOptions(state))) refresh();
  });
  return (newResult) => {
    result = newResult?.answer.plan && !newResult.answer.fleet ? newResult : null;
    // A doubt is accepted for one plan, and no link holds that.
    byId("accept-doubt").checked = false;
    byId("doubt").hidden = !result || levelOf(result.answer.plan) !== "in-doubt";
    byId("gist").classList.toggle("stale", !result);
    if (newResult) showGist(result?.answer.plan);
    refresh();
  };
}

/** Choosing an export changes the plan, whose report is out of sight by then. */
function showGist(plan) {
  const { advice, cost, verdict, notes } = plan?.report ?? {};
  fill(
    byId("gist"),
    plan && [
      h("p", {}, h("strong", {}, advice), " ", cost),
      h("p", { class: `trust ${levelOf(plan)}` }, verdict.text),
      sentenceList(
        notes.filter(({ isWarning }) => isWarning),
        state,
      ),
    ],
  );
}

const acceptsDoubt = () => byId("accept-doubt").checked;

function show(reply) {
  content = reply?.content ?? "";
  isScript = reply?.notices.some(({ reason }) => reason === "EXPORT_IS_A_SCRIPT");
  say(
    byId("export"),
    content.slice(0, SHOWN_CHARACTERS) + (content.length > SHOWN_CHARACTERS ? "…" : ""),
  );
  byId("export-actions").hidden = !content;
  fill(byId("export-notes"), sentenceList(reply?.notes ?? [], state));
}

async function refresh() {
  askedFor = JSON.stringify(exportOptions(state));
  controller?.abort();
  controller = new AbortController();
  const [{ signal }, banner] = [controller, byId("export-problem")];
  const isHeldBack = !byId("doubt").hidden && !acceptsDoubt();
  for (const id of ["save-frontier", "save-scenario"]) byId(id).disabled = !result || isHeldBack;
  for (const id of ["copy-export", "save-export"]) byId(id).disabled = true;
  fill(
    byId("command"),
    result && help("Run the scenario with: ", h("code", {}, commandFor(result.answer.plan))),
  );
  showProblem(banner, null);
  if (!result || !formatOf(state)) return show(null);
  if (isHeldBack) show(null);
  try {
    show(await api.exported(exportRequest(state, result.answer.plan, acceptsDoubt()), signal));
    for (const id of ["copy-export", "save-export"]) byId(id).disabled = false;
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof api.Problem)) throw error;
    show(null);
    if (error.reason === "PLAN_IN_DOUBT") byId("doubt").hidden = false;
    // A size that was given has passed the search, so this one is missing.
    const lacksSize = /\.(requests|buffer_pod)$/.test(error.path ?? "");
    const asked = { message: error.message, metadata: { field: error.path } };
    showProblem(banner, lacksSize ? new api.Prompt(asked) : error, state);
    if (error.isRetryable) setTimeout(() => signal.aborted || refresh(), api.RETRY_MS);
  }
}

async function save(request, name) {
  try {
    download((await api.exported(request)).content, name);
  } catch (problem) {
    showProblem(byId("export-problem"), problem, state);
  }
}

/** A scenario has no place for the export, so the command names that. */
function scenarioRequest({ run, answer: { plan, request } }) {
  const { export_format, scale_target, dedicated_nodes, ...scenario } = request;
  const sizes = plan.policy ? { policy: plan.policy } : { buffers: plan.best.buffers };
  return withTraffic({ scenario: { ...scenario, ...sizes } }, run);
}

const quoted = (text) =>
  /^[\w.,:=/@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

function commandFor({ pct }) {
  const { dedicated_nodes, ...options } = exportOptions(state);
  const needs = formatOf(state)?.needs;
  const flags = [
    ...(pct?.nodes ?? []).map(({ address }) => ["pct_node", address]),
    ...(formatOf(state) ? [["emit", formatKeyOf(state).replaceAll("_", "-")]] : []),
    ...Object.entries({ ...(needs && { [needs]: "your-name" }), ...options }),
  ].map(([name, value]) => `--${name.replaceAll("_", "-")} ${quoted(value)}`);
  return [
    "turboroom optimize scenario.yaml",
    ...flags,
    ...(dedicated_nodes ? ["--dedicated-nodes"] : []),
    ...(formatOf(state) && acceptsDoubt() ? ["--accept-doubt"] : []),
  ].join(" ");
}
