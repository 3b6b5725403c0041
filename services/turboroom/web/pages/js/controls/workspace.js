// What both pages have around their results. Until there is an input and a system, they ask for those.

import { button, byId, h, help, jumpTo } from "../dom.js";
import { systemOf, systemsByGroup } from "../question/systems.js";
import { change, onChange, state } from "../state/store.js";
import { give } from "../state/values.js";
import { inputCard } from "./input-card.js";

export const isReady = (run) => Boolean(run.input.kind && systemOf(run));

export function setUpWorkspace(panels) {
  keepFocus();
  byId("steps").append(inputCard(), systemCard());
  byId("controls").append(...panels);
  for (const id of ["skip", "to-results"]) {
    byId(id).addEventListener("click", () => jumpTo(byId("results")));
  }
  onChange(() => {
    document.body.dataset.stage = isReady(state) ? "ready" : "starting";
  });
}

/** If a change hides the control that has the focus, that goes to what the page asks for next. */
function keepFocus() {
  const next = ["#file-question :is(input, select)", ".choices button", "#results", "#choose"];
  let focused = null; // The browser forgets it as soon as it is hidden.
  addEventListener("focusin", ({ target }) => {
    focused = target;
  });
  const move = () => {
    if (!focused || focused.checkVisibility()) return;
    const visible = next
      .map((each) => document.querySelector(each))
      .find((each) => each?.checkVisibility());
    visible?.focus({ preventScroll: true });
  };
  onChange(() => queueMicrotask(move));
}

function systemCard() {
  const choose = (key) => {
    change("system", () => give(state, "system", key));
    byId(isReady(state) ? "results" : "choose").focus();
  };
  const choice = ([key, system]) => {
    const element = button([h("strong", {}, system.title), h("span", {}, system.about)], () =>
      choose(key),
    );
    onChange(() => element.setAttribute("aria-pressed", systemOf(state) === system));
    return element;
  };
  return h(
    "section",
    { id: "system-card", class: "card" },
    h("h2", {}, "2. Choose what the buffer is for"),
    systemsByGroup().map(([group, systems]) => [
      h("h3", {}, group),
      h("div", { class: "choices" }, systems.map(choice)),
    ]),
    help("The result then appears, and you can set your own targets beside it."),
  );
}
