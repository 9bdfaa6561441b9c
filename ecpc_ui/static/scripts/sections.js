// @ts-check
// The live parts of the sections below the playground's first screen. See views/playground/sections.py.

import { paintBlocks } from "./blocks.js";
import { buildControl } from "./controls.js";
import { drawPixels } from "./desk.js";
import { button, element, setText } from "./dom.js";
import { buildMeasured } from "./measured.js";
import { UNSHIFTED } from "./pad.js";
import { replaceTermLinks } from "./terms.js";

// The height of Streamlit's header and of the summary bar, behind which the page scrolls.
const COVERED_TOP_PX = 130;

/**
 * @typedef {{ pixels?: string, another?: Record<string, string> | null }} Scene
 * @typedef {import("./comparison.js").Answer} Answer
 */

/**
 * Call `listener` whenever `node` enters or leaves the viewport, until `signal` is aborted.
 * @param {Element} node
 * @param {AbortSignal} signal
 * @param {(entry: IntersectionObserverEntry) => void} listener
 * @param {string} [rootMargin]
 */
function observeVisibility(node, signal, listener, rootMargin) {
  const observer = new IntersectionObserver((entries) => entries.forEach(listener), { rootMargin });
  observer.observe(node);
  signal.addEventListener("abort", () => observer.disconnect());
}

/**
 * Build the bar that shows the image, its set and α while the first screen is scrolled out of view.
 * @param {any} host
 * @param {() => void} scrollToTop
 */
function buildSummaryBar({ store, signal }, scrollToTop) {
  const [image, sentence] = [element("canvas", { class: "pixels" }), element("span")];
  const alpha = buildControl({ ...store.controls.alpha, help: "" }, store, signal);
  for (const part of alpha.querySelectorAll("[data-testid]")) part.setAttribute("data-testid", `summary-${part.getAttribute("data-testid")}`);
  const link = element("button", { type: "button", class: "view", title: "Back to the top", onclick: scrollToTop }, image, sentence);
  return { node: element("div", { class: "summary-bar", "data-testid": "summary-bar", hidden: "" }, link, alpha), image, sentence };
}

/**
 * Fill the slots of the panel's footer.
 * @param {any} host
 * @param {Element} stage The first screen.
 * @param {Element[]} examples Buttons for the examples that are not on the first screen.
 */
export function buildSections(host, stage, examples) {
  const { root, store, signal } = host;
  const createControl = (/** @type {string} */ key) => buildControl(store.controls[key], store, signal);
  const scrollToTop = () => root.closest("section")?.scrollTo({ top: 0, behavior: "smooth" });
  /** @type {Scene} */
  let scene = {};
  /** @type {Answer | undefined} */
  let answer;

  const measured = buildMeasured(host, scrollToTop);
  const summary = buildSummaryBar(host, scrollToTop);

  const [comparison, evidence] = [element("div", { class: "stack view" }), element("div", { class: "stack view" })];
  const numbers = /** @type {HTMLDetailsElement} */ (element("details", {}, element("summary", {}, store.controls.numbers.label), evidence));
  numbers.ontoggle = () => store.set({ numbers: numbers.open ? "1" : "0" });
  const explanation = element("div", { class: "stack explanation" }, comparison, numbers);

  const source = createControl("source");
  source.addEventListener("change", () => store.set(UNSHIFTED), { capture: true });
  source.addEventListener("change", () => ["draw", "upload"].includes(store.values.source) && scrollToTop());
  const preview = element("canvas", { class: "pixels view", role: "img", "aria-label": "The current image" });
  const next = button("Next test image", () => scene.another && store.set(scene.another));
  const controls = [source, createControl("digit"), createControl("item"), createControl("noise_mean"), createControl("seed"), examples];
  const browser = element("div", { class: "card browser" }, element("div", { class: "stack" }, preview, next), element("div", { class: "stack" }, ...controls));

  store.watch((/** @type {string[]} */ changed) => {
    if (changed.includes("numbers")) numbers.open = store.values.numbers === "1";
    next.hidden = !["mnist", "fashion"].includes(store.values.source);
  });

  const slots = {
    summary: summary.node,
    coverage: element("div", { class: "card" }, measured.promise),
    strip: measured.strip,
    shares: measured.shares,
    explanation,
    model: element("div", { class: "card stack" }, createControl("model"), measured.note, createControl("split")),
    browser,
  };
  for (const [name, node] of Object.entries(slots)) root.querySelector(`[data-slot="${name}"]`).append(node);
  replaceTermLinks(root);

  let isPreviewVisible = false;
  function paintVisibleParts() {
    if (isPreviewVisible) drawPixels(preview, scene.pixels);
    if (summary.node.hidden) return;
    drawPixels(summary.image, scene.pixels);
    setText(summary.sentence, answer?.sentence ?? "No image yet");
    summary.node.style.setProperty("--tint", answer?.tint ?? "var(--excluded)");
  }

  /** @param {IntersectionObserverEntry} entry */
  function toggleSummaryBar({ isIntersecting }) {
    summary.node.hidden = isIntersecting;
    paintVisibleParts();
  }

  let isExplanationVisible = false;
  const requestExplanation = () => store.set({ explanation_visible: isExplanationVisible ? "1" : "0" });
  store.onLoad(requestExplanation);
  observeVisibility(stage, signal, toggleSummaryBar, `-${2 * COVERED_TOP_PX}px 0px 0px`);
  observeVisibility(preview, signal, ({ isIntersecting }) => {
    isPreviewVisible = isIntersecting;
    paintVisibleParts();
  });
  observeVisibility(explanation, signal, ({ isIntersecting }) => {
    isExplanationVisible = isIntersecting;
    requestExplanation();
  });

  return {
    /**
     * @param {Scene} currentScene
     * @param {Answer | undefined} currentAnswer
     */
    paintAnswer(currentScene, currentAnswer) {
      [scene, answer] = [currentScene, currentAnswer];
      paintVisibleParts();
    },
    /** @param {object[]} blocks The comparison of numbers, followed by the evidence if it is expanded. */
    paintExplanation(blocks) {
      paintBlocks(comparison, blocks.slice(0, 1), store);
      paintBlocks(evidence, blocks.slice(1), store);
    },
  };
}
