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
  element.append(...present(children));
  return element;
}

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false);

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const help = (...children) => h("p", { class: "help" }, ...children);

export const swatch = (colour) =>
  h("span", { class: "swatch", style: { background: `var(--${colour})` } });

/** Replaces an element's children, and leaves out those that are false or missing. */
export const fill = (element, ...children) => element.replaceChildren(...present(children));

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
    i
      ? h("td", { class: align(i), "data-title": head[i].textContent }, content)
      : h("th", { scope: "row" }, content);
  const body = rows.map((row) => h("tr", {}, row.map(cell)));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** What a link to an anchor does. The address's hash is the state's. */
export function jumpTo(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

/** Around a table that may be wider than a phone. */
export const scrolling = (label, content) =>
  h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, content);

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
  setTimeout(() => say(source, source.dataset.label), 1500);
}

export function download(text, name) {
  const href = URL.createObjectURL(new Blob([text]));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
