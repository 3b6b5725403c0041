// The gateway. A reply is one line of JSON, or several; an error is the last.

export class Problem extends Error {
  constructor({ message, metadata = {} }) {
    super(message);
    this.path = metadata.option ? `draft.${metadata.option}` : metadata.field;
  }
}

export const NO_ANSWER = "The server does not answer. Is it still running?";

async function* lines(route, settings) {
  try {
    const response = await fetch(`api/v1/${route}`, settings);
    if (!response.headers.get("content-type")?.includes("json")) {
      const text = response.headers.get("content-type")?.includes("plain")
        ? await response.text()
        : "";
      throw new Problem({
        message: text.slice(0, 300) || `${NO_ANSWER} (HTTP ${response.status})`,
      });
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let pending = "";
    for (let chunk; !(chunk = await reader.read()).done;) {
      const parts = chunk.value.split("\n");
      parts[0] = pending + parts[0];
      pending = parts.pop();
      for (const line of parts.map((part) => JSON.parse(part))) {
        if (line.error) throw new Problem(line.error);
        yield line;
      }
    }
  } catch (error) {
    throw error instanceof Problem || settings.signal?.aborted
      ? error
      : new Problem({ message: NO_ANSWER });
  }
}

async function last(route, settings, onLine) {
  let found;
  for await (found of lines(route, settings)) onLine?.(found);
  if (!found || found.progress) throw new Problem({ message: NO_ANSWER });
  return found;
}

// An empty field means the default.
const post = (request, signal) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(request, (_, value) => (value === "" ? undefined : value)),
  signal,
});

export const simulate = (request, signal) => last("simulate", post(request, signal));

export const exported = (request, signal) => last("export", post(request, signal));

export const nodes = async () => (await last("nodes", { signal: timeout(15_000) })).nodes;

export async function optimize(request, signal, onProgress) {
  const onLine = ({ progress }) => progress && onProgress(progress.fraction);
  return (await last("optimize", post(request, signal), onLine)).plan;
}

export const MAX_UPLOAD_BYTES = 256 << 20;

export function readTraffic(file, options, signal) {
  const query = new URLSearchParams({ options: post(options).body });
  return last(`traffic?${query}`, { method: "POST", body: file, signal });
}

function timeout(ms) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(new Problem({ message: NO_ANSWER })), ms);
  return controller.signal;
}
