// @ts-check

/**
 * Copy `text` to the clipboard, and return whether that succeeded. Call it from a user gesture.
 * @param {string} text
 */
export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The Clipboard API is unavailable on plain HTTP and in most cross-origin iframes.
    return copySelection(text);
  }
}

/** @param {string} text */
function copySelection(text) {
  const node = document.body.appendChild(document.createElement("pre"));
  node.textContent = text;
  node.style.cssText = "position: fixed; opacity: 0; user-select: text; -webkit-user-select: text";
  getSelection()?.selectAllChildren(node);
  const isCopied = document.execCommand("copy");
  node.remove();
  return isCopied;
}
