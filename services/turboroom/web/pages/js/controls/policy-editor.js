// A policy to simulate: its base, its periods, how it follows the load, and its cap.

import { button, fill, h, help } from "../dom.js";
import { time } from "../format.js";
import { hasStandby, usesPolicy } from "../question/settings.js";
import { change, state } from "../state/store.js";
import { at, put, textOf } from "../state/values.js";
import { field, synced } from "./fields.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
export const EVERY_DAY = WEEKDAYS.map((_, index) => String(index + 1));

const periods = () => state.given.policy?.periods ?? [];

export const typedBuffers = ({ active = 0, standby = 0 } = {}) => ({
  active: String(active),
  standby: String(standby),
});

/** A plan's policy, as the editor holds it. */
export const typedPolicy = ({ base, periods, timeZone, follow, max }) => ({
  base: typedBuffers(base),
  periods: periods.map(({ weekdays, start, end, buffers }) => ({
    weekdays: weekdays.length ? weekdays.map(String) : EVERY_DAY,
    start,
    end,
    buffers: typedBuffers(buffers),
  })),
  time_zone: timeZone,
  follow: follow && {
    lookback: time(follow.lookback),
    active_cover: time(follow.activeCover ?? "0s"),
    standby_cover: time(follow.standbyCover ?? "0s"),
  },
  max: max && typedBuffers(max),
});

function policyField(key, spec) {
  const path = `policy.${key}`;
  return field(
    path,
    { half: true, ...spec },
    {
      read: () => ({ text: textOf(state, path) }),
      write: (text) => change(path, () => put(state.given, path, text)),
    },
  );
}

const sizeFields = (key, name, placeholder = "0") => [
  policyField(`${key}.active`, { label: `${name} active`, placeholder }),
  policyField(`${key}.standby`, { label: `${name} standby`, placeholder, applies: hasStandby }),
];

function chooseSizing(sizing) {
  const sizeOf = (tier) => textOf(state, `buffers.${tier}`);
  state.given.sizing = sizing;
  state.given.policy ??= {
    base: { active: sizeOf("active"), standby: sizeOf("standby") },
    time_zone: textOf(state, "policy_search.time_zone"),
  };
}

export const sizingField = () =>
  field(
    "sizing",
    { label: "Sizes", choices: { constant: "Constant", policy: "By a policy" } },
    {
      read: () => ({ text: usesPolicy(state) ? "policy" : "constant" }),
      write: (sizing) => change("sizing", () => chooseSizing(sizing)),
    },
  );

export function policyEditor() {
  const list = h("div", { class: "fields" });
  const add = button("+ Period", () => {
    const period = { weekdays: EVERY_DAY.slice(0, 5), start: "08:00", end: "18:00", buffers: {} };
    change("add", () => put(state.given, "policy.periods", [...periods(), period]));
    list.lastChild.open = true;
    list.lastChild.querySelector("input").focus();
  });
  const cover = (tier, applies) =>
    policyField(`follow.${tier.toLowerCase()}_cover`, {
      label: `${tier} cover`,
      unit: "time",
      applies,
    });
  const element = h(
    "div",
    { class: "fields" },
    sizeFields("base", "Base"),
    help("The first period that holds replaces the base."),
    list,
    h("div", { class: "actions" }, add),
    policyField("time_zone", {
      label: "Periods' time zone",
      half: false,
      lazy: true,
      placeholder: "UTC",
    }),
    help("To follow the load, keep more pods for so much time, at the rate of the lookback."),
    policyField("follow.lookback", { label: "Lookback", unit: "time", placeholder: "none" }),
    cover("Active"),
    cover("Standby", hasStandby),
    help("The buffers never grow beyond the cap."),
    sizeFields("max", "Cap on", "none"),
  );
  return synced(element, () => {
    element.hidden = !usesPolicy(state);
    if (list.childElementCount !== periods().length)
      fill(
        list,
        periods().map((_, index) => periodEditor(index, add)),
      );
  });
}

function periodEditor(index, nextFocus) {
  const [key, summary] = [`periods[${index}]`, h("summary")];
  const remove = () => {
    change("remove", () => periods().splice(index, 1));
    nextFocus.focus();
  };
  const element = h(
    "details",
    { class: "part period" },
    summary,
    h(
      "div",
      { class: "fields" },
      weekdayBoxes(`policy.${key}.weekdays`),
      policyField(`${key}.start`, { label: "From", placeholder: "HH:MM" }),
      policyField(`${key}.end`, { label: "Until", placeholder: "HH:MM" }),
      sizeFields(`${key}.buffers`, "Period's", "the base's"),
      h("div", {}, button("Remove the period", remove)),
    ),
  );
  return synced(element, () => {
    const { weekdays = [], start, end, buffers } = periods()[index] ?? {};
    const days =
      weekdays.length === 7 ? "Every day" : weekdays.map((day) => WEEKDAYS[day - 1]).join(" ");
    const active = buffers?.active || textOf(state, "policy.base.active") || 0;
    summary.textContent = `${days}, ${start} to ${end}: ${active} active`;
  });
}

function weekdayBoxes(path) {
  const boxes = EVERY_DAY.map((value) => h("input", { type: "checkbox", value }));
  const element = h(
    "fieldset",
    { class: "weekdays", "aria-label": "Weekdays" },
    boxes.map((box, index) => h("label", {}, box, WEEKDAYS[index])),
  );
  element.addEventListener("change", ({ target }) => {
    // The server would take no day as every day.
    if (!boxes.some((box) => box.checked)) target.checked = true;
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    change(path, () => put(state.given, path, chosen));
  });
  return synced(element, () => {
    for (const box of boxes) box.checked = Boolean(at(state.given, path)?.includes(box.value));
  });
}
