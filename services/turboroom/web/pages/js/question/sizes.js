// Sizes and node types, written as the command line's flags write them. The server checks the amounts.

import { badField } from "../api.js";

const A_SIZE = "Write a size such as cpu=2,memory=4Gi.";
const A_NODE_TYPE = "Write one type a line, such as m8:cpu=8,memory=32Gi,price=0.384.";
const ALLOCATABLE = "allocatable.";
const USUAL_MOST_PODS = "110";

function readList(text, path, advice) {
  const pairs = text
    .split(",")
    .filter((part) => part.trim())
    .map((part) => part.split("=").map((each) => each.trim()));
  if (!pairs.length || pairs.some((pair) => pair.length !== 2 || pair.includes("")))
    throw badField(path, advice);
  const list = Object.fromEntries(pairs);
  if (Object.keys(list).length < pairs.length) throw badField(path, "Name each resource once.");
  return list;
}

const writeList = (list) =>
  Object.entries(list)
    .filter(([, amount]) => amount)
    .sort(([one], [other]) => one.localeCompare(other))
    .map((pair) => pair.join("="))
    .join(",");

function readNodeType(line, path) {
  const [, name, list] = line.match(/^\s*([^:=]*[^:=\s])\s*:(.*)$/) ?? [];
  if (!name) throw badField(path, A_NODE_TYPE);
  const { price, ...amounts } = readList(list, path, A_NODE_TYPE);
  const type = { name, price, room: {}, allocatable: {} };
  for (const [key, amount] of Object.entries(amounts)) {
    const [, paidFor] = key.split(ALLOCATABLE);
    type[paidFor ? "allocatable" : "room"][paidFor ?? key] = amount;
  }
  return type;
}

function writeNodeType({ name, room, price, allocatable = {} }) {
  const pods = room.pods !== USUAL_MOST_PODS && room.pods;
  const paidFor = Object.entries(allocatable)
    .filter(([key, amount]) => amount !== room[key])
    .map(([key, amount]) => [ALLOCATABLE + key, amount]);
  const lists = [{ ...room, pods, price }, Object.fromEntries(paidFor)].map(writeList);
  return `${name}:${lists.filter(Boolean).join()}`;
}

const linesOf = (text) => text.split("\n").filter((line) => line.trim());

// A form turns what was typed into a request's value, and a reply's value into what one would type.

export const SIZE = { read: (text, path) => readList(text, path, A_SIZE), write: writeList };

export const ONE_KIND = { read: (text, path) => [{ requests: SIZE.read(text, path) }] };

export const KINDS = {
  read: (text, path) => linesOf(text).flatMap((line) => ONE_KIND.read(line, path)),
};

export const NODE_TYPES = {
  read: (text, path) => linesOf(text).map((line) => readNodeType(line, path)),
  write: (types) => types.map(writeNodeType).join("\n"),
};

export const PRICES = {
  read: (text, path) => readList(text, path, "Write a list such as cpu=0.03,memory=0.004."),
  write: writeList,
};

export const NAMES = {
  read: (text) => text.split(/[\s,]+/).filter(Boolean),
  write: (names) => names.join(),
};

const ownSizes = (parts) => [...new Set(parts.map(({ size }) => size).filter(Boolean))];

/** The control of a pattern that names this kind. The first kind is for the pods of all others. */
export function controlOfKind(parts, kind) {
  const index = kind ? parts.findIndex(({ size }) => size === ownSizes(parts)[kind - 1]) : -1;
  return index < 0 ? "traffic.kinds" : `traffic.patterns.parts[${index}].size`;
}

/** Turns the `size` of each pattern into one of the traffic's kinds. */
export function withKinds(traffic, hasSizes) {
  const parts = traffic.patterns?.parts;
  if (!parts) return traffic;
  const sizes = hasSizes ? ownSizes(parts) : [];
  const own = sizes.flatMap((size, index) => ONE_KIND.read(size, controlOfKind(parts, index + 1)));
  const named = parts.map(({ size, ...part }) => ({
    ...part,
    kind: sizes.indexOf(size) + 1 || undefined,
  }));
  return {
    ...traffic,
    patterns: { ...traffic.patterns, parts: named },
    kinds: own.length ? [...(traffic.kinds ?? [{}]), ...own] : traffic.kinds,
  };
}
