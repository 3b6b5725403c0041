// Links of version 1, whose values have no source. They are taken as given, and get the same answers.

export function fromVersion1({ traces, pinned, view = {}, ...rest }) {
  const { limits, search, exports, ...run } = rest;
  const state = runOf(run);
  Object.assign(state.given, { limits }, search, exportsOf(exports ?? {}, search ?? {}));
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

/** Any setting of the node model chose that model, with one pod a node unless it said otherwise. */
function modelOf(cluster) {
  const { nodes = {}, pct = {}, resume_latency_max, scale_up_latency_max } = cluster;
  const needsCores = Object.values(pct).some(Boolean);
  const others = [...Object.values(nodes), resume_latency_max, scale_up_latency_max];
  if (!needsCores && !others.some(Boolean)) return { system: "pods", cluster };
  const pods_per_node = nodes.pods_per_node || (needsCores ? "" : "1");
  return { system: "nodes", cluster: { ...cluster, nodes: { ...nodes, pods_per_node } } };
}

/** A format is now planned for, so it is carried over only where that leaves the plan as it was. */
function exportsOf({ format, pod_template, namespace, cpu, memory }, search) {
  const fitsPlan =
    format === "capacity_buffer" || (format === "balloon" && search.max_standby === "0");
  const requests = cpu || memory ? `cpu=${cpu || "1"},memory=${memory || "1Gi"}` : undefined;
  return {
    export_format: fitsPlan && !Number(search.holdout_share) ? format : undefined,
    exports: { pod_template, namespace, requests },
  };
}
