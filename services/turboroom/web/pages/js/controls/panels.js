// The sections of settings.

import { h, say } from "../dom.js";
import { GROUPS, pathsIn, valuesIn } from "../question/settings.js";
import { state } from "../state/store.js";
import { isShown } from "./facts.js";
import { field, synced } from "./fields.js";
import { patternEditor } from "./pattern-editor.js";

export const fieldsIn = (...groups) =>
  groups
    .flatMap((group) => Object.entries(GROUPS[group]))
    .map(([path, spec]) => field(path, { ...spec, applies: () => isShown(path) }));

/** While it is folded, its title tells how many of its settings were given. */
export function panel(title, groups, { open = false, before, after } = {}) {
  const count = h("span", { class: "mark given" });
  const element = h(
    "details",
    { open },
    h("summary", {}, title, " ", count),
    h("div", { class: "fields" }, before, fieldsIn(...groups), after),
  );
  const paths = pathsIn(groups);
  return synced(element, () => {
    const given = valuesIn(state, groups).filter(({ source }) => source === "given");
    say(count, given.length ? `${given.length} given` : "");
    element.hidden = !before && !paths.some(isShown);
  });
}

export const isRoomy = () => !matchMedia("(max-width: 860px)").matches;

export const sizesPanel = (settings) => panel("Sizes and images", ["sizes"], settings);

export const modelPanels = (settings) => [
  panel("Cluster", ["cluster"], settings),
  panel("Standby", ["standby"]),
  panel("Traffic", ["traffic"], { after: patternEditor() }),
  panel("More about the cluster", ["rules"]),
];
