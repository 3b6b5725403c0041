// The plan as files to copy or save. The server writes them.

import * as api from "./api.js";
import { button, byId, copy, download, h, items } from "./dom.js";
import { field, renamed, showProblem } from "./fields.js";
import { sentence } from "./format.js";
import { onChange, set, state } from "./store.js";

const SHOWN_CHARACTERS = 20_000;

const FORMATS = {
  capacity_buffer: {
    title: "CapacityBuffer YAML",
    file: "buffers.yaml",
    help: "For GKE: apply it with kubectl, beside a PodTemplate of this name.",
    fields: ["pod_template", "namespace"],
    request: ({ plan }, { pod_template, namespace }) => ({
      plan,
      capacity_buffer: { pod_template, namespace },
    }),
  },
  balloon: {
    title: "Balloon pods",
    file: "balloon.yaml",
    help: "Pause pods for any cluster. They cannot sleep, so set “Most standby” to 0.",
    fields: ["cpu", "memory", "namespace"],
    request: ({ plan }, { cpu, memory, namespace }) => ({
      plan,
      balloon: {
        requests: cpu || memory ? { cpu: cpu || "1", memory: memory || "1Gi" } : {},
        namespace,
      },
    }),
  },
  frontier: {
    title: "Frontier CSV",
    file: "frontier.csv",
    help: "Every candidate, with its latencies and costs.",
    fields: [],
    request: ({ plan }) => ({ plan, frontier: {} }),
  },
  scenario: {
    title: "Scenario",
    file: "scenario.yaml",
    help: "Run it with: turboroom optimize scenario.yaml",
    fields: [],
    request: ({ plan, request: { packedTraffic, ...scenario } }) => ({
      packedTraffic,
      scenario: { ...scenario, buffers: plan.best.buffers },
    }),
  },
};

const FIELDS = {
  pod_template: ["Pod template", { help: "It gives the size of one pod." }],
  cpu: ["CPU", { unit: "a pod", placeholder: "1" }],
  memory: ["Memory", { unit: "a pod", placeholder: "1Gi" }],
  namespace: ["Namespace", { placeholder: "none" }],
};

/** Returns the function that takes each new plan, and the request that it answers. */
export function exportPanel() {
  const area = byId("exports");
  area.dataset.area = "";
  const chosen = () =>
    Object.hasOwn(FORMATS, state.exports.format) ? state.exports.format : "capacity_buffer";
  const tabs = Object.entries(FORMATS).map(([key, { title }]) =>
    button(title, () => set("exports.format", key), { "data-key": key }),
  );
  const fields = Object.entries(FIELDS).map(([key, settings]) => [
    key,
    field(`exports.${key}`, ...settings),
  ]);
  const [help, warnings] = [h("p", { class: "help" }), h("ul", { class: "warnings" })];
  const [banner, preview] = [
    h("p", { class: "problem", hidden: true }),
    h("pre", { id: "export", tabindex: 0 }),
  ];
  let [result, content, controller, askedFor] = [null, "", null, null];
  const actions = [
    button("Copy", (event) => copy(content, event.target)),
    button("Save", () => download(content, FORMATS[chosen()].file)),
  ];
  area.append(
    h(
      "div",
      { class: "heading" },
      h("div", { class: "actions" }, tabs),
      h("div", { class: "actions" }, actions),
    ),
    ...[
      help,
      h(
        "div",
        { class: "fields" },
        fields.map(([, element]) => element),
      ),
      banner,
      warnings,
      preview,
    ],
  );

  function show(reply) {
    content = reply?.content ?? "";
    preview.hidden = !content;
    preview.textContent =
      content.slice(0, SHOWN_CHARACTERS) + (content.length > SHOWN_CHARACTERS ? "…" : "");
    warnings.replaceChildren(...items(reply?.warnings.map(sentence) ?? []));
    for (const action of actions) action.disabled = !content;
  }

  async function refresh() {
    const format = FORMATS[chosen()];
    askedFor = JSON.stringify(state.exports);
    help.textContent = format.help;
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.dataset.key === chosen());
    for (const [key, element] of fields) element.hidden = !format.fields.includes(key);
    controller?.abort();
    for (const action of actions) action.disabled = true;
    if (!result) return;
    const { signal } = (controller = new AbortController());
    try {
      show(await api.exported(format.request(result, state.exports), signal));
      showProblem(null, area, banner);
    } catch (error) {
      if (signal.aborted) return;
      show(null);
      const problem = renamed(error, (path) =>
        path.replace(/^\w+\.(?:requests\[)?(\w+)\]?$/, "exports.$1"),
      );
      if (showProblem(problem, area, banner)) banner.hidden = true;
    }
  }

  onChange(() => askedFor !== JSON.stringify(state.exports) && refresh());
  return (newResult) => {
    result = newResult;
    refresh();
  };
}
