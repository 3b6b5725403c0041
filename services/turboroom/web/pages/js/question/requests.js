// From a run's values to the gateway's requests.

import { badField, Prompt } from "../api.js";
import { isGroup, put, textOf } from "../state/values.js";
import {
  applies,
  hasNodes,
  hasStandby,
  PERCENTILES,
  SETTINGS,
  searchesPolicy,
  usesPolicy,
  valuesIn,
} from "./settings.js";
import { SIZE, withKinds } from "./sizes.js";
import { formatKeyOf, formatOf, systemOf } from "./systems.js";

export const MODEL_GROUPS = [
  "traffic",
  "cluster",
  "sizes",
  "bufferPod",
  "standby",
  "rules",
  "scaleTarget",
];
const SEARCH_GROUPS = ["today", "policy", "tuning", "bounds", "checks", "dedicated"];

function fieldsOf(run, groups, request = {}) {
  for (const { path, text } of valuesIn(run, groups)) {
    // The server would read 0 as no value.
    if (SETTINGS[path].isAboveZero && Number(text) === 0)
      throw badField(path, `${path} is 0; it must be more`);
    put(request, path, SETTINGS[path].form?.read(text, path) ?? text);
  }
  return request;
}

/** The server would read a blank as 0. */
function refuseBlankRates(parts = []) {
  for (const [index, part] of parts.entries()) {
    for (const [shape, fields] of Object.entries(part).filter(([, each]) => isGroup(each))) {
      const blank = Object.keys(fields).find((key) => /rate|count/.test(key) && !fields[key]);
      if (blank)
        throw badField(`traffic.patterns.parts[${index}].${shape}.${blank}`, "Give a number.");
    }
  }
}

/** It lacks a file's traffic, which is long: `withTraffic` adds that. */
function requestOf(run, groups, hasPolicy) {
  const { pod_sizes, ...request } = fieldsOf(
    run,
    [...MODEL_GROUPS, ...groups],
    structuredClone({
      traffic: { patterns: run.input.values?.traffic?.patterns },
      cluster: systemOf(run).cluster ?? {},
      export_format: formatKeyOf(run),
    }),
  );
  refuseBlankRates(request.traffic.patterns?.parts);
  request.traffic = withKinds(request.traffic, hasNodes(run));
  if (request.traffic.kinds) request.cluster.nodes ??= {}; // A pool would ignore the sizes.
  // Without a rule, a history or an export would select the cluster model.
  if (applies(run, "cluster.dispatch")) {
    const { cluster, scale_target } = request;
    const hasRange = cluster.resume_latency_max || cluster.scale_up_latency_max;
    cluster.dispatch ??= hasPolicy || hasRange || scale_target ? "first-ready" : "tiered";
  }
  return request;
}

export function simulateRequest(run) {
  const request = requestOf(run, ["buffers"], usesPolicy(run));
  return usesPolicy(run) ? { ...request, policy: policyOf(run), with_week: true } : request;
}

/** For the week of a policy that a search found. */
export const weekRequest = (run, policy) => ({
  ...requestOf(run, [], true),
  policy,
  with_week: true,
  max_timeline_points: 1,
});

export const percentilesOf = (run) => PERCENTILES.filter((p) => textOf(run, `limits.p${p}`));

export function targetsOf(run) {
  const targets = percentilesOf(run).map((percentile) => ({
    percentile,
    max_latency: textOf(run, `limits.p${percentile}`),
  }));
  const { other_target: other } = fieldsOf(run, ["otherTarget"]);
  const missing = other && ["percentile", "max_latency"].find((key) => !other[key]);
  if (missing)
    throw badField(
      `other_target.${missing}`,
      "Give both the percentile and its limit, or neither.",
    );
  return other ? [...targets, other] : targets;
}

export function optimizeRequest(run) {
  const targets = targetsOf(run);
  if (!targets.length) throw badField("limits.p95", "Give a limit for at least one percentile.");
  const { tuning, tune = {}, ...request } = requestOf(run, SEARCH_GROUPS, searchesPolicy(run));
  return { ...request, targets, ...(tuning && { tune }) };
}

function policyOf(run) {
  const { base, periods = [], time_zone, follow = {}, max = {} } = run.given.policy ?? {};
  const tiers = hasStandby(run) ? ["active", "standby"] : ["active"];
  const only = (group, keys) => Object.fromEntries(keys.map((key) => [key, group?.[key]]));
  const unlessBlank = (group) => (Object.values(group).some(Boolean) ? group : undefined);
  const cap = unlessBlank(only(max, tiers));
  const uncapped = cap && tiers.find((tier) => !cap[tier]);
  // The server would take a missing cap as 0.
  if (uncapped) throw badField(`policy.max.${uncapped}`, "Cap both buffers, or neither.");
  const covers = tiers.map((tier) => `${tier}_cover`);
  if (follow.lookback && !unlessBlank(only(follow, covers)))
    throw badField("policy.follow.active_cover", "Give a cover too, or the lookback does nothing.");
  const orBase = (buffers) =>
    Object.fromEntries(tiers.map((tier) => [tier, buffers?.[tier] || base?.[tier]]));
  return {
    base: only(base, tiers),
    periods: periods.map((period) => ({ ...period, buffers: orBase(period.buffers) })),
    time_zone,
    follow: unlessBlank(only(follow, ["lookback", ...covers])),
    max: cap,
  };
}

/** The options of the chosen export, as they were typed. */
export function exportOptions(run) {
  const groups = ["exports", "scaleTarget", "dedicated"];
  const { [formatKeyOf(run)]: options, ...planned } = fieldsOf(run, groups);
  // A plan for a pool has no pod of its own to give the balloons.
  const [pod] = hasNodes(run) ? [] : valuesIn(run, ["bufferPod"]);
  const hasBalloons = pod && !formatOf(run).options.includes("pod_template");
  return { ...options, ...planned, ...(hasBalloons && { requests: pod.text }) };
}

export function exportRequest(run, plan, acceptsDoubt) {
  const [key, options, { needs }] = [formatKeyOf(run), exportOptions(run), formatOf(run)];
  if (needs && !options[needs]) {
    const field = `${key}.${needs}`;
    throw new Prompt({ message: `Give ${field} to see the export.`, metadata: { field } });
  }
  if (options.requests) options.requests = SIZE.read(options.requests, "cluster.buffer_pod");
  return { plan, [key]: options, accept_doubt: acceptsDoubt };
}
