// Where the requests come from: a preset, patterns, or a file.

import { Problem } from "./api.js";
import { button, h } from "./dom.js";
import { field, section } from "./fields.js";
import { filePanel } from "./file-panel.js";
import { NEW_PARTS, TRAFFIC } from "./presets.js";
import { change, onChange, state } from "./store.js";
import { packedTrace } from "./trace-store.js";

const RATE = "pods/s";
const SHAPES = {
  steady: { title: "Steady", fields: [["rate_per_second", "Rate", RATE]] },
  burst: {
    title: "Burst",
    fields: [
      ["count", "Size", "pods"],
      ["over", "Over", "time", "at once"],
      ["every", "Every", "time", "once"],
    ],
  },
  ramp: {
    title: "Ramp",
    fields: [
      ["from_rate_per_second", "From", RATE],
      ["to_rate_per_second", "To", RATE],
    ],
  },
  wave: {
    title: "Wave",
    fields: [
      ["min_rate_per_second", "Lowest", RATE],
      ["max_rate_per_second", "Highest", RATE],
      ["period", "Period", "time", "24h"],
      ["peak_at", "Peak at", "time", "half way"],
    ],
  },
};

const shapeOf = (part) => Object.keys(SHAPES).find((shape) => typeof part[shape] === "object");

/** A run's traffic, as the fields of a request. */
export function trafficOf({ traffic, file }) {
  if (!file.id) return { traffic };
  const packedTraffic = packedTrace(file.id);
  if (!packedTraffic) {
    const message = `This link needs the file “${file.name}”, which was too long to go into it. Drop it on this page.`;
    throw new Problem({ message });
  }
  return { traffic: { ...traffic, patterns: undefined }, packedTraffic };
}

export function trafficPanel() {
  const parts = h("div", { class: "fields" });
  const editor = h(
    "div",
    { class: "fields" },
    field("traffic.patterns.length", "Length", {
      unit: "time",
      half: true,
      help: "Of the whole run.",
    }),
    field("traffic.patterns.seed", "Seed", {
      half: true,
      help: "Another gives other chance times.",
    }),
    parts,
    h(
      "div",
      { class: "actions" },
      Object.entries(SHAPES).map(([shape, { title }]) => adder(shape, title, parts)),
    ),
  );
  const generated = h("details", { class: "part" }, h("summary", {}, "Edit the patterns"), editor);
  let drawn = null;
  onChange(() => {
    generated.hidden = Boolean(state.file.id);
    const shapes = state.traffic.patterns.parts.map(shapeOf);
    if (drawn !== String(shapes)) parts.replaceChildren(...shapes.map(partEditor));
    drawn = String(shapes);
  });
  return section(
    "Traffic",
    true,
    presetMenu(),
    generated,
    filePanel(),
    field("traffic.pod_duration", "Pod duration", {
      unit: "time",
      half: true,
      placeholder: "0s",
      help: "Unless a file has ends.",
    }),
    field("traffic.scale", "Scale", {
      unit: "times",
      half: true,
      placeholder: "1",
      help: "More or fewer requests.",
    }),
  );
}

function presetMenu() {
  const options = Object.keys(TRAFFIC).map((name) => h("option", {}, name));
  const menu = h(
    "select",
    { id: "preset" },
    options,
    h("option", { value: "", hidden: true }, "Your own"),
  );
  menu.addEventListener("change", () => {
    const traffic = structuredClone(TRAFFIC[menu.value]);
    change("preset", () => Object.assign(state, { traffic, file: {}, draft: {}, view: {} }));
  });
  onChange(() => {
    const isShown = (name) =>
      JSON.stringify(TRAFFIC[name].patterns) === JSON.stringify(state.traffic.patterns);
    menu.value = (!state.file.id && Object.keys(TRAFFIC).find(isShown)) || "";
  });
  return h("div", { class: "field" }, h("label", { for: "preset" }, "Preset"), menu);
}

const adder = (shape, title, parts) =>
  button(`+ ${title}`, () => {
    change("add", () =>
      state.traffic.patterns.parts.push({ [shape]: { ...NEW_PARTS[shape] }, spacing: "poisson" }),
    );
    parts.lastChild.open = true;
    parts.lastChild.querySelector("input").focus();
  });

function partEditor(shape, index) {
  const path = `traffic.patterns.parts[${index}]`;
  const text = (key, label, unit, placeholder) =>
    field(`${path}.${key}`, label, { unit, placeholder, half: true });
  const remove = () => {
    change("remove", () => state.traffic.patterns.parts.splice(index, 1));
    document.getElementById("preset").focus();
  };
  return h(
    "details",
    { class: "part" },
    h("summary", {}, `Pattern ${index + 1}: ${SHAPES[shape].title.toLowerCase()}`),
    h(
      "div",
      { class: "fields" },
      SHAPES[shape].fields.map(([key, ...rest]) => text(`${shape}.${key}`, ...rest)),
      text("start", "Start", "time", "0s"),
      text("end", "End", "time", "the run's"),
      field(`${path}.spacing`, "Spacing", {
        half: true,
        choices: { poisson: "Random", even: "Even" },
      }),
      h("div", {}, button("Remove", remove)),
    ),
  );
}
