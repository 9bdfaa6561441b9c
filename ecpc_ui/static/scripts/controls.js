// The controls that ecpc_ui/kit/controls.py describes. Each writes to the store and shows what the store holds.

import { button, element, newId, setHtml } from "./dom.js";
import { NumberField, Play, Slider } from "./sliders.js";

const TYPING_PAUSE_MS = 350;

function Text({ key, label, placeholder, suggestions, longest }, store) {
  const [id, list] = [newId(), suggestions.length ? newId() : null];
  const field = element("input", { id, list, type: "text", placeholder, maxlength: longest, autocomplete: "off", autocapitalize: "off", "data-testid": `${key}-entry` });
  let pause = null;
  field.onchange = () => {
    clearTimeout(pause);
    pause = null;
    store.set({ [key]: field.value });
  };
  field.oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(field.onchange, TYPING_PAUSE_MS);
  };
  field.onblur = () => (field.value = store.values[key]);
  store.watch(() => pause || document.activeElement === field || (field.value = store.values[key]));
  const offered = list && element("datalist", { id: list }, suggestions.map((value) => element("option", { value })));
  return element("div", { class: "menu" }, element("label", { for: id }, label), field, offered);
}

function Choice(control, store) {
  const { key, label, options } = control;
  const onchange = ({ target }) => store.set({ [key]: target.value });
  const id = newId();
  if (options.length > 4 || options.map(([, text]) => text).join("").length > 28) {
    const entries = options.map(([value, text]) => element("option", { value }, text));
    const menu = element("select", { id, onchange, "data-testid": `${key}-menu` }, entries);
    store.watch(() => (menu.value = store.values[key]));
    return element("div", { class: "menu" }, element("label", { for: id }, label), menu);
  }
  const radios = options.map(([value]) => element("input", { type: "radio", name: id, value, onchange }));
  store.watch(() => radios.forEach((radio) => (radio.checked = radio.value === store.values[key])));
  const segments = radios.map((radio, index) => element("label", {}, radio, element("span", {}, options[index][1])));
  return element("fieldset", {}, element("legend", {}, label), element("div", { class: "segments" }, segments));
}

function Steps({ key, label, options }, store, signal) {
  const place = () => options.findIndex(([value]) => value === store.values[key]);
  const go = (index) => options[index] && store.set({ [key]: options[index][0] });
  const back = button("← Back", () => go(place() - 1));
  const next = button("Next →", () => go(place() + 1), { class: "primary" });
  const stops = options.map(([, text], index) => button(String(index + 1), () => go(index), { "aria-label": `${index + 1} ${text}` }));
  // Space still presses whatever else the keyboard has moved to.
  const usesSpace = ({ target }) => target.closest("select, summary, input:not([type=range])") || target.matches("button:focus-visible:not(.steps *, [aria-expanded])");
  const step = (event) => {
    const move = { ArrowLeft: -1, ArrowUp: -1, PageUp: -1, ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": event.shiftKey ? -1 : 1 }[event.key];
    const isEditing = event.key === " " ? usesSpace(event) : event.key.startsWith("Arrow") && event.target.closest("input, select");
    if (!move || event.altKey || event.metaKey || isEditing || document.querySelector("header [aria-expanded=true]")) return;
    event.preventDefault();
    // The menu that opened this page keeps the focus, and would also act on the key.
    event.stopPropagation();
    if (event.target.matches("[aria-expanded]")) event.target.blur();
    go(place() + move);
  };
  addEventListener("keydown", step, { signal, capture: true });
  addEventListener("keyup", (event) => event.key === " " && !usesSpace(event) && event.preventDefault(), { signal });
  // After a drag or an entry the arrow keys go back to stepping, not to nudging that control.
  addEventListener("keyup", ({ key, target }) => key === "Enter" && target.matches("input.number") && target.blur(), { signal });
  addEventListener("pointerup", ({ target }) => target.type === "range" && target.blur(), { signal });
  store.watch(() => {
    stops.forEach((stop, index) => stop.setAttribute("aria-current", index === place() ? "step" : "false"));
    back.disabled = place() === 0;
    next.disabled = place() === options.length - 1;
  });
  return element("nav", { class: "steps", "aria-label": label }, back, element("div", {}, stops), next);
}

function Toggle({ key, label }, store) {
  const box = element("input", { type: "checkbox", onchange: () => store.set({ [key]: box.checked ? "1" : "0" }) });
  store.watch(() => (box.checked = store.values[key] === "1"));
  return element("label", { class: "toggle" }, box, label);
}

function Seed({ key, label }, store) {
  return element("div", {}, button(`↻ ${label}`, () => store.set({ [key]: String((Number(store.values[key]) + 1) % 2 ** 31) })));
}

export const pointsOf = (store, key) => store.values[key].split("~").filter(Boolean);

function Points({ key, label, most }, store) {
  const count = element("span");
  store.watch(() => {
    const placed = pointsOf(store, key).length;
    count.textContent = `${label}: ${placed}${placed >= most ? ", the most allowed" : ""}`;
  });
  const undo = button("Undo", () => store.set({ [key]: pointsOf(store, key).slice(0, -1).join("~") }));
  return element("div", { class: "buttons" }, count, undo, button("Clear", () => store.set({ [key]: "" })));
}

const KINDS = { Slider, Number: NumberField, Play, Text, Choice, Steps, Toggle, Seed, Points };

// `build(control, store, signal)` returns the node of a Control subclass with this name.
export const defineControl = (kind, build) => (KINDS[kind] = build);

export function buildControl(control, store, signal) {
  const help = control.help && element("p", { class: "help" }, control.help);
  const node = element("div", { class: "control", "data-control": control.key }, KINDS[control.kind](control, store, signal), help);
  const showOrHide = () => (node.hidden = !store.applies(control) || store.hidden.includes(control.key));
  // Only on a change, so that a layout may hide a control for reasons of its own.
  if (control.when) store.watch(showOrHide);
  store.onDirection((changed) => changed.includes(control.key) && showOrHide());
  return node;
}

// A preset stays lit, with its hint, for as long as the controls are where it put them.
export function buildPresets(presets, store, { title, keep = [] }) {
  const settings = ({ values }) => {
    const reset = Object.entries(store.defaults).filter(([key]) => !keep.includes(key));
    return { ...Object.fromEntries(reset), ...values };
  };
  const buttons = presets.map((preset) =>
    button(preset.label, () => {
      store.set(settings(preset));
      if (preset.hint) hint.scrollIntoView({ block: "nearest" });
    }),
  );
  const hint = element("p", { class: "hint", "aria-live": "polite" });
  store.watch(() => {
    const isSet = (preset) => Object.entries(settings(preset)).every(([key, value]) => store.values[key] === value);
    const active = presets.findIndex(isSet);
    buttons.forEach((node, index) => node.setAttribute("aria-pressed", index === active));
    // A hint that no longer holds keeps its room, or what is below would jump under the finger that moved it.
    if (active >= 0) setHtml(hint, presets[active].hint);
    hint.style.visibility = active >= 0 ? "" : "hidden";
  });
  return element("div", { class: "presets", role: "group", "aria-label": title }, element("span", {}, title), buttons, hint);
}
