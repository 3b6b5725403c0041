// Every value lies in the layer of its source, and is never copied to another:
//
//   given         what the user typed. lifetimes.js says how long it stays.
//   input.values  what came with the example or the file. It goes when that goes.
//   assumed       the pages' own defaults, which a link keeps as they were.
//
// The first layer that has a value wins. The server measures or assumes what none has.
// A "run" is anything with these three: the state, its pinned run, or the question of a result.

const keysOf = (path) => path.split(/[.[\]]+/).filter(Boolean);

export const isGroup = (value) => value?.constructor === Object;

export const at = (tree, path) => keysOf(path).reduce((value, key) => value?.[key], tree);

export function put(tree, path, value) {
  const keys = keysOf(path);
  const last = keys.pop();
  let group = tree;
  for (const key of keys) {
    if (typeof group[key] !== "object") group[key] = {};
    group = group[key];
  }
  if (value === undefined) delete group[last];
  else group[last] = value;
}

/** The source is "given", "example", "file" or "assumed", or null if there is no value. */
export function lookUp({ given, input, assumed }, path) {
  const layers = [
    ["given", given],
    [input.kind, input.values],
    ["assumed", assumed],
  ];
  for (const [source, layer] of layers) {
    const value = at(layer, path);
    if (typeof value === "string") return { text: value, source };
  }
  return { text: "", source: null };
}

export const textOf = (run, path) => lookUp(run, path).text;

/** A blank is kept only where it hides the value of a lower layer. */
export function give(run, path, text) {
  const hidesNothing = text === "" && !textOf({ ...run, given: {} }, path);
  put(run.given, path, hidesNothing ? undefined : text);
  if (run.input.kind === "example") put(run.input, `own.${path}`, "");
}

export const copyOfRun = ({ given, input, assumed }) => structuredClone({ given, input, assumed });
