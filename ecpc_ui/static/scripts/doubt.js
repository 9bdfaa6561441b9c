// The gauges and the Dirichlet that ecpc_ui/components/uncertainty_gauges.py describes.

import { element, setHtml, setText } from "./dom.js";
import { createTerm } from "./terms.js";

const MIN_PROBABILITY = 0.001;
const GAUGES = { dissonance: ["Conflicting evidence", "several"], uncertainty: ["Missing evidence", "empty"] };
const DEFINITION =
  "The Dirichlet distribution shows which probabilities the model finds plausible for its top labels. A spot in a corner " +
  "means one clear label. A spot between corners means conflicting evidence (dissonance). A wide haze means that evidence " +
  "is missing (uncertainty), as for an unfamiliar input. A very small spot is drawn larger.";

// For each corner of a shape, the log of its probability at every pixel.
function createGrid(width, height, toProbabilities) {
  const pixels = Array.from({ length: width * height }, (_, index) => toProbabilities(((index % width) + 0.5) / width, (Math.floor(index / width) + 0.5) / height));
  const clipped = pixels.map((point) => point.map((probability) => Math.max(probability, MIN_PROBABILITY)));
  const logs = clipped[0].map((_, corner) => Float32Array.from(clipped, (point) => Math.log(point[corner] / point.reduce((sum, value) => sum + value))));
  return { width, height, logs };
}

const CREATE_GRID = {
  triangle: () => createGrid(92, 80, (x, y) => [1 - y, (1 + y) / 2 - x, x - (1 - y) / 2]),
  line: () => createGrid(160, 1, (x) => [1 - x, x]),
};
const grids = {};

function buildGauge(key) {
  const [label, color] = GAUGES[key];
  const [level, bar] = [element("b"), element("i")];
  const node = element("div", { class: "gauge", "data-testid": key, style: `--tint:var(--${color})` }, element("p", {}, `${label} `, level), element("div", {}, bar));
  function paint(gauge) {
    setText(level, gauge?.level ?? "");
    bar.style.width = `${100 * (gauge?.fill ?? 0)}%`;
    node.dataset.value = gauge?.value ?? "";
    node.title = gauge ? `${key} ${gauge.value.toPrecision(2)}` : "";
  }
  return { key, node, paint };
}

export function buildDoubt() {
  const gauges = Object.keys(GAUGES).map(buildGauge);
  const gaugeList = element("div", { class: "gauges" }, gauges.map(({ node }) => node));
  const noEvidence = element("p", { class: "caption", hidden: "" }, "This model outputs no evidence, so it has no Dirichlet. The dot marks its probabilities.");
  const density = element("canvas");
  const marks = element("div", { class: "corners" });
  const outline = setHtml(element("div"), '<svg viewBox="0 0 2 1" preserveAspectRatio="none"><path d="M1 0 0 1H2z"/></svg>');
  const simplex = element("div", { class: "simplex triangle", role: "img", "aria-label": "The Dirichlet", "data-testid": "dirichlet" }, density, outline, marks);
  const title = element("figcaption", {}, element("span", {}, "Uncertainty"), createTerm("Dirichlet", DEFINITION));
  const pen = density.getContext("2d");
  let shadedKey;

  function shade({ shape, exponents, logNormalizer, tint }) {
    const key = `${exponents} ${tint}`;
    if (key === shadedKey) return;
    shadedKey = key;
    const { width, height, logs } = (grids[shape] ??= CREATE_GRID[shape]());
    const image = new ImageData(width, height);
    for (let index = 0; index < width * height; index++) {
      let logDensity = logNormalizer;
      for (let corner = 0; corner < logs.length; corner++) logDensity += exponents[corner] * logs[corner][index];
      // The mapping to opacity is fixed, not normalized per image, so a uniform density appears faint.
      image.data[4 * index + 3] = 255 / (1 + 2 * Math.exp(-logDensity));
    }
    if (density.width !== width) Object.assign(density, { width, height });
    pen.putImageData(image, 0, 0);
    Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: tint });
    pen.fillRect(0, 0, width, height);
  }

  function paint(doubt) {
    simplex.className = `simplex ${doubt?.shape ?? "triangle"}`;
    simplex.style.color = doubt?.tint ?? "";
    density.hidden = !doubt?.exponents;
    if (doubt?.exponents) shade(doubt);
    gaugeList.hidden = Boolean(doubt) && !doubt.exponents;
    noEvidence.hidden = !gaugeList.hidden;
    for (const gauge of gauges) gauge.paint(doubt?.[gauge.key]);
    setHtml(marks, doubt?.marks ?? "");
    const labels = [...marks.querySelectorAll("p")].map((corner) => corner.textContent);
    simplex.setAttribute("aria-label", labels.length ? `The Dirichlet over the most probable labels: ${labels.join(", ")}` : "The Dirichlet");
  }

  return { node: element("figure", { class: "card doubt" }, title, simplex, gaugeList, noEvidence), paint };
}
