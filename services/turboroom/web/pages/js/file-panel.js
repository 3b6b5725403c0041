// A dropped file, and how to read it.

import * as api from "./api.js";
import { button, h, items, say } from "./dom.js";
import { field, showProblem } from "./fields.js";
import { counted, duration, seconds, whole } from "./format.js";
import { change, fitsInLink, onChange, state } from "./store.js";
import { packedTrace, remember } from "./trace-store.js";

const menu = (...values) => ({ "": "Recognize", ...Object.fromEntries(values.map((value) => [value, value])) });
const yesOrNo = { "": "No", true: "Yes" };
const units = menu("ns", "us", "ms", "s", "m", "h", "d");

// They are named after their flags, as the server's messages are.
const OPTIONS = {
  kind: { choices: menu("arrivals", "counts", "level", "counter", "rate", "increase"), help: "What a row is." },
  time_column: {},
  end_column: { help: "Or none." },
  duration_column: {},
  value_column: {},
  interval: { help: "What one count covers." },
  time_unit: { choices: units },
  duration_unit: { choices: units },
  time_zone: { placeholder: "UTC" },
  date_order: { choices: menu("day-first", "month-first") },
  decimal_mark: { choices: menu("point", "comma") },
  all_pods: { choices: yesOrNo, help: "Also system pods." },
  since: {},
  until: {},
  skip_bad_rows: { choices: yesOrNo },
  where: { half: false, placeholder: "namespace=shop; name=web*", help: "Which rows to keep." },
};

const labelOf = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
const listOf = (text) => String(text ?? "").split(";").map((each) => each.trim()).filter(Boolean);

export function filePanel() {
  const input = h("input", { type: "file", id: "file" });
  const [status, banner] = [h("p", { id: "file-status", role: "status" }), h("p", { class: "problem", role: "alert", hidden: true })];
  const [warnings, linkNote] = [h("ul", { class: "warnings" }), h("p", { class: "help" })];
  const fields = Object.entries(OPTIONS).map(([key, settings]) =>
    field(`options.${key}`, labelOf(key), { half: true, lazy: true, ...settings }),
  );
  const options = h("details", { class: "part" }, h("summary", {}, "How to read it"), h("div", { class: "fields" }, fields));
  const remove = button("Remove the file", () => {
    forget();
    change("file", () => Object.assign(state, { file: {}, options: {}, view: {} }));
  });
  const area = h(
    "div",
    { class: "field drop", "data-area": true },
    h("label", { for: "file" }, "Or drop your own history"),
    input,
    h("p", { class: "help" }, "An audit log, pod list, Prometheus reply, CSV, JSON or Parquet."),
    ...[banner, status, warnings, linkNote, options, remove],
  );

  let dropped = null; // The file, while this page has it.
  let controller = null;

  function forget() {
    controller?.abort();
    dropped = null;
    showProblem(null, area, banner);
  }

  async function read() {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    say(status, `Reading ${dropped.name}…`);
    try {
      if (dropped.size > api.MAX_UPLOAD_BYTES) {
        throw new api.Problem({ message: "An upload takes up to 256 MiB. The command line reads more." });
      }
      const given = { ...state.options, where: listOf(state.options.where), value_column: listOf(state.options.value_column) };
      const { packedTraffic, summary } = await api.readTraffic(dropped, given, signal);
      const id = await remember(packedTraffic);
      signal.throwIfAborted();
      showProblem(null, area, banner);
      change("file", () => adopt({ id, name: dropped.name, about: describe(summary), warnings: summary.warnings }));
    } catch (error) {
      if (signal.aborted) return;
      draw();
      area.closest("details").open = true;
      if (showProblem(error, area, banner)) say(banner, `“${dropped.name}” was not read: see below.`);
      banner.scrollIntoView({ block: "nearest" });
    }
  }

  function take(file) {
    if (!file) return;
    dropped = file;
    // Options are for one file. A link that needs its file brings them along.
    if (!state.file.id || (packedTrace(state.file.id) && state.file.name !== file.name)) {
      change("file", () => (state.options = {}));
    }
    read();
  }

  function draw() {
    const { id, name, about, warnings: texts } = state.file;
    say(status, id && `${name}: ${about}`);
    warnings.replaceChildren(...items(Array.isArray(texts) ? texts : []));
    const note = fitsInLink(id) ? "Its times are in the link; the file is not." : "It is too long for a link, so the link needs the file.";
    say(linkNote, id && note);
    options.hidden = !dropped;
    remove.hidden = !id && !dropped;
  }

  input.addEventListener("change", () => {
    take(input.files[0]);
    input.value = "";
  });
  options.addEventListener("change", read);
  acceptDrops(take);
  onChange(draw);
  return area;
}

function adopt(file) {
  const isAwaited = (run) => run.file?.id && run.file.name === file.name && !packedTrace(run.file.id);
  if (isAwaited(state.pinned)) state.pinned.file = file;
  if (!isAwaited(state)) state.view = {};
  state.file = file;
}

function describe(summary) {
  const leftOut = Object.entries(summary.leftOut ?? {}).filter(([, count]) => Number(count));
  const reasons = leftOut.map(([key, count]) => `${whole(count)} ${key.replace(/[A-Z]/g, (c) => ` ${c.toLowerCase()}`)}`);
  const columns = summary.columns.map(({ name, role, readAs }) => `${role} from “${name}” (${readAs})`);
  return (
    `${counted(summary.requestCount, "request")} over ${duration(seconds(summary.span))}, ` +
    `at most ${whole(summary.peakPerMinute)} a minute; ${columns.join(", ")}.` +
    (Number(summary.stillRunningCount) ? ` Still running: ${whole(summary.stillRunningCount)}.` : "") +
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
