// The buttons, downloads and forms of ecpc_ui/kit/actions.py.

import { defineBlock, paintBlocks } from "./blocks.js";
import { buildControl } from "./controls.js";
import { button, element, setHtml } from "./dom.js";
import { Values } from "./store.js";

export const problemLine = (tag = "p") => element(tag, { class: "problem", role: "alert", "data-request-error": "" });

// Whether the visitor agrees. The browser's own confirm() is switched off in many frames.
export function agrees(host, question, yes) {
  if (!question) return true;
  return new Promise((resolve) => {
    const answer = (label, value, attributes) => button(label, () => dialog.close(value), attributes);
    const answers = element("div", { class: "buttons" }, answer("Cancel", ""), answer(yes, "yes", { class: "primary" }));
    const dialog = element("dialog", { class: "card", "aria-label": question }, element("p", {}, question), answers);
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    host.root.appendChild(dialog).showModal();
  });
}

// `run(block)` gives a complaint, or nothing.
function actionButton(run) {
  const press = async () => {
    if (node.isBusy) return;
    node.isBusy = true;
    node.firstChild.setAttribute("aria-busy", "true");
    node.lastChild.textContent = "";
    node.lastChild.textContent = (await run(node.block)) || "";
    node.firstChild.removeAttribute("aria-busy");
    node.isBusy = false;
  };
  const node = element("div", { class: "action" }, button("", press), problemLine());
  return node;
}

function paintButton(node, block, label) {
  node.block = block;
  if (node.firstChild.textContent !== label) node.firstChild.textContent = label;
  Object.assign(node.firstChild, { className: block.primary ? "primary" : "", disabled: Boolean(block.disabled) });
  if (block.testid) node.firstChild.dataset.testid = block.testid;
}

defineBlock("button", {
  create: ({ host }) => actionButton(async ({ key, confirm, label }) => (await agrees(host, confirm, label)) && host.requests.act(key)),
  paint: (node, block) => paintButton(node, block, block.label),
});

defineBlock("download", {
  create: ({ host }) => actionButton(({ key }) => host.requests.download(key)),
  paint: (node, block) => paintButton(node, block, `↓ ${block.label}`),
});

defineBlock("buttons", {
  create: () => element("div", { class: "actions" }),
  paint: (node, block, store) => paintBlocks(node, block.children, store),
});

defineBlock("gallery", {
  create({ host }, { key }) {
    const node = element("div", { class: "removable", "data-testid": key }, element("div"), problemLine());
    node.onclick = async ({ target }) => {
      if (!target.dataset.remove) return;
      node.lastChild.textContent = await host.requests.act(key, { method: "DELETE", name: target.dataset.remove });
    };
    return node;
  },
  paint(node, block) {
    const scrollTop = node.querySelector(".gallery")?.scrollTop ?? 0;
    setHtml(node.firstChild, block.html).querySelector(".gallery").scrollTop = scrollTop;
  },
});

// A form's values. What the visitor changes goes to Python, and changes made while it waits its turn go together.
class FormValues extends Values {
  constructor(host, { key, fields }, problem) {
    super(host, fields);
    Object.assign(this, { key, problem, unsent: null });
  }

  async set(values) {
    const changes = Object.fromEntries(Object.entries(values).filter(([key, value]) => this.values[key] !== value));
    if (!Object.keys(changes).length) return;
    super.set(changes);
    if (this.unsent) return void Object.assign(this.unsent, changes);
    this.unsent = changes;
    const body = () => {
      this.unsent = null;
      return JSON.stringify(changes);
    };
    this.problem.textContent = await this.host.requests.act(this.key, { body });
  }

  adopt(fields) {
    super.set(Object.fromEntries(fields.map((field) => [field.key, field.default])));
  }
}

defineBlock("form", {
  create: () => element("div", {}, element("div", { class: "form" }), problemLine()),
  paint(node, block, { host }) {
    const shape = JSON.stringify(block.fields.map((field) => ({ ...field, default: null })));
    if (node.shape !== shape) {
      const focused = node.contains(document.activeElement) && document.activeElement.dataset.testid;
      Object.assign(node, { shape, store: new FormValues(host, block, node.lastChild) });
      node.firstChild.replaceChildren(...block.fields.map((field) => buildControl(field, node.store, host.signal)));
      if (focused) node.querySelector(`[data-testid="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    }
    // An older frame would undo what has just been entered.
    if (host.requests.isCurrent(host.painted)) node.store.adopt(block.fields);
  },
});
