// Controls, each bound to a path in the state. The server checks the values, and names that path.

import { byId, h, say } from "./dom.js";
import { sentence } from "./format.js";
import { get, onChange, set } from "./store.js";

const syncs = new WeakMap();
const allFields = () => [...document.querySelectorAll(".field[data-path]")];
let count = 0;

onChange(() => allFields().forEach((element) => syncs.get(element)()));

/**
 * A text box. With `choices` ({value: label}) it is a menu, and with `slider` it gets one too:
 * {most(value), step, read(text), write(number)}.
 */
export function field(
  path,
  label,
  { unit, help, choices, slider, placeholder, half, swatch, lazy } = {},
) {
  const id = `field-${++count}`;
  const shared = { id, "aria-describedby": `${id}-error ${id}-help` };
  const input = choices
    ? h(
        "select",
        shared,
        Object.entries(choices).map(([value, text]) => h("option", { value }, text)),
      )
    : h("input", {
        ...shared,
        type: "text",
        placeholder,
        autocomplete: "off",
        spellcheck: "false",
      });
  input.addEventListener(lazy ? "change" : "input", () => set(path, input.value.trim()));
  const range = slider && rangeFor(path, label, slider);
  const mark = swatch && h("span", { class: "swatch", style: { background: `var(--${swatch})` } });
  const element = h(
    "div",
    { class: half ? "field half" : "field", "data-path": path, "data-label": label },
    h("label", { for: id }, mark, label, unit && h("span", { class: "unit" }, ` (${unit})`)),
    h("div", { class: "row" }, range?.element, input),
    h("p", { id: `${id}-error`, class: "error", role: "alert", hidden: true }),
    h("p", { id: `${id}-help`, class: "help", hidden: !help }, help),
  );
  let shown = null;
  const sync = () => {
    const value = String(get(path) ?? "");
    if (value !== shown && input.value.trim() !== value) input.value = value;
    shown = value;
    range?.sync(value);
  };
  syncs.set(element, sync);
  sync();
  return element;
}

function rangeFor(path, label, { most, least = 0, step = 1, read = Number, write = String }) {
  const element = h("input", { type: "range", min: least, step, "aria-label": `${label}, slider` });
  let isMoving = false;
  const sync = (value) => {
    element.setAttribute("aria-valuetext", value);
    if (isMoving) return; // Its scale must not change under the pointer.
    element.max = most(read(value) || 0);
    element.value = read(value) || 0;
  };
  element.addEventListener("input", () => {
    isMoving = true;
    set(path, write(Number(element.value)));
  });
  for (const end of ["change", "pointerup", "blur"]) {
    element.addEventListener(end, () => {
      isMoving = false;
      sync(String(get(path) ?? ""));
    });
  }
  return { element, sync };
}

export function section(title, isOpen, ...children) {
  const open = isOpen && (isOpen === "always" || !matchMedia("(max-width: 860px)").matches);
  return h(
    "details",
    { open },
    h("summary", {}, title),
    h("div", { class: "fields" }, ...children),
  );
}

/** Beside its field if it has one within `area`, else in `banner`. Without a problem, clears both. */
export function showProblem(problem, area = byId("controls"), banner = byId("problem")) {
  const fields = allFields().filter((element) => element.closest("[data-area]") === area);
  const culprit = fields.find((element) => element.dataset.path === problem?.path);
  const message = problem && sentence(inPlainWords(problem.message, fields));
  for (const element of fields) {
    say(element.querySelector(".error"), element === culprit ? message : "");
    element.querySelector("[id^=field]").setAttribute("aria-invalid", element === culprit);
  }
  for (let around = culprit; (around = around?.parentElement.closest("details"));)
    around.open = true;
  say(banner, message);
  return Boolean(culprit);
}

function inPlainWords(message, fields) {
  const labels = new Map(fields.map(({ dataset }) => [dataset.path, dataset.label]));
  return message.replace(/[a-z_]+(?:\.[a-z_0-9]+|\[\d+\])+/g, (path, at) => {
    const label = labels.get(path);
    return label ? (at ? `the ${label.toLowerCase()}` : label) : path;
  });
}

/** Gives a problem the path that its field has in the state. */
export function renamed(problem, rename) {
  if (problem.path) {
    const path = rename(problem.path);
    problem.message = problem.message.replace(problem.path, path);
    problem.path = path;
  }
  return problem;
}
