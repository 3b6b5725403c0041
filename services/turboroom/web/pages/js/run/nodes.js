// A cluster at one moment: its nodes as boxes with their pods, and beside them the pods that wait.

import { h, help, swatch } from "../dom.js";
import { counted, duration, shortEnum, whole } from "../format.js";

const MOST_WAITING_DRAWN = 32;
const LEAST_DIVIDED_SHARE = 1 / 40; // The lines between smaller pods would hide them.

const ROLES = {
  serving: { colour: "pod", legend: "Serving", noun: "serving pod" },
  starting: { colour: "starting", legend: "Waiting or starting", noun: "starting pod" },
  background: { colour: "serving", legend: "Other pods", noun: "other pod" },
  balloon: { colour: "active", legend: "Balloons", noun: "balloon" },
};

const roleOf = ({ role }) => ROLES[shortEnum(role, "pod_role")];
const ofSize = ({ size }) => size && ` of ${size}`;
const resourceName = (name) => (name === "cpu" ? "CPU" : name);
const sum = (numbers) => numbers.reduce((one, other) => one + other, 0);

/** The reply lists each pod's place, and then its count. */
const podsIn = (pairs, snapshots) =>
  Array.from({ length: pairs.length / 2 }, (_, index) => ({
    ...snapshots.pods[pairs[2 * index]],
    count: pairs[2 * index + 1],
  }));

const podsInWords = (pods) =>
  pods.map((each) => counted(each.count, roleOf(each).noun) + ofSize(each)).join(", ");

/** Of the largest node's width. */
const widthOf = ({ amounts }, { types }) =>
  `calc(var(--node-width) * ${amounts[0] / Math.max(...types.map((type) => type.amounts[0]))})`;

const isImaginary = ({ cluster }) => cluster.bufferKind === "BUFFER_KIND_CAPACITY_BUFFER";

export function drawCluster(reply, step) {
  const { snapshots } = reply;
  const snapshot = snapshots.steps[step];
  const { nodes, nodeCounts, otherNodeCount, otherPods } = snapshot;
  const count = (nodeCounts.length ? sum(nodeCounts) : nodes.length) + otherNodeCount;
  const boxes = nodes.map((place, index) =>
    drawNode(snapshots.nodes[place], nodeCounts[index] ?? 1, snapshots),
  );
  const rest = podsInWords(podsIn(otherPods, snapshots));
  const roles = new Set(snapshots.pods.map(roleOf));
  if (isImaginary(reply) || !reply.outcome.buffers.active) roles.delete(ROLES.balloon);
  return [
    drawWaiting(snapshots, snapshot),
    h(
      "div",
      { class: "tier", id: "node-boxes" },
      h("h3", {}, `${counted(count, "node")} at ${duration(Math.floor(snapshot.timeSeconds))}`),
      h(
        "ul",
        { class: "legend" },
        [...roles].map(({ colour, legend }) => h("li", {}, swatch(colour), legend)),
      ),
      h("div", { class: "boxes" }, boxes),
      otherNodeCount > 0 &&
        help(`And ${counted(otherNodeCount, "fuller node")}${rest && `, with ${rest}`}.`),
    ),
  ];
}

export function clusterScale(reply) {
  const { resources } = reply.snapshots;
  const names = resources.map(resourceName).join(", then ");
  return [
    resources.length > 1 ? `A node's rows are its ${names}.` : `Widths are by ${names}.`,
    "Blank room is free.",
    isImaginary(reply) && "A CapacityBuffer keeps such room, with no pods.",
    "Each step is shown at about the moment when the most requests wait.",
  ]
    .filter(Boolean)
    .join(" ");
}

function drawNode(node, alikeCount, snapshots) {
  const [type, state] = [snapshots.types[node.type], shortEnum(node.state, "node_state")];
  const pods = podsIn(node.pods, snapshots);
  const name = type.name || "Node";
  const times = alikeCount > 1 && `${whole(alikeCount)} alike`;
  const title = `${[times, name, state].filter(Boolean).join(", ")}: ${podsInWords(pods) || "no pods"}`;
  const status = state === "ready" ? !pods.length && "for the buffer" : state;
  const caption = [times, snapshots.types.length > 1 && name, status];
  const row = (room, resource) =>
    room > 0 &&
    h(
      "div",
      {},
      pods.map((each) => drawPods(each, each.amounts[resource] / room)),
    );
  return h(
    "div",
    { class: `node ${state}`, role: "img", title },
    h("div", { class: "box", style: { width: widthOf(type, snapshots) } }, type.amounts.map(row)),
    h("span", {}, caption.filter(Boolean).join(", ")),
  );
}

/** Alike pods are one block, with a line after each. */
const drawPods = (pods, share) =>
  h("i", {
    class: share >= LEAST_DIVIDED_SHARE && "divided",
    style: {
      width: `${100 * share * pods.count}%`,
      backgroundSize: `${100 / pods.count}%`,
      backgroundColor: `var(--${roleOf(pods).colour})`,
    },
  });

function drawWaiting(snapshots, { waitingPods, waitingRequestCount, explanation }) {
  const group = (pods) => {
    const role = roleOf(pods);
    const style = { width: widthOf(pods, snapshots), background: `var(--${role.colour})` };
    const blocks = Array.from({ length: Math.min(pods.count, MOST_WAITING_DRAWN) }, () =>
      h("i", { style }),
    );
    return h(
      "div",
      {},
      counted(pods.count, role === ROLES.starting ? "pod" : role.noun) + ofSize(pods),
      h("div", { class: "queue" }, blocks, pods.count > blocks.length && "…"),
    );
  };
  const count = Number(waitingRequestCount);
  const title = count === 1 ? "1 request waits" : `${count ? whole(count) : "No"} requests wait`;
  return h(
    "div",
    { class: count ? "tier late" : "tier", id: "waiting" },
    h("h3", {}, `${title} for room`),
    podsIn(waitingPods, snapshots).map(group),
    explanation && h("p", {}, explanation),
  );
}
