// @ts-check
// Terms that show their definition on hover, keyboard focus or tap.

import { element, newId } from "./dom.js";

const MARGIN_PX = 8;
const HEADER_PX = 60;
const HIDE_DELAY_MS = 150;

/**
 * Create a button that shows `definition` in a tooltip, which is attached to the panel so that no figure clips it.
 * @param {string} label
 * @param {string} definition
 * @returns {HTMLElement}
 */
export function createTerm(label, definition) {
  const id = newId();
  const term = element("button", { type: "button", class: "term", "aria-describedby": id }, label);
  const tooltip = element("p", { id, class: "definition", role: "tooltip" }, definition);
  /** @type {AbortController | null} */
  let listeners = null;
  let isPinned = false;
  let hideTimer = 0;

  function hideTooltip() {
    listeners?.abort();
    listeners = null;
    isPinned = false;
    tooltip.remove();
  }

  function showTooltip() {
    clearTimeout(hideTimer);
    const panel = term.closest(".ecpc");
    if (listeners || !panel) return;
    panel.append(tooltip);
    const [anchor, bounds, size] = [term, panel, tooltip].map((node) => node.getBoundingClientRect());
    const left = anchor.left + anchor.width / 2 - size.width / 2 - bounds.left;
    // Above is preferred, because a term in a heading describes the figure below it.
    const above = anchor.top - MARGIN_PX - size.height;
    const top = above > Math.max(HEADER_PX, bounds.top) ? above : anchor.bottom + MARGIN_PX;
    tooltip.style.left = `${Math.max(0, Math.min(left, bounds.width - size.width))}px`;
    tooltip.style.top = `${top - bounds.top}px`;
    listeners = new AbortController();
    const { signal } = listeners;
    addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip(), { signal });
    addEventListener("pointerdown", ({ target }) => target === term || hideTooltip(), { signal });
  }

  for (const node of /** @type {HTMLElement[]} */ ([term, tooltip])) {
    node.onpointerenter = ({ pointerType }) => pointerType === "mouse" && showTooltip();
    node.onpointerleave = ({ pointerType }) => {
      if (pointerType === "mouse" && !isPinned) hideTimer = setTimeout(hideTooltip, HIDE_DELAY_MS);
    };
  }
  term.onfocus = () => term.matches(":focus-visible") && showTooltip();
  term.onblur = hideTooltip;
  term.onclick = () => {
    if (isPinned) return hideTooltip();
    showTooltip();
    isPinned = true;
  };
  return term;
}

/**
 * Replace each link to "#term" under `root` with a term whose definition is the link's title.
 * @param {Element} root
 */
export function replaceTermLinks(root) {
  for (const link of root.querySelectorAll('a[href="#term"]')) {
    link.replaceWith(createTerm(link.textContent ?? "", link.getAttribute("title") ?? ""));
  }
}
