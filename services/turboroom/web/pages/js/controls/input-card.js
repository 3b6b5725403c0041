// Where the requests come from, and any question about a file. It stands above the results.

import { button, byId, fill, h, help, items, say } from "../dom.js";
import { asSentence, capitalized } from "../format.js";
import { poolsOf } from "../question/traffic.js";
import { inputInWords, optionsInWords } from "../question/words.js";
import { EXAMPLE_NAMES, example } from "../state/examples.js";
import { fitsInLink, onChange, setInput, state } from "../state/store.js";
import { isFileMissing } from "../state/traces.js";
import { giveUp, pending, readWith, takeFiles } from "./file-reading.js";
import { showProblem } from "./problems.js";
import { editableFile, isOffered, OPTIONS, optionField } from "./reading-options.js";

export function inputCard() {
  const [title, about] = [
    h("h2", { id: "input-name" }),
    h("p", { id: "file-status", class: "help" }),
  ];
  const warnings = h("ul", { class: "warnings" });
  const chooser = h("input", { type: "file", id: "file", hidden: true });
  const choose = button("Choose a file", () => chooser.click(), { id: "choose" });
  const remove = button("Remove", () => {
    setInput({});
    choose.focus();
  });
  const examples = exampleMenu();
  const [welcome, question, options] = [welcomeText(), fileQuestion(choose), readingOptions()];
  const card = h(
    "section",
    { id: "input", class: "card", "aria-labelledby": "input-name" },
    h(
      "div",
      { class: "heading" },
      title,
      h("div", { class: "actions" }, chooser, choose, examples, remove),
    ),
    ...[welcome, about, warnings, question, poolMenu(), options],
  );

  chooser.addEventListener("change", () => {
    takeFiles([...chooser.files]);
    chooser.value = "";
  });
  acceptDrops();
  onChange(() => {
    const { input } = state;
    title.textContent = input.kind ? capitalized(inputInWords(input)) : "Drop your history here";
    say(about, input.kind === "file" ? `${input.about} ${linkNote(input)}` : "");
    fill(warnings, items((input.warnings ?? []).map(asSentence)));
    choose.textContent = input.kind === "example" ? "Use your own history" : "Choose a file";
    choose.classList.toggle("primary", input.kind !== "file" || isFileMissing(state));
    examples.value = EXAMPLE_NAMES.includes(input.name) && !input.isEdited ? input.name : "";
    remove.hidden = !input.kind;
    welcome.hidden = Boolean(input.kind || pending);
    card.classList.toggle("empty", !input.kind);
  });
  return card;
}

function linkNote({ id }) {
  if (isFileMissing(state)) return "";
  return fitsInLink(id)
    ? "A link holds its times, but not the file."
    : "It is too long for a link, so whoever gets the link needs the file.";
}

const welcomeText = () =>
  h(
    "div",
    { class: "welcome" },
    h("p", {}, "A history says when pods were asked for. Any of these will do, also compressed:"),
    h(
      "ul",
      { class: "plain" },
      h("li", {}, "A Kubernetes audit log, which also shows how quickly your cluster scales up."),
      h(
        "li",
        {},
        "A history from Prometheus: ",
        h("code", {}, "turboroom traffic --prometheus URL --save history.jsonl"),
      ),
      h(
        "li",
        {},
        "For a first look, the pods that exist now: ",
        h("code", {}, "kubectl get pods -A -o json > pods.json"),
      ),
      h("li", {}, "A CSV, JSON or Parquet table of times or counts, or a scenario that you saved."),
    ),
    help("The file goes to this server only, which keeps nothing."),
  );

function exampleMenu() {
  const menu = h(
    "select",
    { id: "example", "aria-label": "Try an example" },
    h("option", { value: "", hidden: true }, "Try an example"),
    EXAMPLE_NAMES.map((name) => h("option", {}, name)),
  );
  menu.addEventListener("change", () => setInput(example(menu.value)));
  return menu;
}

export function choosePool(name) {
  const { own, ...input } = state.input;
  setInput({ ...input, pool: name || undefined });
}

function poolMenu() {
  const menu = h("select", { id: "pool", onchange: () => choosePool(menu.value) });
  const element = h("label", { class: "actions" }, h("strong", {}, "Node pool"), menu);
  let listed = null;
  onChange(() => {
    const pools = poolsOf(state);
    element.hidden = !pools.length;
    const option = ({ name }) => h("option", { value: name }, name);
    if (pools !== listed) fill(menu, h("option", { value: "" }, "All"), pools.map(option));
    listed = pools;
    menu.value = state.input.pool ?? "";
  });
  return element;
}

const askedOption = () => pending?.problem?.path?.match(/^options\.(\w+)/)?.[1];

/** What stands between a dropped file and its plan. */
function fileQuestion(nextFocus) {
  const [status, banner] = [
    h("p", { role: "status" }),
    h("p", { class: "problem", role: "alert" }),
  ];
  const [asked, actions] = [h("div", { class: "fields wide" }), h("div", { class: "actions" })];
  const element = h(
    "div",
    { id: "file-question", class: "question" },
    status,
    banner,
    asked,
    actions,
  );
  const action = (label, job) =>
    button(label, () => {
      job();
      nextFocus.focus();
    });
  let drawn = null;
  onChange(() => {
    element.hidden = !pending;
    const stage = pending && (pending.problem ?? (pending.isWrongFile ? "other" : pending));
    if (stage === drawn) return;
    drawn = stage;
    if (!pending) return showProblem(banner, null);
    const { file, options, problem, isWrongFile } = pending;
    const key = askedOption();
    // While the answer is being tried, its control stays, and keeps the focus.
    if (problem || isWrongFile || !Object.keys(options).length)
      fill(asked, key in OPTIONS && optionField(key));
    showProblem(banner, problem && { message: problem.message, path: key && problem.path }, state);
    status.textContent = statusOf(pending);
    const linked = state.input.options ?? {};
    fill(
      actions,
      isWrongFile && action("Use it anyway", () => readWith(file, {})),
      isWrongFile &&
        Object.keys(linked).length > 0 &&
        action(`Use it with ${optionsInWords(linked)}`, () => readWith(file, linked)),
      problem?.isRetryable && action("Try again", () => readWith(file, options)),
      action("Cancel", giveUp),
    );
    byId("input").scrollIntoView({ block: "nearest" });
  });
  return element;
}

function statusOf({ file, problem, isWrongFile }) {
  if (isWrongFile) return `“${file.name}” is not the file that this link was made with.`;
  return problem ? `“${file.name}” has not been read yet.` : `Reading “${file.name}”…`;
}

function readingOptions() {
  const fields = Object.keys(OPTIONS).map((key) =>
    optionField(key, () => askedOption() !== key && isOffered(key)),
  );
  const form = h("fieldset", { class: "fields wide" }, fields);
  const locked = help("Drop the file again to change these.");
  const element = h(
    "details",
    { class: "part" },
    h("summary", {}, "How to read it, choose rows, or split it by workload"),
    locked,
    form,
  );
  onChange(() => {
    element.hidden = pending
      ? !editableFile() || Boolean(pending.isWrongFile)
      : state.input.kind !== "file";
    form.disabled = !editableFile();
    locked.hidden = !form.disabled;
  });
  return element;
}

function acceptDrops() {
  const mark = (isOver) => document.body.classList.toggle("dragging", isOver);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  addEventListener("dragleave", () => mark(false));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    mark(false);
    takeFiles([...event.dataTransfer.files]);
  });
}
