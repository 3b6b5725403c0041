// What both pages have around their results. Until there is an input, they ask for one.

import { byId, jumpTo } from "../dom.js";
import { onChange, state } from "../state/store.js";
import { inputCard } from "./input-card.js";

export const isReady = (run) => Boolean(run.input.kind);

export function setUpWorkspace(panels) {
  keepFocus();
  byId("steps").append(inputCard());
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
  const next = ["#file-question :is(input, select)", "#results", "#choose"];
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
