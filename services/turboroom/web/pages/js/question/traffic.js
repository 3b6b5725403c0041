// Which of a file's traffic a run is for: all of it, its workloads, its node pools, or one pool.

import { traceOf } from "../state/traces.js";
import { textOf } from "../state/values.js";
import { KINDS } from "./sizes.js";
import { systemOf } from "./systems.js";

export const poolsOf = ({ input }) => traceOf(input.id)?.pools ?? [];

/** A pool of single pods has no nodes, so there the node pools are not told apart. */
export const isOfAllPools = (run) =>
  poolsOf(run).length > 0 && !run.input.pool && Boolean(systemOf(run).hasNodes);

export const isFleet = (run) => traceOf(run.input.id)?.workloads.length > 0 || isOfAllPools(run);

export const maySetSizes = (run) =>
  Boolean(run.input.foundSizes && systemOf(run).hasNodes) && !isFleet(run);

const givenSizes = (run) => (maySetSizes(run) ? textOf(run, "pod_sizes") : "");

/** It stands for the traffic, which is long, in the key of a result. */
export const trafficKey = (run) => [run.input.id, run.input.pool, givenSizes(run)];

export function withTraffic(request, run) {
  const { id, pool, foundSizes } = run.input;
  const chosen = poolsOf(run).find(({ name }) => name === pool);
  const [found, given] = [foundSizes, givenSizes(run)];
  return {
    ...request,
    packedTraffic: chosen?.packedTraffic ?? traceOf(id)?.packed,
    resized: given
      ? { found: KINDS.read(found), given: KINDS.read(given, "pod_sizes") }
      : undefined,
  };
}

export function fleetRequest(settings, run) {
  const { packed, workloads, pools } = traceOf(run.input.id);
  return workloads.length
    ? { settings, workloads, packedTraffic: packed }
    : { settings, workloads: pools, are_pools: true };
}
