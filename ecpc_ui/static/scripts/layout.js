// The ordinary layout: controls, presets and downloads beside or above the blocks.

import { paintBlocks } from "./blocks.js";
import { buildControl, buildPresets } from "./controls.js";
import { element } from "./dom.js";

const PICTURE_PX = 380;

// On a phone the tray of controls sticks to the foot of the screen. It may not rise past the first picture (base.css).
function keepPictureClear(body, view, signal) {
  let isHeld = false;
  function measure() {
    if (isHeld) return; // the tray must not move under a finger
    const boxes = [...view.querySelectorAll("figure")].map((figure) => figure.getBoundingClientRect());
    const [first] = boxes.filter(({ height }) => height).sort((one, other) => one.top - other.top);
    const leads = first && first.top - view.getBoundingClientRect().top < PICTURE_PX;
    const clear = leads ? Math.min(first.bottom, first.top + PICTURE_PX) - body.getBoundingClientRect().top : 0;
    body.style.setProperty("--clear", `${Math.round(clear)}px`);
  }
  const watcher = new ResizeObserver(() => requestAnimationFrame(measure));
  watcher.observe(body);
  body.addEventListener("touchstart", () => (isHeld = true), { passive: true });
  for (const end of ["touchend", "touchcancel"]) body.addEventListener(end, () => (isHeld = false));
  signal.addEventListener("abort", () => watcher.disconnect());
}

// A phone's tray has no room for help, so there it follows the blocks.
function buildHelps(controls, nodes, store) {
  const lines = controls.map(({ label, help }) => help && element("p", { class: "help" }, element("b", {}, `${label}. `), help));
  const follow = () => lines.forEach((line, index) => line && (line.hidden = nodes[index].hidden));
  store.watch(follow);
  store.onDirection(follow);
  return element("div", { class: "helps" }, lines);
}

export function ordinaryLayout(host) {
  const { panel, store, signal } = host;
  const controls = panel.controls.map((control) => buildControl(control, store, signal));
  const presets = panel.presets.length > 0 && buildPresets(panel.presets, store, { title: "Try this" });
  const [extras, downloads] = [element("div", { class: "stack extras" }), element("div", { class: "downloads" })];
  paintBlocks(downloads, panel.downloads, store);
  const view = element("div", { class: "stack view", "data-testid": "view" });
  const tools = element("div", { class: "tools" }, controls);
  const isBeside = ["side", "lesson"].includes(panel.layout);
  const card = isBeside ? element("div", { class: "sidebar" }, tools, buildHelps(panel.controls, controls, store)) : tools;
  card.classList.add("card");
  card.append(...[extras, presets, downloads].filter(Boolean));
  const node = element("div", { class: "body" }, card, view);
  if (isBeside) keepPictureClear(node, view, signal);

  function hideEmptyCard() {
    const hasControls = [...tools.children].some((child) => !child.hidden && child.hasChildNodes());
    const hasMore = [...card.children].some((child) => !child.matches(".tools, .helps") && !child.hidden && child.hasChildNodes());
    tools.hidden = !hasControls;
    card.hidden = !hasControls && !hasMore;
    node.classList.toggle("bare", card.hidden);
  }
  store.watch(hideEmptyCard);

  return {
    node,
    tools,
    view,
    localKeys: [],
    paint(blocks) {
      paintBlocks(extras, blocks.flatMap((block) => (block.kind === "tray" ? block.children : [])), store);
      paintBlocks(view, blocks.filter((block) => block.kind !== "tray"), store);
      hideEmptyCard();
    },
  };
}
