// The gateway. A reply is one line of JSON, or several; an error is the last.

export class Problem extends Error {
  constructor({ message, reason, metadata = {} }) {
    super(message);
    this.reason = reason;
    this.path = metadata.option ? `options.${metadata.option}` : metadata.field;
  }

  /** Whether the same request may succeed later. */
  get isRetryable() {
    return ["NO_ANSWER", "UNAVAILABLE", "STOPPING", "TOO_MANY_JOBS"].includes(this.reason);
  }
}

/** It asks for something that is still missing, and is not shown as a fault. */
export class Prompt extends Problem {}

export const badField = (field, message) => new Problem({ message, metadata: { field } });

export const RETRY_MS = 3000;

const noAnswer = (detail = "") =>
  new Problem({
    message: `The server does not answer${detail}. Is it still running?`,
    reason: "NO_ANSWER",
  });

async function* lines(route, settings) {
  try {
    const response = await fetch(`api/v1/${route}`, settings);
    if (!response.headers.get("content-type")?.includes("json")) {
      // A refusal says why. Anything else is from a proxy that has lost the server.
      if (response.status >= 500) throw noAnswer(` (HTTP ${response.status})`);
      const isPlain = response.headers.get("content-type")?.includes("plain");
      const why = isPlain ? (await response.text()).slice(0, 300) : "";
      throw new Problem({ message: why || `The request was refused (HTTP ${response.status}).` });
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let pending = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const parts = chunk.value.split("\n");
      parts[0] = pending + parts[0];
      pending = parts.pop();
      for (const line of parts.map((part) => JSON.parse(part))) {
        if (line.error) throw new Problem(line.error);
        yield line;
      }
    }
  } catch (error) {
    throw error instanceof Problem || settings.signal?.aborted ? error : noAnswer();
  }
}

async function last(route, settings, onLine) {
  let found;
  for await (found of lines(route, settings)) onLine?.(found);
  if (!found || found.progress) throw noAnswer();
  return found;
}

// An empty field means the default. An empty item of a list, such as a table's cell, must stay.
function withoutBlanks(_, value) {
  return value === "" && !Array.isArray(this) ? undefined : value;
}

const post = (request, signal) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(request, withoutBlanks),
  signal,
});

export const simulate = (request, signal) => last("simulate", post(request, signal));

export const exported = (request, signal) => last("export", post(request, signal));

export const nodes = async () => (await last("nodes", { signal: timeout(15_000) })).nodes;

const search = (route) => async (request, signal, onProgress) => {
  const onLine = ({ progress }) => progress && onProgress(progress.fraction);
  return (await last(route, post(request, signal), onLine)).plan;
};

export const optimize = search("optimize");

export const optimizeFleet = search("optimize-fleet");

export const MAX_UPLOAD_BYTES = 256 << 20;

export function readTraffic(file, options, scale, signal) {
  const query = new URLSearchParams({ options: post(options).body, scale: scale ?? "" });
  return last(`traffic?${query}`, { method: "POST", body: file, signal });
}

function timeout(ms) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(noAnswer()), ms);
  return controller.signal;
}
