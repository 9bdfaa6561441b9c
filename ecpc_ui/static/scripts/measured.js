// What α does on the test pictures: look-ups in what ecpc_ui/views/playground/measured.py wrote for each model.

import { atAlpha } from "./answer.js";
import { element, setHtml, setText } from "./dom.js";

const RETRY_MS = 2000;
const SHARES = [["One label", "one"], ["Several labels", "several"], ["Empty set", "empty"], ["Mean set size"]];

export function buildMeasured(host, onOpenImage) {
  const { store } = host;
  const strip = element("div", { class: "tiles" });
  const promise = element("div", { class: "promise", "data-testid": "measured" });
  const stats = SHARES.map(([label, color]) =>
    element("div", { class: color ? "stat keyed" : "stat", style: color && `--tint:var(--${color})` }, element("span", {}, label), element("strong")),
  );
  const sharesTitle = element("figcaption");
  const shares = element("figure", { class: "shares" }, sharesTitle, element("div", { class: "stats" }, stats));
  const note = element("div", { "data-testid": "model-note" });
  const byModel = new Map();
  let isFetching = false;

  function paint() {
    const { model, split, alpha } = store.values;
    const known = byModel.get(`${model} ${split}`);
    const now = known?.byAlpha.find(({ at }) => at === Number(alpha));
    promise.classList.toggle("stale", !now);
    if (now) {
      setHtml(promise, now.promise);
      stats.forEach((stat, index) => setText(stat.lastChild, now.shares[index]));
    } else fetchMore();
    if (known && strip.source !== `${model} ${split}`) {
      strip.source = `${model} ${split}`;
      setHtml(note, known.note);
      setText(sharesTitle, `All ${known.testCount.toLocaleString("en")} test images`);
      strip.classList.toggle("named", known.named);
      strip.replaceChildren(...known.strip.map(tile));
    }
    known?.strip.forEach(({ sets }, index) => {
      const [node, set] = [strip.children[index], atAlpha(sets, store)];
      if (!set || node.shown === set) return;
      node.shown = set;
      node.style.setProperty("--tint", set.tint);
      node.lastChild.textContent = set.text;
    });
  }

  const tile = ({ picture, name, values }) =>
    element("button", { type: "button", onclick: () => (store.set(values), onOpenImage()) }, element("img", { src: picture, alt: name }), element("span"));

  // The table has every stop of the slider. An α that was typed between two stops is asked for.
  async function fetchMore() {
    const { model, split, alpha } = store.values;
    const { low, high } = store.controls.alpha;
    const isReadable = alpha >= low && alpha <= high && ["model", "split"].every((key) => store.controls[key].options.some(([option]) => option === store.values[key]));
    if (isFetching || !isReadable) return;
    isFetching = true;
    try {
      const address = new URL(`live/measured.json?${new URLSearchParams({ model, split, alpha })}`, location.href);
      byModel.set(`${model} ${split}`, await (await fetch(address)).json());
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    isFetching = false;
    if (!host.signal.aborted) paint();
  }

  store.watch((changed) => ["model", "split", "alpha"].some((key) => changed.includes(key)) && paint());
  const title = element("figcaption", {}, element("span", {}, "Test images, from hard to easy. A ✕ marks a set that misses the true label."));
  return { strip: element("figure", { class: "strip", "data-testid": "strip" }, title, strip), promise, shares, note };
}
