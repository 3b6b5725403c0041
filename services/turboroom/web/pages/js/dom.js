// Elements are built here and never from markup, so whatever users name stays text.

export const byId = (id) => document.getElementById(id);

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const items = (texts) => texts.map((text) => h("li", {}, text));

/** Shows the text, or hides the element if there is none. */
export function say(element, text) {
  element.textContent = text ?? "";
  element.hidden = !text;
}

/** A header that starts with > has its column aligned to the right. */
export function table(headers, rows) {
  const align = (index) => headers[index].startsWith(">") && "number";
  const head = headers.map((text, i) =>
    h("th", { scope: "col", class: align(i) }, text.replace(">", "")),
  );
  const cell = (content, i) =>
    i ? h("td", { class: align(i) }, content) : h("th", { scope: "row" }, content);
  const body = rows.map((row) => h("tr", {}, row.map(cell)));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

export async function copy(text, source) {
  source.dataset.label ??= source.textContent;
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Pages on plain HTTP have no clipboard.
    const area = document.body.appendChild(h("textarea", { style: { position: "fixed" } }, text));
    area.select();
    isCopied = document.execCommand("copy");
    area.remove();
    source.focus();
  }
  source.textContent = isCopied ? "Copied" : "Cannot copy";
  setTimeout(() => (source.textContent = source.dataset.label), 1500);
}

export function download(text, name) {
  const href = URL.createObjectURL(new Blob([text]));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
