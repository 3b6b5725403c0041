// A control, with the mark of where its value comes from. The server checks the values.

import { button, h, say, swatch } from "../dom.js";
import { duration, roughSeconds } from "../format.js";
import { controlLabels } from "../question/words.js";
import { change, onChange, state } from "../state/store.js";
import { give, lookUp, put } from "../state/values.js";
import { factAbout, onFacts } from "./facts.js";

const MARKS = { given: "given", example: "example", file: "from the file", assumed: "assumed" };
const POD_SCALES = [200, 500, 1000, 2000, 5000];

const syncs = new WeakMap();
let count = 0;

function syncAll() {
  for (const element of document.querySelectorAll("[data-synced]")) syncs.get(element)();
}
onChange(syncAll);
onFacts(syncAll);

/** Calls `sync` now, and after each change for as long as the element is on the page. */
export function synced(element, sync) {
  element.dataset.synced = "";
  syncs.set(element, sync);
  sync();
  return element;
}

const asSetting = (path) => ({
  read: () => lookUp(state, path),
  write: (text) => change(path, () => give(state, path, text)),
  takeBack: () => change(`back:${path}`, () => put(state.given, path, undefined)),
});

/**
 * A text box, or with `choices` ({value: label}) a menu, which `groupOf(value)` may divide.
 * `binding` has read() and write(text), for a value that is not one of the settings.
 */
export function field(path, spec, binding = asSetting(path)) {
  const { label, unit, help, half, lazy, slider, applies } = spec;
  controlLabels.set(path, label);
  const id = `field-${++count}`;
  const input = inputFor(spec, { id, "aria-describedby": `${id}-error ${id}-mark ${id}-help` });
  input.addEventListener(lazy ? "change" : "input", () => binding.write(input.value.trim()));
  const range = slider && rangeFor(label, sliderOf(slider), binding.write);
  const mark = h("span", { id: `${id}-mark`, class: "mark" });
  const takeBack = button(
    "×",
    () => {
      binding.takeBack();
      input.focus();
    },
    { class: "take-back", title: "Take this value back", "aria-label": `Take back: ${label}` },
  );
  // What was found can be too long to type again.
  const edit = button(
    "Edit",
    () => {
      input.value = factAbout(path).value;
      input.focus();
    },
    { class: "link edit", "aria-label": `Edit: ${label}` },
  );
  const warning = h("p", { class: "warning" });
  const element = h(
    "div",
    { class: half ? "field half" : "field", "data-path": path, "data-label": label },
    h(
      "label",
      { for: id },
      spec.swatch && swatch(spec.swatch),
      label,
      unit && h("span", { class: "unit" }, ` (${unit})`),
    ),
    h("div", { class: "row" }, range?.element, input),
    h("p", { id: `${id}-error`, class: "error", hidden: true }),
    h("p", { class: "help" }, mark, takeBack, edit, h("span", { id: `${id}-help` }, help)),
    warning,
  );

  let shown = null;
  return synced(element, () => {
    const [{ text, source }, fact] = [binding.read(), factAbout(path)];
    element.hidden = Boolean(applies) && !applies(state);
    if (text !== shown && input.value.trim() !== text) input.value = text;
    shown = text;
    showHint(input, text ? "" : fact.value, spec);
    const origin = text ? MARKS[source] : fact.origin;
    say(mark, origin);
    Object.assign(mark, { className: `mark ${text ? source : origin}`, title: fact.basis ?? "" });
    takeBack.hidden = source !== "given" || !binding.takeBack;
    edit.hidden = !spec.hasLines || Boolean(text) || !fact.value;
    say(warning, fact.warning);
    range?.sync(text || fact.value || "");
  });
}

function inputFor({ choices, groupOf, hasLines }, attributes) {
  const ofText = { ...attributes, autocomplete: "off", spellcheck: "false" };
  if (hasLines) return h("textarea", ofText);
  if (!choices) return h("input", { ...ofText, type: "text" });
  const option = (value) => h("option", { value }, choices[value]);
  const groups = Map.groupBy(Object.keys(choices), (value) => groupOf?.(value));
  const options = [...groups].map(([label, values]) =>
    label ? h("optgroup", { label }, values.map(option)) : values.map(option),
  );
  return h("select", attributes, options);
}

/** What holds while the control is blank. */
function showHint(input, value, { choices, placeholder = "" }) {
  if (!choices) input.placeholder = value || placeholder;
  else if (choices[""])
    input.querySelector('[value=""]').text =
      choices[""] + (value ? `: ${choices[value] ?? value}` : "");
}

function sliderOf(kind) {
  if (kind === "share") return { most: () => 1, step: 0.01 };
  if (kind === "pods")
    return { most: (value) => POD_SCALES.find((most) => value < 0.9 * most) ?? 2 * value };
  const [least, usual, step] = kind;
  const most = (value) => Math.max(usual, Math.ceil(value));
  return { least, step, most, read: roughSeconds, toText: duration };
}

function rangeFor(label, { most, least = 0, step = 1, read = Number, toText = String }, write) {
  const element = h("input", { type: "range", min: least, step, "aria-label": `${label}, slider` });
  let [isMoving, text] = [false, ""];
  const sync = (newText = text) => {
    text = newText;
    element.setAttribute("aria-valuetext", text);
    if (isMoving) return; // Its scale must not change under the pointer.
    element.max = most(read(text) || 0);
    element.value = read(text) || 0;
  };
  element.addEventListener("input", () => {
    isMoving = true;
    write(toText(Number(element.value)));
  });
  for (const end of ["change", "pointerup", "blur"]) {
    element.addEventListener(end, () => {
      isMoving = false;
      sync();
    });
  }
  return { element, sync };
}
