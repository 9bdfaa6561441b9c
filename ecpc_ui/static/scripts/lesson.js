// A lesson's layout: the ordinary one under a card of guided steps, which ecpc_ui/views/course/guide.py describes.

import { button, element, setHtml } from "./dom.js";
import { ordinaryLayout } from "./layout.js";

const FREE_PLAY = "free";
const ROOM_FOR_FORMULA_PX = 100;
const PLACE_KEYS = ["step", "path"];

export default function lessonLayout(host) {
  const { panel, store } = host;
  const reciprocals = panel.controls.filter((control) => control.kind === "Reciprocal");
  const controls = panel.controls.filter((control) => !PLACE_KEYS.includes(control.key) && !reciprocals.includes(control));
  const layout = ordinaryLayout(Object.create(host, { panel: { value: { ...panel, controls, presets: [] } } }));
  const stops = panel.presets.map((preset, index) => ({ ...preset, ...store.controls.step.steps[index] }));
  const stopAt = (step) => stops.find((stop) => stop.values.step === step);
  let mustReveal = store.values.step !== "" && store.values.step !== "1";

  function take(stop) {
    const defaults = controls.map((control) => [control.key, control.default]);
    store.set({ ...Object.fromEntries(defaults), ...stop.values });
    mustReveal = true;
  }

  const guide = guideCard(stops, take, () => host.root.querySelector(".takeaway").scrollIntoView({ behavior: "smooth" }));
  const stage = element("div", { class: "guided" }, guide.node);
  layout.view.replaceWith(stage);
  stage.append(layout.view);

  store.watch(() => {
    for (const { key, of } of reciprocals) {
      if (store.values[key]) return store.set({ [key]: "", [of]: String(Number((1 / store.values[key]).toPrecision(4))) });
    }
    // A link that sets controls but no step shows just those settings.
    const isBare = controls.every((control) => store.values[control.key] === control.default);
    if (!store.values.step) return store.set({ step: isBare ? "1" : FREE_PLAY });
    const stop = stopAt(store.values.step);
    if (!stop) return;
    guide.show(stop);
    for (const node of layout.tools.querySelectorAll("[data-control]")) {
      node.dataset.use = !stop.uses ? "" : stop.uses.includes(node.dataset.control) ? "invited" : "idle";
    }
    layout.tools.toggleAttribute("data-idle", stop.uses?.length === 0);
  });

  return {
    ...layout,
    async paint(blocks, state) {
      await layout.paint(blocks, state);
      for (const node of host.root.querySelectorAll("[data-on-path]")) node.hidden = node.dataset.onPath !== state.path;
      const name = stopAt(state.step)?.picture;
      const picture = name && nodeNamed(name, blocks.filter(({ kind }) => kind !== "tray"), layout.view);
      for (const node of layout.view.querySelectorAll("[data-pointed]")) node.toggleAttribute("data-pointed", node === picture);
      picture?.toggleAttribute("data-pointed", true);
      if (!mustReveal || state.step !== store.values.step) return;
      mustReveal = false;
      if (picture) reveal(picture, guide.node, layout.tools);
      else if (stage.getBoundingClientRect().top < 0) stage.scrollIntoView();
    },
  };
}

// Blocks and their nodes stand in the same order.
function nodeNamed(name, blocks, parent) {
  const search = (block, node) => (block.name === name ? node : node && nodeNamed(name, block.children ?? [], node));
  return blocks.map((block, index) => search(block, parent.children[index])).find(Boolean);
}

function guideCard(stops, take, finish) {
  let place = 0;
  const tabs = stops.map((stop, index) =>
    button([element("b", {}, stop.picture ? String(index + 1) : "✦"), " ", element("span", {}, stop.label)], () => take(stop), {
      "aria-label": stop.picture ? `Step ${index + 1} ${stop.label}` : stop.label,
    }),
  );
  const text = element("p", { "aria-live": "polite", "data-testid": "step-text" });
  const next = button("", () => (stops[place + 1] ? take(stops[place + 1]) : finish()), { class: "primary", "data-testid": "next-step" });
  const node = element("nav", { class: "card guide", "aria-label": "Guided steps" }, element("div", {}, tabs), next, text);
  return {
    node,
    show(stop) {
      place = stops.indexOf(stop);
      tabs.forEach((tab, index) => tab.setAttribute("aria-current", index === place ? "step" : "false"));
      next.textContent = stops[place + 1] ? "Next step" : "Takeaway";
      node.toggleAttribute("data-free-play", !stop.picture);
      setHtml(text, stop.hint);
    },
  };
}

// Scrolls no further than it takes to show the picture between the guide and, on a phone, the tray of controls.
function reveal(picture, guide, tools) {
  const [box, tray] = [picture.getBoundingClientRect(), tools.getBoundingClientRect()];
  const top = parseFloat(getComputedStyle(guide).top) + guide.offsetHeight + 8;
  const floor = innerHeight - (tray.right > box.left + box.width / 2 ? tray.height + 8 : ROOM_FOR_FORMULA_PX);
  if (box.top >= top && box.bottom <= floor) return;
  picture.style.scrollMarginTop = `${box.top < top ? top : Math.max(top, floor - box.height)}px`;
  picture.scrollIntoView({ block: "start" });
}
