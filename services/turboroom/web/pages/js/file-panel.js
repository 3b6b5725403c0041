// A dropped file, and how to read it.

import * as api from "./api.js";
import { button, h, items, say } from "./dom.js";
import { field, showProblem } from "./fields.js";
import { counted, duration, seconds, sentence, whole } from "./format.js";
import { change, fitsInLink, onChange, state } from "./store.js";
import { packedTrace, remember } from "./trace-store.js";

const menu = (...values) => ({
  "": "Recognize",
  ...Object.fromEntries(values.map((value) => [value, value])),
});
const yesOrNo = { "": "No", true: "Yes" };
const units = menu("ns", "us", "ms", "s", "m", "h", "d");

// They are named after their flags, as the server's messages are.
const OPTIONS = {
  kind: {
    choices: menu("arrivals", "counts", "level", "counter", "rate", "increase"),
    help: "What a row is.",
  },
  time_column: {},
  end_column: { help: "Or none." },
  duration_column: {},
  value_column: {},
  event_column: { help: "Tells starts from stops; or none." },
  name_column: { help: "Pairs a start with its stop." },
  interval: { help: "What one count covers." },
  time_unit: { choices: units },
  duration_unit: { choices: units },
  time_zone: { placeholder: "UTC" },
  date_order: { choices: menu("day-first", "month-first") },
  decimal_mark: { choices: menu("point", "comma") },
  encoding: { help: "Such as windows-1251." },
  all_pods: { choices: yesOrNo, help: "Also system pods." },
  since: {},
  until: {},
  skip_bad_rows: { choices: yesOrNo },
  where: { half: false, placeholder: "namespace=shop; name=web*", help: "Which rows to keep." },
};

const labelOf = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
const listOf = (text) =>
  String(text ?? "")
    .split(";")
    .map((each) => each.trim())
    .filter(Boolean);

export function filePanel() {
  const input = h("input", { type: "file", id: "file" });
  const [status, banner] = [
    h("p", { id: "file-status", role: "status" }),
    h("p", { class: "problem", role: "alert", hidden: true }),
  ];
  const [warnings, linkNote] = [h("ul", { class: "warnings" }), h("p", { class: "help" })];
  const fields = Object.entries(OPTIONS).map(([key, settings]) =>
    field(`draft.${key}`, labelOf(key), { half: true, lazy: true, ...settings }),
  );
  const [form, lockNote] = [
    h("fieldset", { class: "fields" }, fields),
    h("p", { class: "help" }, "Drop the file again to change these."),
  ];
  const options = h(
    "details",
    { class: "part" },
    h("summary", {}, "How to read it"),
    lockNote,
    form,
  );
  const remove = button("Remove the file", () => {
    forget();
    change("file", () => Object.assign(state, { file: {}, draft: {}, view: {} }));
  });
  const area = h(
    "div",
    { class: "field drop", "data-area": true },
    h("label", { for: "file" }, "Or drop your own history"),
    input,
    h("p", { class: "help" }, "An audit log, pod list, Prometheus reply, CSV, JSON or Parquet."),
    ...[banner, status, warnings, linkNote, options, remove],
  );

  // While this page has the file: it, and the ids of its traces, or until it is read that on show.
  let dropped = null;
  let controller = null;

  function forget() {
    controller?.abort();
    dropped = null;
    showProblem(null, area, banner);
  }

  async function read(job) {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    const { file } = dropped;
    say(status, `Reading ${file.name}…`);
    try {
      const found = await job((settings) => readFile(file, settings, signal));
      showProblem(null, area, banner);
      if (!found || !dropped.isRead) dropped.ids.clear();
      dropped.isRead = true;
      if (found) dropped.ids.add(found.id);
      change("file", () => found && adopt(found));
    } catch (error) {
      if (signal.aborted) return;
      draw();
      area.closest("details").open = true;
      if (showProblem(error, area, banner)) say(banner, `“${file.name}” was not read: see below.`);
      banner.scrollIntoView({ block: "nearest" });
    }
  }

  function take(file) {
    if (!file) return;
    dropped = { file, ids: new Set([state.file.id]) };
    // Options are for one file. A link that needs its file brings them along.
    const isSame = isAwaited(state) || state.file.name === file.name;
    change("draft", () => (state.draft = isSame ? { ...state.file.options } : {}));
    read(async (readWith) => {
      if (isAwaited(state.pinned)) {
        const { id } = await readWith(state.pinned.file.options).catch(() => ({}));
        if (id === state.pinned.file.id && !isAwaited(state)) return null;
      }
      const [awaited, found] = [isAwaited(state) && state.file, await readWith(state.draft)];
      if (awaited && awaited.id !== found.id)
        found.warnings.unshift(`this is not the “${awaited.name}” that the link was made with`);
      return found;
    });
  }

  function draw() {
    const { id, name, about, warnings: texts } = state.file;
    if (dropped && !dropped.ids.has(id)) forget();
    say(status, id && `${name}: ${about}`);
    warnings.replaceChildren(...items(Array.isArray(texts) ? texts.map(String).map(sentence) : []));
    const note = fitsInLink(id)
      ? "Its times are in the link; the file is not."
      : "It is too long for a link, so the link needs the file.";
    say(linkNote, id && note);
    options.hidden = remove.hidden = !id && !dropped;
    form.disabled = !dropped;
    lockNote.hidden = Boolean(dropped);
  }

  input.addEventListener("change", () => {
    take(input.files[0]);
    input.value = "";
  });
  form.addEventListener("change", () => read((readWith) => readWith(state.draft)));
  acceptDrops(take);
  onChange(draw);
  return area;
}

export const isAwaited = (run) => Boolean(run.file?.id) && !packedTrace(run.file.id);

async function readFile(file, settings, signal) {
  if (file.size > api.MAX_UPLOAD_BYTES) {
    throw new api.Problem({
      message: "An upload takes up to 256 MiB. The command line reads more.",
    });
  }
  const options = { ...settings };
  const given = {
    ...options,
    where: listOf(options.where),
    value_column: listOf(options.value_column),
    name_column: listOf(options.name_column),
  };
  const { packedTraffic, packedRequests, summary } = await api.readTraffic(file, given, signal);
  const id = await remember(packedTraffic, packedRequests);
  signal.throwIfAborted();
  return { id, name: file.name, about: describe(summary), warnings: summary.warnings, options };
}

function adopt(file) {
  // A preset's pod duration says nothing about the user's pods.
  if (!state.file.id) Object.assign(state.traffic, { pod_duration: "", scale: "" });
  if (state.file.id !== file.id) state.view = {};
  state.file = file;
}

function describe(summary) {
  const leftOut = Object.entries(summary.leftOut ?? {}).filter(([, count]) => Number(count));
  const reasons = leftOut.map(
    ([key, count]) => `${whole(count)} ${key.replace(/[A-Z]/g, (c) => ` ${c.toLowerCase()}`)}`,
  );
  const columns = summary.columns.map(
    ({ name, role, readAs }) => `${role} from “${name}” (${readAs})`,
  );
  return (
    `${counted(summary.requestCount, "request")} over ${duration(seconds(summary.span))}, ` +
    `at most ${whole(summary.peakPerMinute)} a minute; ${columns.join(", ")}.` +
    (Number(summary.stillRunningCount)
      ? ` Still running: ${whole(summary.stillRunningCount)}.`
      : "") +
    (reasons.length ? ` Left out: ${reasons.join(", ")}.` : "")
  );
}

function acceptDrops(take) {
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
    take(event.dataTransfer.files[0]);
  });
}
