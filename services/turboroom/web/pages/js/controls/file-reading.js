// From a dropped file to the state's input. A file's options are its own: another file never
// inherits them, unless the user says so.

import * as api from "../api.js";
import { asSentence, isWarning } from "../format.js";
import { SIZE } from "../question/sizes.js";
import { poolsOf } from "../question/traffic.js";
import { noticeInWords } from "../question/words.js";
import { giveWithInput, replaceInput } from "../state/lifetimes.js";
import { valuesOf } from "../state/scenario.js";
import { change, notify, onChange, setInput, state } from "../state/store.js";
import { checksum, isFileMissing, remember } from "../state/traces.js";

const LISTS = ["where", "value_column", "name_column"];
const OTHER_HISTORY =
  "This file has the same requests as the one that was used before, but says other things about the cluster, so the result may differ.";

/** A file that is not the input yet: {file, options, controller}, and a `problem` or `isWrongFile`. */
export let pending = null;

let lastRead = { ids: new Set() }; // The last file that was read, and the inputs that were made of it.
let inputAtDrop = null;

// Choosing an example or going back ends the question about a file.
onChange(() => pending && state.input !== inputAtDrop && giveUp());

export const heldFile = () => (lastRead.ids.has(state.input.id) ? lastRead.file : undefined);

export function giveUp() {
  pending?.controller.abort();
  pending = null;
  notify();
}

export function takeFiles(files) {
  const [dropped] = files;
  if (!dropped) return;
  attempt({ name: dropped.name }, {}, async (file, signal) => {
    if (files.length > 1) throw refusal("Drop one file at a time. Join the parts of a log first.");
    file.content = await contentOf(dropped);
    if (await recognize(file, signal)) return;
    if (isFileMissing(state)) pending.isWrongFile = true;
    else adopt(file, await readFile(file, {}, signal));
  });
}

export const readWith = (file, options) =>
  attempt(file, options, async (_, signal) => adopt(file, await readFile(file, options, signal)));

async function attempt(file, options, job) {
  pending?.controller.abort();
  const controller = new AbortController();
  [pending, inputAtDrop] = [{ file, options, controller }, state.input];
  notify();
  try {
    await job(file, controller.signal);
  } catch (error) {
    if (controller.signal.aborted) return;
    if (!(error instanceof api.Problem)) throw error;
    pending.problem = error;
  }
  notify();
}

const refusal = (message) => new api.Problem({ message });

/** A copy, so that later readings are of the same file even if it changes on the disk. */
async function contentOf(file) {
  if (file.size > api.MAX_UPLOAD_BYTES)
    throw refusal("An upload takes up to 256 MiB. The command line reads more.");
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw refusal("The browser cannot open it. It may be a folder, or it has just changed.");
  }
}

/** Restores the run and the pin if they were made of this file: it gives the same requests. */
async function recognize(file, signal) {
  const hasOptions = Object.keys(state.input.options ?? {}).length > 0;
  const runs = [state, state.pinned].filter(
    (run) => isFileMissing(run) || (run === state && hasOptions),
  );
  const restored = new Map();
  for (const run of runs) {
    const { input } = await readFile(file, run.input.options, signal).catch((error) => {
      if (signal.aborted || error.isRetryable) throw error;
      return {};
    });
    if (input?.requestsId !== run.input.requestsId) continue;
    // A link of version 1 knows its file by the requests alone.
    const differs = input.id !== run.input.id && run.input.id !== run.input.requestsId;
    if (differs) input.warnings.unshift(OTHER_HISTORY);
    restored.set(run, input);
  }
  if (!restored.size) return false;
  pending = null;
  change("view", () => {
    for (const [run, input] of restored) replaceInput(run, keep(file, input, run), true);
  });
  return true;
}

/** The node pool stays chosen if the file still has it. */
function keep(file, input, { input: { pool } }) {
  if (lastRead.file !== file) lastRead = { file, ids: new Set() };
  lastRead.ids.add(input.id);
  return poolsOf({ input }).some(({ name }) => name === pool) ? { ...input, pool } : input;
}

function adopt(file, { input, scenario }) {
  const isDroppedAgain = ["id", "about"].every((key) => input[key] === state.input[key]);
  const isSame = heldFile() === file || isDroppedAgain;
  const values = scenario && valuesOf(scenario);
  pending = null;
  const kept = keep(file, input, isSame ? state : { input: {} });
  if (!values) return setInput(kept, isSame);
  // A scenario is the whole question, so nothing that was typed stays beside it.
  change("input", () => {
    Object.assign(state, { given: {}, input: kept, view: {} });
    giveWithInput(state, values);
  });
}

async function readFile({ name, content }, options, signal) {
  const { scale, ...given } = options;
  for (const key of LISTS)
    given[key] = options[key]
      ?.split(";")
      .map((each) => each.trim())
      .filter(Boolean);
  const reply = await api.readTraffic(content, given, scale, signal);
  const { packedTraffic: packed, workloads, pools, scenario } = reply;
  const id = await remember({ packed, workloads, pools });
  signal.throwIfAborted();
  const input = {
    kind: "file",
    name,
    options: Object.fromEntries(Object.entries(options).filter(([, text]) => text)),
    id,
    // It stays the same when a later release reads more from the file.
    requestsId: checksum(reply.packedRequests ?? reply.packedTraffic),
    hasHistory: reply.packedRequests && "true",
    dates: reply.summary.startTime ?? "none",
    sizes: reply.summary.hasKinds || reply.workloads.length ? "its own" : "none",
    foundSizes: reply.summary.sizes.map(SIZE.write).join("\n"),
    about: asSentence(reply.summary.brief),
    warnings: reply.summary.notices.filter(isWarning).map((each) => noticeInWords(each, state)),
    values: { policy_search: { time_zone: options.time_zone || undefined } },
  };
  return { input, scenario };
}
