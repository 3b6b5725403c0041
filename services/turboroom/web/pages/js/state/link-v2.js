// Links of version 2, which had the system "Whole nodes", and no range of latency for single pods.

import { formatKeyOf, formatOf } from "../question/systems.js";
import { put, textOf } from "./values.js";

export function fromVersion2(saved) {
  const state = structuredClone(saved);
  for (const run of [state, state.pinned].filter(({ given }) => given)) {
    moveExportOptions(run);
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

/** All exports shared their options. They now belong to the one that was chosen. */
export function moveExportOptions(run) {
  const { requests, buffer_pod, ...options } = run.given.exports ?? {};
  const [key, format] = [formatKeyOf(run), formatOf(run)];
  put(run.given, "exports", undefined);
  if (!format) return;
  put(run.given, key, options);
  const pod = format.options.includes("pod_template") ? buffer_pod : requests;
  if (pod && format.hasPods) put(run.given, "cluster.buffer_pod", pod);
}
