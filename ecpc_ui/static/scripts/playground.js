// The playground's layout. The first screen has the input, both answers, the p-values with α, and the Dirichlet.

import { atAlpha, buildFits } from "./answer.js";
import { buildAnswerCard, expandSets } from "./comparison.js";
import { buildControl, buildPresets } from "./controls.js";
import { buildDesk } from "./desk.js";
import { element, setText } from "./dom.js";
import { buildDoubt } from "./doubt.js";
import { buildSections } from "./sections.js";
import { createTerm } from "./terms.js";

const CLOTHES_MODEL = "fashion";
const KEPT_BY_EXAMPLES = ["alpha", "model", "drawing", "picture", "clothes_picture", "numbers", "explanation_visible"];
// Since version 0.2.0, a link that sets controls but names no image shows these.
const LINK_IMAGES = { digits: { source: "mnist", digit: "5745" }, clothes: { source: "fashion", item: "155" } };

// Each type of model has its own row of examples.
function buildExamples({ panel, store }, isShifted) {
  return [false, true].map((isClothes) => {
    const presets = panel.presets.filter(({ values }) => (values.model === CLOTHES_MODEL) === isClothes && Boolean(values.rotation || values.noise) === isShifted);
    const node = buildPresets(presets, store, { title: isShifted ? "More examples" : "Examples", keep: KEPT_BY_EXAMPLES });
    store.watch(() => (node.hidden = (store.values.model === CLOTHES_MODEL) !== isClothes));
    return node;
  });
}

// Returns the control values that select an image, for a link with the parameters `link`.
function selectInitialImage({ panel, store }, link) {
  if ("source" in link) return link.source === "draw" && !link.drawing ? { drawing: "" } : {};
  if (link.drawing) return {};
  const isClothes = store.values.model === CLOTHES_MODEL;
  if ("item" in link && (isClothes || !("digit" in link))) return { source: "fashion" };
  if ("digit" in link) return { source: "mnist" };
  if (store.values.drawing) return {};
  return Object.keys(link).length ? LINK_IMAGES[isClothes ? "clothes" : "digits"] : panel.presets[0].values;
}

// The slider's track continues the axis of the p-values, and its label explains α.
function buildAlphaControl({ store, signal }) {
  const { label, help } = store.controls.alpha;
  const node = buildControl({ ...store.controls.alpha, help: "" }, store, signal);
  node.querySelector("label").replaceWith(createTerm(label, help));
  node.querySelector("[type=range]").setAttribute("aria-label", label);
  return node;
}

export default function playgroundLayout(host) {
  const { store, signal } = host;
  const control = (key) => buildControl(store.controls[key], store, signal);
  store.onLoad((link) => store.set(selectInitialImage(host, link)));

  const desk = buildDesk(host, buildExamples(host, false), [control("rotation"), control("noise")]);
  const guessCard = buildAnswerCard("guess", { "data-testid": "best-guess", "data-announce": "" });
  const setCard = buildAnswerCard("prediction", { "data-testid": "prediction-set", "data-announce": "", "data-labels": "", "data-revision": 0 });
  const [fits, doubt] = [buildFits(), buildDoubt()];
  const guarantee = element("p", { class: "guarantee view", "data-testid": "guarantee" });
  fits.node.append(buildAlphaControl(host), guarantee);
  for (const part of [guessCard.node, setCard.node, fits.plot, doubt.node]) part.classList.add("view");
  const node = element("div", { class: "bench" }, desk.node, element("div", { class: "answers" }, guessCard.node, setCard.node), fits.node, doubt.node);

  let scene = {};
  let sets = [];
  let placeholder = "";
  let sections;

  function followAlpha() {
    const [alpha, set] = [Number(store.values.alpha), atAlpha(sets, store)];
    setCard.paint(set, placeholder);
    fits.cut(alpha, set?.tint ?? "var(--one)");
    setText(guarantee, scene.answer?.guarantee.replace("{coverage}", `${Number((100 * (1 - alpha)).toPrecision(10))}%`) ?? "");
    sections?.paintAnswer(scene, set);
  }
  store.watch((changed) => changed.includes("alpha") && followAlpha());

  return {
    node,
    localKeys: ["alpha"],
    paint([first, ...explanation], state) {
      if (first.kind !== "scene") host.say(new DOMParser().parseFromString(first.html, "text/html").body.textContent);
      const hadAnswer = Boolean(scene.answer);
      scene = first;
      const { answer, titles = [] } = scene;
      sets = answer ? expandSets(answer.sets) : [];
      placeholder = state.source === "upload" ? "Choose an image" : "Draw a digit";
      sections ??= buildSections(host, node, buildExamples(host, true));

      [guessCard, setCard].forEach(({ heading }, index) => setText(heading, titles[index] ?? ""));
      guessCard.paint(answer && { ...answer.guess, labels: [answer.guess.label], tint: "var(--excluded)" });
      node.classList.toggle("named", state.model === CLOTHES_MODEL);
      desk.paint(scene, state);
      doubt.paint(answer?.doubt);
      fits.paint(answer && { fits: answer.sets.classes.map((name, column) => [name, answer.sets.pValues[column]]) });
      store.mark("alpha", sets.slice(1).map(({ at }) => at), sets.map(({ tint }) => tint));
      followAlpha();
      if (state.explanation_visible === "1") sections.paintExplanation(explanation);
      if (answer || hadAnswer) setCard.node.dataset.revision = Number(setCard.node.dataset.revision) + 1;
    },
  };
}
