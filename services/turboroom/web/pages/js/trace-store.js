// The traffic of dropped files, never the files themselves. The browser keeps the last few, so that
// one too long for a link outlasts a reload and a change of page.

const KEPT = 4;
const inMemory = new Map();

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function withShelf(mode, job) {
  try {
    const opening = indexedDB.open("turboroom", 1);
    opening.onupgradeneeded = () =>
      opening.result.createObjectStore("traces").createIndex("at", "at");
    const database = await done(opening);
    const transaction = database.transaction("traces", mode);
    const ended = new Promise(
      (resolve) => (transaction.oncomplete = transaction.onabort = resolve),
    );
    const result = await job(transaction.objectStore("traces"));
    await ended;
    database.close();
    return result;
  } catch {
    return undefined; // Without storage, a trace lasts as long as the page.
  }
}

export const packedTrace = (id) => inMemory.get(id);

export async function recall(id, fromLink) {
  const stored = async () => (await withShelf("readonly", (shelf) => done(shelf.get(id))))?.packed;
  const packed = fromLink ?? inMemory.get(id) ?? (await stored());
  if (packed) inMemory.set(id, packed);
}

/** Returns its id, which is the same wherever the same requests are read. */
export async function remember(packed, requests = packed) {
  const id = checksum(requests);
  inMemory.set(id, packed);
  await withShelf("readwrite", async (shelf) => {
    shelf.put({ packed, at: Date.now() }, id);
    for (const old of (await done(shelf.index("at").getAllKeys())).slice(0, -KEPT))
      shelf.delete(old);
  });
  return id;
}

/** The length, and FNV-1a. Pages on plain HTTP have no crypto.subtle. */
function checksum(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return `${text.length.toString(36)}-${(hash >>> 0).toString(36)}`;
}
