// The state as a URL's hash: "#v3." and then its JSON, deflated, in URL-safe base64.
// Links that people have sent must keep working, so a change of form needs a new version.

import { NEW_PARTS } from "./examples.js";
import { fromVersion1 } from "./link-v1.js";
import { fromVersion2 } from "./link-v2.js";
import { isGroup } from "./values.js";

const VERSION = 3;
const UPGRADES = { 1: fromVersion1, 2: fromVersion2 };
const MAX_JSON_BYTES = 1 << 20;

export class BadLink extends Error {}

export async function toHash(state, traces) {
  const json = new Blob([JSON.stringify({ ...state, traces })]);
  const deflated = await new Response(
    json.stream().pipeThrough(new CompressionStream("deflate")),
  ).arrayBuffer();
  const text = btoa(
    Array.from(new Uint8Array(deflated), (byte) => String.fromCharCode(byte)).join(""),
  );
  return `#v${VERSION}.${text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** The state, and the traces that came with it by their ids. */
export async function fromHash(hash) {
  const [, version, text] = hash.match(/^#v(\d+)\.(.*)$/) ?? [];
  if (Number(version) > VERSION)
    throw new BadLink("This link is from a newer release of Turboroom");
  try {
    const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) =>
      c.charCodeAt(0),
    );
    const saved = JSON.parse(await inflate(bytes));
    const { traces, ...state } = UPGRADES[version]?.(saved) ?? saved;
    if (holdsText(saved) && isState(state) && Object.values(traces).every(isTrace))
      return { state, traces };
  } catch {
    // Whatever went wrong, the link is damaged.
  }
  throw new BadLink("This link is damaged or cut short");
}

async function inflate(bytes) {
  let size = 0;
  const limit = new TransformStream({
    transform(chunk, out) {
      size += chunk.length;
      if (size > MAX_JSON_BYTES) throw new RangeError("too long");
      out.enqueue(chunk);
    },
  });
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return await new Response(stream.pipeThrough(limit)).text();
}

const isText = (value) => typeof value === "string";
const holdsText = (value) =>
  isText(value) || (value && typeof value === "object" && Object.values(value).every(holdsText));
const isTrace = ({ packed, workloads = [], pools = [] }) =>
  isText(packed) && [...workloads, ...pools].every(isGroup);
const isPart = (part) =>
  Object.keys(NEW_PARTS).filter((shape) => isGroup(part[shape])).length === 1;
const isPeriod = (period) => isGroup(period) && period.weekdays.every(isText);

function isInput({ kind, name, values, id, options, warnings, loans = [] }) {
  if (!loans.every(({ path }) => isText(path))) return false;
  if (kind === "example") return isText(name) && values.traffic.patterns.parts.every(isPart);
  if (kind === "file") return [name, id, ...warnings].every(isText) && isGroup(options);
  return kind === undefined;
}

const isRun = ({ given, input, assumed }) =>
  [given, input, assumed].every(isGroup) &&
  isInput(input) &&
  (given.policy?.periods ?? []).every(isPeriod);

const isState = (state) =>
  isRun(state) &&
  [state.view, state.pinned].every(isGroup) &&
  (Object.keys(state.pinned).length === 0 || isRun(state.pinned));
