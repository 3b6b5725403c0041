// The patterns of an example. Edits belong to that example, and go when it goes.

import { button, fill, h } from "../dom.js";
import { hasNodes } from "../question/settings.js";
import { NEW_PARTS } from "../state/examples.js";
import { change, state } from "../state/store.js";
import { at, put } from "../state/values.js";
import { field, synced } from "./fields.js";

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

const parts = () => at(state.input.values, "traffic.patterns.parts") ?? [];
const shapeOf = (part) => Object.keys(SHAPES).find((shape) => typeof part[shape] === "object");

const edit = (name, action) =>
  change(name, () => {
    action();
    state.input.isEdited = "yes";
  });

function patternField(key, spec) {
  const path = `traffic.patterns.${key}`;
  return field(
    path,
    { half: true, ...spec },
    {
      read: () => ({ text: String(at(state.input.values, path) ?? "") }),
      write: (text) => edit(path, () => put(state.input.values, path, text)),
    },
  );
}

export function patternEditor() {
  const list = h("div", { class: "fields" });
  const adders = Object.entries(SHAPES).map(([shape, { title }]) =>
    button(`+ ${title}`, () => {
      edit("add", () => parts().push({ [shape]: { ...NEW_PARTS[shape] }, spacing: "poisson" }));
      list.lastChild.open = true;
      list.lastChild.querySelector("input").focus();
    }),
  );
  const element = h(
    "details",
    { class: "part" },
    h("summary", {}, "Edit the patterns"),
    h(
      "div",
      { class: "fields" },
      patternField("length", { label: "Length", unit: "time", help: "Of the whole run." }),
      patternField("seed", { label: "Seed", help: "For the random times of the requests." }),
      list,
      h("div", { class: "actions" }, adders),
    ),
  );
  let drawn = null;
  return synced(element, () => {
    element.hidden = state.input.kind !== "example";
    const shapes = parts().map(shapeOf);
    if (drawn !== String(shapes))
      fill(
        list,
        shapes.map((shape, index) => partEditor(shape, index, adders[0])),
      );
    drawn = String(shapes);
  });
}

function partEditor(shape, index, nextFocus) {
  const text = (key, label, unit, placeholder) =>
    patternField(`parts[${index}].${key}`, { label, unit, placeholder });
  const remove = () => {
    edit("remove", () => parts().splice(index, 1));
    nextFocus.focus();
  };
  return h(
    "details",
    { class: "part" },
    h("summary", {}, `Pattern ${index + 1}: ${SHAPES[shape].title.toLowerCase()}`),
    h(
      "div",
      { class: "fields" },
      SHAPES[shape].fields.map(([key, ...rest]) => text(`${shape}.${key}`, ...rest)),
      patternField(`parts[${index}].size`, {
        label: "Its pods' size",
        half: false,
        placeholder: "like the others",
        lazy: true,
        help: "Such as cpu=8,memory=32Gi.",
        applies: hasNodes,
      }),
      text("start", "Start", "time", "0s"),
      text("end", "End", "time", "the run's"),
      patternField(`parts[${index}].spacing`, {
        label: "Spacing",
        choices: { poisson: "Random", even: "Even" },
      }),
      h("div", {}, button("Remove", remove)),
    ),
  );
}
