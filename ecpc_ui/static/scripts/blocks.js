// Painting the blocks that ecpc_ui/kit describes. Nodes are reused, so a chart updates rather than starts again.

import { Chart } from "./chart.js";
import { element, setHtml } from "./dom.js";

const KINDS = {
  html: {
    create: () => element("div"),
    paint: (node, block) => setHtml(node, block.html),
  },
  chart: {
    create: (store) => new Chart(store).node,
    paint: (node, block) => node.chart.paint(block),
  },
  column: {
    create: () => element("div", { class: "stack" }),
    paint: (node, block, store) => paintBlocks(node, block.children, store),
  },
  row: {
    create: () => element("div", { class: "row" }),
    paint(node, block, store) {
      node.style.setProperty("--columns", block.widths.map((width) => `minmax(0, ${width}fr)`).join(" "));
      paintBlocks(node, block.children, store);
    },
  },
  details: {
    create: () => element("details", {}, element("summary"), element("div", { class: "stack" })),
    paint(node, block, store) {
      node.firstChild.textContent = block.summary;
      // What is folded away costs nothing until it is opened.
      node.ontoggle = () => node.open && paintBlocks(node.lastChild, block.children, store);
      node.ontoggle();
    },
  },
};

// `create(store, block)` makes a node, and `paint(node, block, store)` brings it up to date.
export const defineBlock = (kind, painter) => (KINDS[kind] = painter);

export const hasChart = (blocks) => blocks.some((block) => block.kind === "chart" || hasChart(block.children ?? []));

// A block with a key, and those around it, keep their nodes when others come and go: a field must not lose the caret.
const firstKey = (block) => block.key ?? (block.children ?? []).map(firstKey).find(Boolean);
const identityOf = (block) => `${block.kind}:${firstKey(block) ?? ""}`;

export function paintBlocks(parent, blocks, store) {
  const spare = [...parent.children];
  const nodes = blocks.map((block) => {
    const identity = identityOf(block);
    const index = spare.findIndex((node) => node.identity === identity);
    return index < 0 ? Object.assign(KINDS[block.kind].create(store, block), { identity }) : spare.splice(index, 1)[0];
  });
  spare.forEach(discard);
  nodes.forEach((node, index) => parent.children[index] === node || parent.insertBefore(node, parent.children[index] ?? null));
  blocks.forEach((block, index) => KINDS[block.kind].paint(nodes[index], block, store));
}

export function discard(node) {
  for (const figure of [node, ...node.querySelectorAll("figure")]) figure.chart?.close();
  node.remove();
}
