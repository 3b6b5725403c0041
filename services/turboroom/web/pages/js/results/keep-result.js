// Keeps a page's result up to date with the state, and marks it for as long as it is not.

import { Problem, Prompt, RETRY_MS } from "../api.js";
import { learnFrom } from "../controls/facts.js";
import { pending } from "../controls/file-reading.js";
import { showProblem } from "../controls/problems.js";
import { isReady } from "../controls/workspace.js";
import { byId, say } from "../dom.js";
import { trafficKey } from "../question/traffic.js";
import { inputInWords, runInWords } from "../question/words.js";
import { onChange, state } from "../state/store.js";
import { isFileMissing } from "../state/traces.js";
import { copyOfRun } from "../state/values.js";

const prompt = (message) => new Prompt({ message });

function faultOfThePage(error) {
  reportError(error);
  return new Problem({ message: `The page could not show the result, because of “${error}”` });
}

export function refuseIfFileIsMissing(run) {
  if (isFileMissing(run))
    throw prompt(
      `This link needs ${inputInWords(run.input)}, which was too long to go into it. Drop it on this page.`,
    );
}

/**
 * The page supplies:
 *   questionOf(run)   all that its answer depends on, as JSON. It may throw a Problem.
 *   answer(asked, signal, onProgress), where `asked` is {run, question}
 *   draw(result), where `result` is {run, question, answer}
 *   replyOf(answer)   the part with the settings and notices
 *   briefOf(result)   a line for the status bar
 *   onStage(current)  with the result if it is up to date, and else null
 *   working           what it is doing, in words
 *   pauseMs           how long the typing must rest before a call
 *   patienceMs        how long a call may go on once it is out of date. A moving slider would show
 *                     nothing if each step dropped the last call.
 */
export function keepResult(page) {
  let wanted = null; // {key, run, question}, or {key, run, problem}.
  let shown = null;
  let running = null;
  let timer = null;

  function ask() {
    const run = copyOfRun(state);
    try {
      if (!isReady(run)) return { key: "", run };
      if (pending) throw prompt(`“${pending.file.name}” is not in use yet: see above.`);
      refuseIfFileIsMissing(run);
      const question = page.questionOf(run);
      return { key: JSON.stringify([question, trafficKey(run), runInWords(run)]), run, question };
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      return { key: problem.message, run, problem };
    }
  }

  function stop() {
    clearTimeout(timer);
    running?.controller.abort();
    running = null;
  }

  function showStage(stage, problem) {
    const [isCurrent, isWorking] = [stage === "current", stage === "working"];
    const hadFocus = [byId("cancel"), byId("again")].includes(document.activeElement);
    const message = showProblem(byId("problem"), problem, wanted.run);
    const words = {
      working: page.working,
      cancelled: "Cancelled.",
      failed: problem?.isRetryable ? "Trying again…" : "",
    };
    const age = shown && !isCurrent ? "The result below is out of date. " : "";
    byId("state").textContent = age + (words[stage] ?? "");
    byId("brief").textContent = message ?? (shown ? page.briefOf(shown) : "");
    byId("status").dataset.stage = stage;
    byId("results").ariaBusy = String(isWorking);
    byId("outcome").hidden = !shown;
    byId("outcome").classList.toggle("stale", !isCurrent);
    byId("controls").classList.toggle("unsettled", !isCurrent);
    byId("progress").hidden = byId("cancel").hidden = !isWorking;
    byId("again").hidden = stage !== "cancelled";
    if (hadFocus) byId({ working: "cancel", cancelled: "again" }[stage] ?? "results").focus();
    page.onStage(isCurrent ? shown : null);
  }

  async function begin() {
    stop();
    const [asked, controller] = [wanted, new AbortController()];
    running = { controller, since: performance.now() };
    byId("progress").removeAttribute("value");
    const onProgress = (value) => Object.assign(byId("progress"), { value });
    let problem = null;
    try {
      const answer = await page.answer(asked, controller.signal, onProgress);
      controller.signal.throwIfAborted();
      show({ ...asked, answer });
    } catch (error) {
      if (controller.signal.aborted) return;
      problem = error instanceof Problem ? error : faultOfThePage(error);
    }
    running = null;
    if (asked !== wanted) return begin();
    showStage(problem ? "failed" : "current", problem);
    if (problem?.isRetryable) timer = setTimeout(begin, RETRY_MS);
  }

  function show(result) {
    shown = result;
    byId("outcome").hidden = false;
    say(byId("source"), runInWords(shown.run, page.replyOf(shown.answer)));
    learnFrom(page.replyOf(shown.answer), shown.run);
    page.draw(shown);
  }

  onChange(() => {
    const next = ask();
    if (next.key === wanted?.key) return;
    wanted = next;
    if (!wanted.key) shown = null;
    if (!wanted.question || wanted.key === shown?.key) {
      stop();
      return showStage(wanted.question ? "current" : "failed", wanted.problem);
    }
    showStage("working");
    const patienceMs = running ? running.since + page.patienceMs - performance.now() : 0;
    if (patienceMs <= 0) stop();
    clearTimeout(timer);
    timer = setTimeout(begin, Math.max(patienceMs, shown ? page.pauseMs : 0));
  });
  byId("cancel").addEventListener("click", () => {
    stop();
    showStage("cancelled");
  });
  byId("again").addEventListener("click", () => {
    showStage("working");
    begin();
  });
  addEventListener("themechange", () => shown && page.draw(shown));
}
