// The settings of a saved scenario, as if the user had typed them.

import { Problem } from "../api.js";
import { EVERY_DAY, typedBuffers } from "../controls/policy-editor.js";
import { LEVERS, nameOfLever, PERCENTILES, SETTINGS } from "../question/settings.js";
import { at, isGroup, put } from "./values.js";

const asText = (_, value) => (typeof value === "object" ? value : String(value));

/** By their paths. The scenario lacks its traffic. What no control can hold is refused. */
export function valuesOf(scenario) {
  const rest = JSON.parse(JSON.stringify(scenario, asText));
  const take = (path) => {
    const value = at(rest, path);
    if (value !== undefined) put(rest, path, undefined);
    return value;
  };
  const [preset, autoscaler] = [take("cluster.preset"), take("cluster.autoscaler")];
  const isPool = at(rest, "cluster.dispatch") && !at(rest, "cluster.nodes");
  const values = {
    system: autoscaler ?? preset ?? (isPool ? "pods" : undefined),
    ...(rest.targets && limitsOf(rest.targets)),
    ...(rest.current && { "current.active": "0" }),
    ...(rest.buffers && { buffers: typedBuffers(take("buffers")) }),
    ...(rest.policy && { sizing: "policy", policy: policyOf(take("policy")) }),
    ...(rest.policy_search && { "policy_search.kind": "auto" }),
    ...(rest.tune && { tuning: "true" }),
    ...(rest.tune?.make && { "tune.skip": notIn(take("tune.make")).join() }),
  };
  for (const [path, { form }] of Object.entries(SETTINGS)) {
    const value = take(path);
    if (value !== undefined) values[path] = form?.write(value) ?? value;
  }
  const [left] = pathsOf(rest);
  if (left) {
    const message = `The pages have no control for this scenario's “${left}”. The command line runs it.`;
    throw new Problem({ message });
  }
  return values;
}

const notIn = (made) => LEVERS.map(nameOfLever).filter((name) => !(name in made));

/** Takes them out of the list. */
function limitsOf(targets) {
  const values = { "limits.p95": "" }; // The pages' own target does not hold for it.
  for (const target of targets.splice(0)) {
    const { percentile, max_latency } = target;
    if (PERCENTILES.includes(Number(percentile))) values[`limits.p${percentile}`] = max_latency;
    else if (values.other_target) targets.push(target);
    else values.other_target = target;
  }
  return values;
}

const policyOf = ({ base, periods = [], max, ...rest }) => ({
  ...rest,
  base: typedBuffers(base),
  periods: periods.map(({ buffers, weekdays = EVERY_DAY, ...times }) => ({
    ...times,
    weekdays,
    buffers: typedBuffers(buffers),
  })),
  max: max && typedBuffers(max),
});

const pathsOf = (tree) =>
  Object.entries(tree).flatMap(([key, value]) => {
    if (isGroup(value)) return pathsOf(value).map((path) => `${key}.${path}`);
    return value.length ? [key] : [];
  });
