// The traffic of dropped files, never the files themselves. The browser keeps the last few, so that
// one too long for a link outlasts a reload and a change of page.

const KEPT = 4;
const inMemory = new Map();

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function withStore(mode, job) {
  try {
    const opening = indexedDB.open("turboroom", 1);
    opening.onupgradeneeded = () =>
      opening.result.createObjectStore("traces").createIndex("at", "at");
    const database = await done(opening);
    const transaction = database.transaction("traces", mode);
    const ended = new Promise((resolve) => {
      transaction.oncomplete = resolve;
      transaction.onabort = resolve;
    });
    const result = await job(transaction.objectStore("traces"));
    await ended;
    database.close();
    return result;
  } catch {
    return undefined; // Without storage, a trace lasts as long as the page.
  }
}

/** {packed, workloads, pools}, as the server gave them. */
export const traceOf = (id) => inMemory.get(id);

/** Whether a run needs a file that this browser does not have. */
export const isFileMissing = ({ input }) => input?.kind === "file" && !traceOf(input.id);

export async function recall(id, fromLink) {
  const stored = () => withStore("readonly", (store) => done(store.get(id)));
  const trace = fromLink ?? inMemory.get(id) ?? (await stored());
  const { packed, workloads = [], pools } = trace ?? {};
  if (trace) inMemory.set(id, { packed, workloads, pools });
}

/** Returns its id. */
export async function remember(trace) {
  const id = checksum(JSON.stringify(trace));
  inMemory.set(id, trace);
  await withStore("readwrite", async (store) => {
    store.put({ ...trace, at: Date.now() }, id);
    for (const old of (await done(store.index("at").getAllKeys())).slice(0, -KEPT))
      store.delete(old);
  });
  return id;
}

/** The length, and FNV-1a. Pages on plain HTTP have no crypto.subtle. */
export function checksum(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return `${text.length.toString(36)}-${(hash >>> 0).toString(36)}`;
}
