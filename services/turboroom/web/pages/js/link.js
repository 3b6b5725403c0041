// The state as a URL's hash: "#v1." and then its JSON, deflated, in URL-safe base64.
// Links that people have sent must keep working, so a change of form needs a new version.

import { NEW_PARTS, defaults } from "./presets.js";

const VERSION = 1;
const MAX_JSON_BYTES = 1 << 20;

export class BadLink extends Error {}

export async function toHash(state, traces) {
  const json = new Blob([JSON.stringify({ ...state, draft: undefined, traces })]);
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
    const { traces, ...state } = JSON.parse(await inflate(bytes));
    if (isWhole(state) && Object.values(traces).every(isText)) {
      return { state: { ...defaults(), ...state, draft: { ...state.file.options } }, traces };
    }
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
  return new Response(stream.pipeThrough(limit)).text();
}

const isText = (value) => typeof value === "string";
const isGroup = (value) => value?.constructor === Object;
const holdsText = (value) =>
  isText(value) || (value && typeof value === "object" && Object.values(value).every(holdsText));
const isPart = (part) =>
  Object.keys(NEW_PARTS).filter((shape) => isGroup(part[shape])).length === 1;

function isWhole(state) {
  const isRun = (run) =>
    [run.file, run.cluster, run.buffers].every(isGroup) && run.traffic.patterns.parts.every(isPart);
  const isPinWhole = Object.keys(state.pinned).length === 0 || isRun(state.pinned);
  return holdsText(state) && Object.values(state).every(isGroup) && isRun(state) && isPinWhole;
}
