// How long a typed value lives: for as long as what it is about.
//
//   What is asked for, such as a target, stays until it is taken back.
//   An export's option is a setting of that export alone, as in settings.js.
//   A fact about one input, such as today's buffer, goes with that input.
//   Any other fact about the cluster stays from file to file. But it goes with an example that it
//   was typed for, or with the scenario or the plan that it came from. The input's `own` has those.

import { pathsIn } from "../question/settings.js";
import { at, put } from "./values.js";

const OF_ONE_INPUT = [
  ...["current", "tuning", "tune.keep", "pod_sizes", "cluster.buffer_pod"],
  ...["traffic.start_time", "traffic.window"],
];
const FACTS = ["system", "today", "traffic", "cluster", "sizes", "standby", "rules", "bounds"];

/** `isSame`: it is the same file and node pool, perhaps read in another way. */
export function replaceInput(run, input, isSame) {
  const { own, kind } = run.input;
  const keepsOwn = isSame || (kind === "example" && input.kind === "example");
  const gone = [
    ...(isSame || !kind ? [] : OF_ONE_INPUT),
    ...(keepsOwn ? [] : pathsIn(FACTS).filter((path) => at(own, path) !== undefined)),
  ];
  for (const path of gone) put(run.given, path, undefined);
  run.input = { ...input, own: keepsOwn ? own : undefined };
}

/** From now on these values go with the input. */
export function giveWithInput(run, values) {
  for (const [path, text] of Object.entries(values)) {
    put(run.given, path, text);
    put(run.input, `own.${path}`, "");
  }
}
