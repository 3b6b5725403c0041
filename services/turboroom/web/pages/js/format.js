// Figures are written as the command line writes them.

export const whole = (number) => Math.round(Number(number)).toLocaleString("en-US");

export const amount = (number) =>
  number.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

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

/** Only to place a slider or to mark a figure: the server reads and checks what was typed. */
export function roughSeconds(text) {
  const sizes = { ...UNITS, ms: 1, s: 1000, "": 1000 };
  const parts = [...text.toLowerCase().matchAll(/([\d.]+) ?(ms|[dhms]?)/g)];
  return parts.reduce((sum, [, number, unit]) => sum + (number * sizes[unit]) / 1000, 0);
}

export const time = (text) => duration(seconds(text));

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function asSentence(text) {
  const startsWithKey = /^[a-z]+[A-Z]/.test(text); // Such as maxRunners.
  return (startsWithKey ? text : capitalized(text)) + (/[.?]$/.test(text) ? "" : ".");
}

/** Such as `first-ready`, of DISPATCH_FIRST_READY and its field's name. */
export const shortEnum = (value, name) =>
  value
    .slice(name.length + 1)
    .toLowerCase()
    .replaceAll("_", "-");

export const buffers = ({ active, standby }) =>
  standby
    ? `${whole(active)} active and ${whole(standby)} standby pods`
    : counted(active, "active pod");

export const isWarning = ({ severity }) => severity === "SEVERITY_WARNING";

export const isChanging = (policy) => Boolean(policy?.periods.length || policy?.follow);
