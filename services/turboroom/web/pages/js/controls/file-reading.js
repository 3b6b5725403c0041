// From a dropped file to the state's input. A file's options are its own: another file never
// inherits them, unless the user says so.

import * as api from "../api.js";
import { counted, isWarning, time, whole } from "../format.js";
import { noticeInWords } from "../question/words.js";
import { change, notify, onChange, setInput, state } from "../state/store.js";
import { checksum, isFileMissing, remember } from "../state/traces.js";

const LISTS = ["where", "value_column", "name_column"];
const OTHER_HISTORY =
  "This file has the same requests as the one that was used before, but says other things about the cluster, so the result may differ.";
const LEFT_OUT = {
  bad: "that cannot be read",
  filtered: "that do not match “Where”",
  outOfRange: "outside “Since” and “Until”",
  alreadyRunning: "already running",
  blankValue: "with no value",
  repeated: "seen before",
  refused: "refused creates",
  daemonSet: "DaemonSet pods",
  staticPod: "static pods",
  kubeSystem: "kube-system pods",
  placeholder: "balloon pods",
  otherEntry: "other entries",
};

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
    const input = await readFile(file, run.input.options, signal).catch((error) => {
      if (signal.aborted || error.isRetryable) throw error;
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
    for (const [run, input] of restored) run.input = keep(file, input);
  });
  return true;
}

function keep(file, input) {
  if (lastRead.file !== file) lastRead = { file, ids: new Set() };
  lastRead.ids.add(input.id);
  return input;
}

function adopt(file, input) {
  pending = null;
  const isReadAgain = heldFile() === file;
  setInput(keep(file, input), isReadAgain);
}

async function readFile({ name, content }, options, signal) {
  const { scale, ...given } = options;
  for (const key of LISTS)
    given[key] = options[key]
      ?.split(";")
      .map((each) => each.trim())
      .filter(Boolean);
  const reply = await api.readTraffic(content, given, scale, signal);
  const id = await remember({ packed: reply.packedTraffic, workloads: reply.workloads });
  signal.throwIfAborted();
  return {
    kind: "file",
    name,
    options: Object.fromEntries(Object.entries(options).filter(([, text]) => text)),
    id,
    // It stays the same when a later release reads more from the file.
    requestsId: checksum(reply.packedRequests ?? reply.packedTraffic),
    dates: reply.summary.startTime ?? "none",
    sizes: reply.summary.hasKinds || reply.workloads.length ? "its own" : "none",
    about: describe(reply),
    warnings: reply.summary.notices.filter(isWarning).map((each) => noticeInWords(each, state)),
    values: { policy_search: { time_zone: options.time_zone || undefined } },
  };
}

function describe({ summary, workloads }) {
  const leftOut = Object.entries(summary.leftOut ?? {})
    .filter(([, count]) => Number(count))
    .map(([key, count]) => `${whole(count)} ${LEFT_OUT[key] ?? key}`);
  const columns = summary.columns.map(
    ({ name, role, readAs }) => `${role} from “${name}” (${readAs})`,
  );
  return [
    `${counted(summary.requestCount, "request")} over ${time(summary.span)}, at most ${whole(summary.peakPerMinute)} a minute.`,
    workloads.length > 0 && `${counted(workloads.length, "workload")}.`,
    `Read as ${summary.format}, with the ${columns.join(", ")}.`,
    Number(summary.stillRunningCount) > 0 && `Still running: ${whole(summary.stillRunningCount)}.`,
    leftOut.length > 0 && `Left out: ${leftOut.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
