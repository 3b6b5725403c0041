// Figures are written as the command line writes them.

export const whole = (number) => Math.round(Number(number)).toLocaleString("en-US");

export const amount = (number) =>
  number.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export const counted = (count, noun) => `${whole(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

/** Of a protobuf Duration, such as "30s". */
export const seconds = (text) => parseFloat(text);

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000 };

export function duration(inSeconds) {
  let ms = Math.round(inSeconds * 1000);
  if (ms > 0 && ms < 1000) return `${ms}ms`;
  if (ms <= 120_000) return `${ms / 1000}s`;
  let text = "";
  for (const [unit, size] of Object.entries(UNITS)) {
    if (ms >= size) text += `${Math.floor(ms / size)}${unit}`;
    ms %= size;
  }
  return text + (ms ? `${ms / 1000}s` : "");
}

/** Only to place a slider: the server reads and checks what was typed. */
export function roughSeconds(text) {
  const sizes = { ...UNITS, ms: 1, s: 1000, "": 1000 };
  const parts = [...text.matchAll(/([\d.]+) ?(ms|[dhms]?)/g)];
  return parts.reduce((sum, [, number, unit]) => sum + (number * sizes[unit]) / 1000, 0);
}

export const buffers = ({ active, standby }) =>
  `${whole(active)} active and ${whole(standby)} standby pods`;

export const rule = (dispatch) => (dispatch === "DISPATCH_TIERED" ? "tiered" : "first-ready");

export function context(outcome, { cluster, window, peakNodeCount }) {
  const model = cluster.nodes
    ? `on up to ${counted(peakNodeCount, "node")} with room for ${whole(cluster.nodes.podsPerNode)} each`
    : `${rule(cluster.dispatch)} dispatch`;
  return `${counted(outcome.requestCount, "request")} in a window of ${duration(seconds(window))}, ${model}`;
}

export const supply = ({ pct }) =>
  pct &&
  `PCT nodes${pct.nodes.some((node) => node.emulated) ? " (emulated)" : ""}: ${whole(pct.neededNodeCount)} needed ` +
    `at the peak, ${whole(pct.nodeCount)} present. One has cores for ${whole(pct.podsPerNode)} such pods, and there is room ` +
    `for ${whole(pct.freePodCount)} now.`;

const FLAGS_IN_WORDS = {
  "plan with max_standby 0": "set “Most standby” to 0",
  " (--requests)": "",
  " or --group-by": "",
  "--pod-duration": "the pod duration",
};

/** The server's messages start in lower case, and name flags; the fields are named after those. */
export function sentence(message) {
  const text = Object.entries(FLAGS_IN_WORDS).reduce((all, pair) => all.replace(...pair), message);
  const label = (_, pass, name) =>
    `${pass ? "set " : ""}“${name[0].toUpperCase()}${name.slice(1).replaceAll("-", " ")}”${pass ? " to" : ""}`;
  return text
    .replace(/(?<=^|[ (])(pass )?--(?!pct-node|allowed-host|window)([a-z][a-z-]+)/g, label)
    .replace(/^[a-z]/, (first) => first.toUpperCase());
}
