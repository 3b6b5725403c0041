// Links of version 2, which had the system "Whole nodes", and no range of latency for single pods.

import { put, textOf } from "./values.js";

export function fromVersion2(saved) {
  const state = structuredClone(saved);
  for (const run of [state, state.pinned].filter(({ given }) => given)) {
    const system = textOf(run, "system");
    // Without the preset, the nodes' settings make the server choose the autoscaler.
    if (system === "nodes") run.given.system = textOf(run, "cluster.preset");
    if (system !== "pods") continue;
    // With no rule, an export of room on nodes made it a cluster.
    const keepsRoom = textOf(run, "export_format") && !textOf(run, "scale_target");
    if (keepsRoom && !textOf(run, "cluster.dispatch")) run.given.system = "";
    // These were left from another system, and not used.
    for (const key of ["resume_latency_max", "scale_up_latency_max"])
      put(run.given, `cluster.${key}`, undefined);
  }
  return state;
}
