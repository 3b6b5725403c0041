// The pages' one state, kept in the URL's hash.

import { byId, copy, say } from "../dom.js";
import { replaceInput } from "./lifetimes.js";
import { BadLink, fromHash, toHash } from "./link.js";
import { recall, traceOf } from "./traces.js";

// Longer links get cut by mail and chat programs.
const MAX_LINKED_TRACE = 12_000;
// Changes to one control that follow this closely are one step for the back button.
const GESTURE_MS = 1200;
// Browsers refuse to rewrite the address much more often.
const SAVE_MS = 350;

const newState = (input) => ({
  // The three sources of values, as values.js describes them.
  given: {},
  input: structuredClone(input),
  assumed: { limits: { p95: "30s" } },
  pinned: {}, // Those three of a run to compare with.
  view: {},
});

export let state = newState({});

let firstInput = {};
let onLoad = () => {};
const listeners = [];
let gesture = { name: null, at: 0 };
let timer = null;
let isNewStep = false;
let turn = 0; // A load that waited is dropped if another has begun meanwhile.
let ownHash = ""; // The address that the state belongs to. The back button leaves it at once.
let saving = Promise.resolve();

/** Changes to the view add no step to the history. */
export function change(name, edit) {
  edit(state);
  if (name !== "view") {
    isNewStep ||= name !== gesture.name || performance.now() - gesture.at > GESTURE_MS;
    gesture = { name, at: performance.now() };
    state.view.note = undefined; // It was about the values as they were.
  }
  if (isNewStep) save();
  else timer ??= setTimeout(save, SAVE_MS);
  notify();
}

export const onChange = (listener) => listeners.push(listener);

export const setView = (values) => change("view", () => Object.assign(state.view, values));

export const setInput = (input, isSame = false) =>
  change("input", () => {
    replaceInput(state, input, isSame);
    state.view = {};
  });

export function fitsInLink(id) {
  const { packed, ...parts } = traceOf(id) ?? {};
  return packed?.length <= MAX_LINKED_TRACE && JSON.stringify(parts).length <= MAX_LINKED_TRACE;
}

/** `input` is for an address that has no state. `adapt` may change each state that is loaded. */
export async function start({ input = {}, adapt = onLoad } = {}) {
  [firstInput, onLoad] = [input, adapt];
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", async (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      await open(link.pathname);
    });
  }
  byId("copy-link").addEventListener("click", copyLink);
  addEventListener("hashchange", load);
  await load();
}

/** Goes to another page, with some of the state replaced. */
export async function open(page, changes = {}) {
  await save();
  location.assign(page + (await hashOf({ ...state, ...changes })));
}

const traceIds = (of) => [of.input.id, of.pinned.input?.id].filter(Boolean);

function hashOf(of) {
  const small = traceIds(of).filter(fitsInLink);
  return toHash(of, Object.fromEntries(small.map((id) => [id, traceOf(id)])));
}

/** Also for changes that no link holds, such as a file that is being read. */
export function notify() {
  for (const listener of listeners) listener();
}

function save() {
  clearTimeout(timer);
  timer = null;
  const [method, saved] = [isNewStep ? "pushState" : "replaceState", state];
  isNewStep = false;
  const encoding = hashOf(state);
  saving = saving.then(async () => {
    const hash = await encoding;
    if (saved !== state || location.hash !== ownHash || hash === ownHash) return;
    history[method](null, "", hash);
    ownHash = hash;
    pointLinksAt(hash);
    if (method === "pushState") say(byId("notice"), "");
  });
  return saving;
}

function pointLinksAt(hash) {
  for (const link of document.querySelectorAll("nav a")) link.hash = hash;
}

async function load() {
  const myTurn = ++turn;
  clearTimeout(timer);
  [timer, isNewStep, gesture] = [null, false, { name: null, at: 0 }];
  let [loaded, notice] = [{ state: newState(firstInput), traces: {} }, ""];
  try {
    if (location.hash) loaded = await fromHash(location.hash);
  } catch (error) {
    if (!(error instanceof BadLink)) throw error;
    notice = `${error.message}, so the page starts afresh.`;
  }
  await Promise.all(traceIds(loaded.state).map((id) => recall(id, loaded.traces[id])));
  if (myTurn !== turn) return;
  onLoad(loaded.state);
  [state, ownHash] = [loaded.state, location.hash];
  say(byId("notice"), notice);
  pointLinksAt(notice ? "" : location.hash);
  notify();
}

async function copyLink() {
  await save();
  await copy(location.href, byId("copy-link"));
  if (!traceIds(state).every(fitsInLink)) {
    say(byId("notice"), "The trace is too long for a link. Send its file along.");
  }
}
