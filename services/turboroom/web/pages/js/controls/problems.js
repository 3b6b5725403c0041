// An error stands in a banner, and beside the control that caused it.

import { Prompt } from "../api.js";
import { button, fill, say } from "../dom.js";
import { controlOf, withLabels } from "../question/words.js";

const culprits = new WeakMap(); // By the banner.

const findField = (path) =>
  [...document.querySelectorAll(".field:not([hidden])")].find((each) => each.dataset.path === path);

const inputIn = (field) => field.querySelector("[id^=field]:is(input, select, textarea)");

function unfold(element) {
  let around = element.closest("details");
  for (; around; around = around.parentElement.closest("details")) around.open = true;
}

export function goToField(path) {
  const element = findField(path);
  if (!element) return;
  unfold(element);
  inputIn(element).focus({ preventScroll: true });
  element.scrollIntoView({ block: "center" });
}

/** Null if the page has no such control. */
export function buttonToField(path, text) {
  const label = findField(path)?.dataset.label;
  const go = () => goToField(path);
  return label ? button(text ?? `Go to “${label}”`, go, { class: "link" }) : null;
}

function markField(element, message) {
  say(element.querySelector(".error"), message);
  inputIn(element).ariaInvalid = String(Boolean(message));
  if (message) unfold(element);
}

/** Without a problem, clears the banner and its control. Returns the message. */
export function showProblem(banner, problem, run) {
  if (culprits.get(banner)) markField(culprits.get(banner), "");
  const path = problem?.path && controlOf(problem.path, run);
  const message = problem && withLabels(problem.message, run, problem.path);
  const isPrompt = problem instanceof Prompt;
  const culprit = !isPrompt && findField(path);
  culprits.set(banner, culprit);
  const isLong = problem?.reason === "TARGET_UNREACHABLE"; // The banner has what would help.
  if (culprit) markField(culprit, isLong ? message.replace(/;.*/s, ".") : message);
  fill(banner, message, " ", path && buttonToField(path));
  banner.hidden = !problem;
  banner.classList.toggle("prompt", isPrompt);
  return message;
}
