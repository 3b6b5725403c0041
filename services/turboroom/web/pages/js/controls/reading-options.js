// How to read a file. Each option is labelled after its field of TraceOptions.

import { labelOfKey } from "../question/words.js";
import { state } from "../state/store.js";
import { field } from "./fields.js";
import { heldFile, pending, readWith } from "./file-reading.js";

const menu = (...values) => ({
  "": "Recognize",
  ...Object.fromEntries(values.map((value) => [value, value])),
});
const yesOrNo = { "": "No", true: "Yes" };
const units = menu("ns", "us", "ms", "s", "m", "h", "d");

export const OPTIONS = {
  where: { placeholder: "namespace=shop; name=web*", help: "Which rows to keep." },
  group_by: { help: "A column, such as namespace. Each of its values gets a plan." },
  since: {},
  until: {},
  time_zone: { placeholder: "UTC" },
  kind: {
    choices: menu("arrivals", "counts", "level", "counter", "rate", "increase"),
    help: "What a row is.",
  },
  time_column: {},
  end_column: { help: "Or none." },
  duration_column: {},
  value_column: {},
  event_column: { help: "It tells starts from stops. Or none." },
  name_column: { help: "It pairs a start with its stop." },
  interval: { help: "What one count covers." },
  time_unit: { choices: units },
  duration_unit: { choices: units },
  date_order: { choices: menu("day-first", "month-first") },
  decimal_mark: { choices: menu("point", "comma") },
  encoding: { help: "Such as windows-1251." },
  all_pods: { choices: yesOrNo, help: "Also keep system pods." },
  skip_bad_rows: { choices: yesOrNo },
  scale: { help: "For counts that come to too many requests." },
};

/** The file whose options can be changed, if this page has its content. */
export const editableFile = () => (pending ? pending.file.content && pending.file : heldFile());

const options = () => pending?.options ?? state.input.options ?? {};

/** Any other file is scaled by the setting. */
export const isOffered = (key) => key !== "scale" || Boolean(options().scale);

export const optionField = (key, applies) =>
  field(
    `options.${key}`,
    { label: labelOfKey(key), lazy: true, applies, ...OPTIONS[key] },
    {
      read: () => ({ text: String(options()[key] ?? "") }),
      write: (text) => readWith(editableFile(), { ...options(), [key]: text }),
    },
  );
