// Following a link to another page of the app. Streamlit treats it like the Back button, so nothing is reloaded.

import { copyText } from "./clipboard.js";
import { keepEmbedding } from "./embedding.js";

export function visit(href) {
  history.pushState({}, "", keepEmbedding(href));
  dispatchEvent(new PopStateEvent("popstate"));
}

// On a phone Streamlit's menu would stay open over the page that was just chosen from it.
export function revealPage(root) {
  root.closest("section")?.scrollTo(0, 0);
  document.querySelector('[data-testid="stSidebar"][data-collapsed="false"] [data-testid="stSidebarCollapseButton"] button')?.click();
}

async function copy(pressed) {
  if (!(await copyText(pressed.parentElement.querySelector("pre").textContent))) return;
  pressed.textContent = "Copied";
  setTimeout(() => (pressed.textContent = "Copy"), 1500);
}

// What a click does in HTML that Python rendered.
export function handleClicks(root, store) {
  root.addEventListener("click", (event) => {
    const pressed = event.target.closest("a, [data-set], [data-copy]");
    if (pressed?.dataset.set) store.set(JSON.parse(pressed.dataset.set));
    if (pressed?.hasAttribute("data-copy")) copy(pressed);
    const href = pressed?.getAttribute("href");
    if (!href?.startsWith("./") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(href);
  });
}
