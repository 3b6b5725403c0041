import * as api from "./api.js";
import { byId, h, items, say, table } from "./dom.js";
import { counted, whole } from "./format.js";
import { start } from "./state/store.js";

const REFRESH_MS = 2000;
const MODES = {
  MODE_MANAGED: "managed",
  MODE_ASSOC_ONLY: "association-only",
  MODE_DISABLED: "disabled",
};

let cards = new Map(); // By a node's JSON, so that one that has not changed keeps its card.

/** Of a list such as "0-3,8". */
const cpusOf = (list) =>
  list
    .split(",")
    .filter(Boolean)
    .flatMap((part) => {
      const [first, last = first] = part.split("-").map(Number);
      return Array.from({ length: last - first + 1 }, (_, index) => first + index);
    });

function classStyles(classes) {
  const styles = new Map([["", "class-none"]]);
  const { high = [], low = [] } = Object.groupBy(classes, (each) =>
    each.highPriority ? "high" : "low",
  );
  for (const [index, { name }] of high.entries()) styles.set(name, `class-hp-${index % 2}`);
  for (const [index, { name }] of low.entries()) styles.set(name, `class-${index % 3}`);
  return styles;
}

function punitCard(punit, status, styles) {
  const own = new Set(cpusOf(punit.cpus));
  const groups = status.coreGroups.filter(
    (each) => each.packageId === punit.packageId && each.punitId === punit.punitId,
  );
  const classOf = (core) =>
    core.className || (status.classes.find((each) => each.closId === core.closId)?.name ?? "");
  const cores = status.cores.filter((core) => own.has(cpusOf(core.cpus)[0]));
  const square = (core) => {
    const title = `CPUs ${core.cpus}: ${classOf(core) || `CLOS ${core.closId}`}${core.leaseId && `, leased to ${core.leaseId}`}`;
    return h(
      "span",
      { class: `core ${styles.get(classOf(core))}${core.leaseId && " leased"}`, title },
      cpusOf(core.cpus)[0],
    );
  };
  const speed = ({ cpus, closId, frequencyMhz }) => {
    const name = classOf(cores.find((core) => core.closId === closId) ?? { closId });
    const text = `${name || `CLOS ${closId}`}: ${counted(cpusOf(cpus).length, "CPU")}${frequencyMhz ? ` at ${whole(frequencyMhz)} MHz` : ""}`;
    return h("li", {}, h("span", { class: `swatch ${styles.get(name)}` }), text);
  };
  const used = cpusOf(punit.hpCpusInUse).length;
  const capacity = punit.hpEligible
    ? `HP CPUs: ${used} used, ${punit.acquirableHpCpus} free of ${punit.guaranteedHpCpus}`
    : "No HP capacity";
  const width = `${Math.min(100, (100 * used) / punit.guaranteedHpCpus) || 0}%`;
  return h(
    "div",
    { class: "punit" },
    h(
      "div",
      { class: "heading" },
      h("strong", {}, `Punit ${punit.punitId}`),
      h("span", {}, capacity),
    ),
    h("div", { class: "capacity" }, h("span", { style: { width } })),
    h("div", { class: "cores" }, cores.map(square)),
    h("ul", { class: "legend" }, groups.map(speed)),
  );
}

function nodeCard({ address, name, status, problem }) {
  if (!status) {
    return h(
      "section",
      { class: "card" },
      h("h2", {}, name || address),
      name && h("p", { class: "help" }, address),
      h("p", { class: "problem" }, `This node did not answer: ${problem}.`),
    );
  }
  const styles = classStyles(status.classes);
  const packageCard = (id) =>
    h(
      "div",
      { class: "package" },
      h("h3", {}, `Package ${id}`),
      status.punits
        .filter((each) => each.packageId === id)
        .map((punit) => punitCard(punit, status, styles)),
    );
  const leases = status.leases.map((each) => [
    each.id,
    each.className,
    each.cpus,
    each.holder || (each.pid ? `process ${each.pid}` : ""),
  ]);
  const repairs = Number(status.driftRepairCount)
    ? `, drift repaired ${counted(status.driftRepairCount, "time")}`
    : "";
  return h(
    "section",
    { class: "card" },
    h(
      "h2",
      {},
      status.nodeName || address,
      status.emulated && h("span", { class: "badge" }, "Emulated"),
    ),
    h("p", { class: "help" }, `${address}, ${MODES[status.mode]} mode${repairs}`),
    h("ul", { class: "warnings" }, items(status.warnings)),
    h(
      "div",
      { class: "packages" },
      [...new Set(status.punits.map((each) => each.packageId))].map(packageCard),
    ),
    status.cores.length > 0 &&
      h(
        "p",
        { class: "help" },
        "A square is one core, with the number of its first CPU. A frame means that it is leased.",
      ),
    h("h3", {}, "Leases"),
    leases.length
      ? h("div", { class: "scroll" }, table(["Id", "Class", "CPUs", "Holder"], leases))
      : h("p", { class: "help" }, "None."),
  );
}

function show(nodes) {
  const keys = nodes.map((node) => JSON.stringify(node));
  if (cards.size && String(keys) === String([...cards.keys()])) return;
  cards = new Map(keys.map((key, index) => [key, cards.get(key) ?? nodeCard(nodes[index])]));
  const none = h(
    "p",
    { class: "card" },
    "This server knows no PCT node. Start it with --pct-node ADDR, or try turboroom up.",
  );
  byId("nodes").replaceChildren(...(nodes.length ? cards.values() : [none]));
}

async function refresh() {
  try {
    if (!document.hidden || !cards.size) show(await api.nodes());
    say(byId("problem"), "");
  } catch (error) {
    say(byId("problem"), error.message);
  }
  byId("nodes").classList.toggle("stale", !byId("problem").hidden);
  setTimeout(refresh, REFRESH_MS);
}

await start();
refresh();
