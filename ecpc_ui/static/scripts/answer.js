// The block that ecpc_ui/kit/answer.py describes. Python sends every set that α can reach, so α needs no request.

import { defineBlock } from "./blocks.js";
import { element, setHtml, setText } from "./dom.js";
import { buildDoubt } from "./doubt.js";
import { createTerm } from "./terms.js";

const TICKS = [0.0001, 0.001, 0.01, 0.1, 1];
const FLOOR = 0.00005;
const P_VALUE_DEFINITION =
  "A label's p-value is the fraction of known examples whose true label fitted as badly as this one, or worse. It is " +
  "not the probability that the label is right. Every label whose bar passes the dashed line at α is in the set.";

// Two significant digits, or more if the rounded value would be on the wrong side of `alpha`.
function formatPValue(p, alpha) {
  const precision = [2, 3, 4, 5].find((digits) => Number(p.toPrecision(digits)) > alpha === p > alpha) ?? 6;
  return p > TICKS[0] ? String(Number(p.toPrecision(precision))) : "";
}

const along = (p) => `${(100 * Math.log(Math.max(p, FLOOR) / FLOOR)) / Math.log(1 / FLOOR)}%`;

// Of steps that each hold from the α `at` upwards, the one that holds now.
export const atAlpha = (steps, store) => steps?.findLast(({ at }) => at <= Number(store.values.alpha));

export function buildFits() {
  const ticks = TICKS.map((tick, index) => element("div", { class: "tick", style: `left:${along(tick)}` }, index % 2 === 0 && element("span", {}, String(tick))));
  const line = element("div", { class: "alpha-line" }, element("span", {}, "α"), element("small", {}, "in the set"));
  const [names, bars, values] = ["names", "bars", "values"].map((name) => element("div", { class: name }));
  const plot = element("div", { class: "p-values", role: "img", "aria-label": "p-values" }, names, element("div", { class: "lanes" }, ticks, bars, line), values);
  const caption = element("p", { class: "caption" });
  const title = element("figcaption", {}, element("span", {}, "How well each label fits"), createTerm("p-values", P_VALUE_DEFINITION));
  let fits = [];

  function paint(answer) {
    fits = answer?.fits ?? [];
    for (const column of [names, bars, values]) {
      if (column.children.length !== fits.length) column.replaceChildren(...fits.map(() => element("p")));
    }
    fits.forEach(([name, p], row) => {
      if (names.children[row].title !== name) Object.assign(names.children[row], { textContent: name, title: name });
      bars.children[row].style.width = along(p);
      values.children[row].style.setProperty("--length", along(p));
    });
    setText(caption, answer?.unshown ? `The other ${answer.unshown} labels fit no better.` : "");
    plot.setAttribute("aria-label", `p-values. ${fits.map(([name, p]) => `${name}: ${formatPValue(p, 0) || "under 0.0001"}`).join("; ")}`);
  }

  function cut(alpha, tint) {
    line.style.left = along(alpha);
    plot.style.setProperty("--tint", tint);
    for (const column of [names, bars, values]) fits.forEach(([, p], row) => column.children[row].classList.toggle("kept", p > alpha));
    fits.forEach(([, p], row) => setText(values.children[row], formatPValue(p, alpha)));
  }

  return { node: element("figure", { class: "card fits" }, title, plot, caption), plot, paint, cut };
}

function buildAnswer(store) {
  const set = element("div", { class: "verdict", "data-testid": "prediction-set", "data-labels": "", "data-revision": 0 });
  const [fits, doubt] = [buildFits(), buildDoubt()];
  let answer;

  function followAlpha() {
    const now = atAlpha(answer?.sets, store);
    setHtml(set, now?.html ?? "").dataset.labels = now?.labels ?? "";
    fits.cut(Number(store.values.alpha), now?.tint ?? "var(--one)");
  }
  store.watch((changed) => changed.includes("alpha") && followAlpha());

  function paint(fresh) {
    if (fresh || answer) set.dataset.revision = Number(set.dataset.revision) + 1;
    answer = fresh;
    doubt.paint(answer?.doubt);
    fits.paint(answer);
    const changes = (answer?.sets ?? []).filter(({ labels }, index, all) => labels !== all[index - 1]?.labels);
    // With many classes, a tick for every set would hide the track.
    const sets = changes.filter((_, index) => index === 0 || index >= changes.length - Math.max(answer.fits.length, 1) - 1);
    store.mark("alpha", sets.slice(1).map(({ at }) => at), sets.map(({ tint }) => tint));
    followAlpha();
  }

  return { set, fits: fits.node, doubt: doubt.node, paint };
}

defineBlock("answer", {
  create(store) {
    const answer = buildAnswer(store);
    return Object.assign(element("div", { class: "answer" }, answer.set, answer.fits, answer.doubt), { answer });
  },
  paint: (node, block) => node.answer.paint(block),
});
