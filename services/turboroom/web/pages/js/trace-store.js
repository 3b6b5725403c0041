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
    opening.onupgradeneeded = () => opening.result.createObjectStore("traces");
    const database = await done(opening);
    const transaction = database.transaction("traces", mode);
    const ended = new Promise((resolve) => (transaction.oncomplete = transaction.onabort = resolve));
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
  const packed = fromLink ?? inMemory.get(id) ?? (await withShelf("readonly", (shelf) => done(shelf.get(id))));
  if (packed) inMemory.set(id, packed);
}

/** Returns its id. Ids sort by age. */
export async function remember(packed) {
  const id = `${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 8)}`;
  inMemory.set(id, packed);
  await withShelf("readwrite", async (shelf) => {
    shelf.put(packed, id);
    for (const old of (await done(shelf.getAllKeys())).slice(0, -KEPT)) shelf.delete(old);
  });
  return id;
}
