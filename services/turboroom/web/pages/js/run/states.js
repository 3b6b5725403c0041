// The states that a run's pods were in, and the tiers that they make up in a pool.

import { seconds } from "../format.js";

const STATES = [
  { key: "active", name: "Active", meaning: "running and idle", tier: "active" },
  { key: "free", name: "Free", meaning: "room beyond the active buffer" },
  { key: "warm", name: "Warm", meaning: "standby, not yet suspended", tier: "standby" },
  { key: "suspended", name: "Suspended", meaning: "standby, asleep", tier: "standby" },
  {
    key: "resuming",
    name: "Resuming",
    meaning: "waking, to refill the active buffer",
    tier: "active",
  },
  { key: "scalingUp", name: "Scaling up", meaning: "being made", tier: "cold" },
  { key: "starting", name: "Starting", meaning: "a request is waiting for it", tier: "requests" },
  { key: "serving", name: "Serving", meaning: "doing the work", tier: "requests" },
];

const TIERS = {
  active: "Active buffer",
  standby: "Standby buffer",
  cold: "Cold",
  requests: "Requests",
};

const ALWAYS_SHOWN = ["active", "scalingUp", "starting", "serving"];

export function statesOf({ outcome, costByState }) {
  const hasStandby = outcome.buffers.standby > 0;
  const isShown = ({ key, tier }) =>
    ALWAYS_SHOWN.includes(key) ||
    costByState[`${key}Pods`] > 0 ||
    (hasStandby && tier === "standby");
  return STATES.filter(isShown);
}

/** A buffer under a policy has no one `size`. */
export const tiersOf = (reply) =>
  Object.entries(TIERS)
    .map(([key, title]) => ({
      title,
      states: statesOf(reply).filter(({ tier }) => tier === key),
      size: reply.policyDescription.length ? undefined : reply.outcome.buffers[key],
    }))
    .filter(({ states }) => states.length);

/** The step of the timeline that holds this time, or the nearest. */
export function placeOf({ timeline: { points, step } }, at) {
  // Half a millisecond, so that a step's own start is never rounded into the step before.
  const place = Math.floor((at + 0.0005 - points[0].startSeconds) / seconds(step));
  return Math.min(Math.max(place, 0), points.length - 1);
}

/** The requests that wait in a step: in a cluster for room, and in a pool for their pod. */
export const waitingAt = (reply, { startSeconds, pods }) =>
  reply.snapshots
    ? Number(reply.snapshots.steps[placeOf(reply, startSeconds)].waitingRequestCount)
    : pods.startingPods;
