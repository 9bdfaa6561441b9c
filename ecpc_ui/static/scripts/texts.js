// @ts-check
// The texts page: the ordinary layout, with the text field of ecpc_ui/views/texts/inference_view.py.

import { defineBlock } from "./blocks.js";
import { element } from "./dom.js";
import { ordinaryLayout } from "./layout.js";

/**
 * @param {import("./store.js").Store} store
 * @param {{key: string, label: string, maxLength: number}} block
 */
function createTextField(store, { key, label, maxLength }) {
  // Some browsers' spell checkers send the text to a server.
  const attributes = { rows: 2, dir: "auto", maxlength: maxLength, spellcheck: "false", autocomplete: "off" };
  const field = element("textarea", { ...attributes, placeholder: "Type here", "data-testid": "text-input" });
  field.oninput = () => store.set({ [key]: field.value });
  store.watch((/** @type {string[]} */ changed) => {
    if (!changed.includes(key) || field.value === store.values[key]) return;
    field.value = store.values[key];
    // The text may have been chosen far down the page.
    if (field.isConnected && field.getBoundingClientRect().top < 60) field.scrollIntoView({ block: "center", behavior: "smooth" });
  });
  return element("label", { class: "text-field" }, element("span", {}, label), field);
}

defineBlock("text-field", { create: createTextField, paint: () => {} });

export default ordinaryLayout;
