// Links of version 1, whose values have no source. They are taken as given.

import { moveExportOptions } from "./link-v2.js";

export function fromVersion1({ traces, pinned, view = {}, ...rest }) {
  const { limits, search, exports, ...run } = rest;
  const state = runOf(run);
  Object.assign(state.given, { limits }, search, exportsOf(exports ?? {}, search ?? {}));
  moveExportOptions(state);
  return {
    ...state,
    pinned: pinned.traffic ? runOf(pinned) : {},
    view,
    traces: Object.fromEntries(Object.entries(traces).map(([id, packed]) => [id, { packed }])),
  };
}

function runOf({ traffic: { patterns, pod_duration, scale }, file, cluster, buffers }) {
  const given = { ...modelOf(cluster), buffers, traffic: { scale } };
  if (!file.id) {
    const values = { traffic: { patterns, pod_duration } };
    return { given, assumed: {}, input: { kind: "example", name: "Patterns", values } };
  }
  given.traffic.pod_duration = pod_duration;
  const input = { kind: "file", warnings: [], options: {}, ...file, requestsId: file.id };
  return { given, assumed: {}, input };
}

/** A setting of nodes makes the server choose a cluster, with one pod a node unless it says more. */
function modelOf(cluster) {
  const { nodes = {}, pct = {}, resume_latency_max, scale_up_latency_max } = cluster;
  const needsCores = Object.values(pct).some(Boolean);
  if (needsCores || Object.values(nodes).some(Boolean)) {
    const pods_per_node = nodes.pods_per_node || (needsCores ? "" : "1");
    return { cluster: { ...cluster, nodes: { ...nodes, pods_per_node } } };
  }
  const hasRange = resume_latency_max || scale_up_latency_max;
  return { system: "pods", cluster: hasRange ? { ...cluster, dispatch: "first-ready" } : cluster };
}

/** A format is now planned for, so it is carried over only if it can express the link's plan. */
function exportsOf({ format, pod_template, namespace, cpu, memory }, search) {
  const fitsPlan =
    format === "capacity_buffer" || (format === "balloon" && search.max_standby === "0");
  const requests = cpu || memory ? `cpu=${cpu || "1"},memory=${memory || "1Gi"}` : undefined;
  return {
    export_format: fitsPlan && !Number(search.holdout_share) ? format : undefined,
    exports: { pod_template, namespace, requests },
  };
}
