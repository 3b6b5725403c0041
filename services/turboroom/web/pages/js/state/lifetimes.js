// How long a typed value lives: for as long as what it is about.
//
//   What is asked for, such as a target, stays until it is taken back.
//   An export's option is a setting of that export alone, as in settings.js.
//   A fact about one input, such as today's buffer, goes with that input.
//   So does a correction of the nodes of a history, or of the system of one node pool.
//   Any other fact about the cluster stays from file to file. But it goes with an example that it
//   was typed for, or with the scenario that it came from. The input's `own` has those.
//   What a plan lends to the simulator goes back when the user leaves it. The input's `loans` has it.

import { pathsIn } from "../question/settings.js";
import { at, put } from "./values.js";

const OF_ONE_INPUT = [
  ...["current", "tuning", "tune.skip", "pod_sizes", "cluster.buffer_pod"],
  ...["traffic.start_time", "traffic.window"],
];
const OF_ONE_HISTORY = ["cluster.nodes.types", "cluster.nodes.pods_per_node"];
const FACTS = ["system", "today", "traffic", "cluster", "sizes", "standby", "rules", "bounds"];

/** `isSame`: it is the same file and node pool, perhaps read in another way. */
export function replaceInput(run, input, isSame) {
  if (!isSame) returnLoans(run);
  const { own, loans, kind, hasHistory, pool } = run.input;
  const keepsOwn = isSame || (kind === "example" && input.kind === "example");
  const gone = [
    ...(isSame || !kind ? [] : OF_ONE_INPUT),
    ...(!isSame && hasHistory ? OF_ONE_HISTORY : []),
    ...(!isSame && pool ? ["system"] : []),
    ...(keepsOwn ? [] : pathsIn(FACTS).filter((path) => at(own, path) !== undefined)),
  ];
  for (const path of gone) put(run.given, path, undefined);
  run.input = { ...input, loans, own: keepsOwn ? own : undefined };
}

/** From now on these values go with the input. */
export function giveWithInput(run, values) {
  for (const [path, text] of Object.entries(values)) {
    put(run.given, path, text);
    put(run.input, `own.${path}`, "");
  }
}

export function lend(run, values) {
  run.input.loans = Object.entries(values).map(([path, text]) => {
    const before = at(run.given, path);
    put(run.given, path, text);
    return { path, text, before };
  });
}

/** A value that was typed over since is the user's own. */
export function returnLoans(run) {
  for (const { path, text, before } of run.input.loans ?? [])
    if (at(run.given, path) === text) put(run.given, path, before);
  run.input.loans = undefined;
}
