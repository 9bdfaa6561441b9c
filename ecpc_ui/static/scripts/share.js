// @ts-check
// The button that shares the page's URL: through the share sheet on a touch device, and otherwise by copying it.

import { copyText } from "./clipboard.js";
import { element } from "./dom.js";
import { removeEmbedding } from "./embedding.js";

const LABEL = "Share";
const CONFIRMATION_MS = 2000;

/**
 * Open the share sheet. Return false if it is unavailable, and true if it was used or dismissed.
 * @param {string} url
 */
async function openShareSheet(url) {
  if (!navigator.share || !matchMedia("(pointer: coarse)").matches) return false;
  try {
    await navigator.share({ title: document.title, url });
    return true;
  } catch (error) {
    return error instanceof DOMException && error.name === "AbortError";
  }
}

/** @param {{ store: { write: () => void }, say: (message: string) => void }} host */
export function buildShareButton(host) {
  const label = element("span", { "aria-live": "polite" }, LABEL);
  const node = element("button", { type: "button", class: "share", title: "Share a link to this page, with its current settings", "data-testid": "share" }, label);
  let timer = 0;

  /** @param {boolean} isCopied */
  function showCopied(isCopied) {
    label.textContent = isCopied ? "Link copied" : LABEL;
    node.toggleAttribute("data-copied", isCopied);
  }

  node.onclick = async () => {
    host.store.write();
    const url = removeEmbedding(location.href).href;
    if (await openShareSheet(url)) return;
    if (!(await copyText(url))) return host.say(`Your browser did not allow copying. Here is the link: ${url}`);
    showCopied(true);
    clearTimeout(timer);
    timer = setTimeout(() => showCopied(false), CONFIRMATION_MS);
  };
  return node;
}
