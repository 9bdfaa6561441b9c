// Building elements. Strings given as children stay text.

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const button = (label, onclick, attributes = {}) =>
  element("button", { type: "button", onclick, ...attributes }, label);

// Only for HTML that Python rendered and escaped. Unchanged HTML is left alone, which keeps focus and selection.
export function setHtml(node, html) {
  if (node.shownHtml === html) return node;
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.set;
  node.innerHTML = node.shownHtml = html;
  if (focused) [...node.querySelectorAll("[data-set]")].find(({ dataset }) => dataset.set === focused)?.focus({ preventScroll: true });
  return node;
}

export function saveAs(blob, filename) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Unchanged text is left alone, which spares the browser a layout.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

let lastId = 0;
export const newId = () => `ecpc-${++lastId}`;
