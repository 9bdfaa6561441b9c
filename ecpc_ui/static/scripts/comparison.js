// @ts-check
// The playground's two answer cards: a single best guess, and the prediction set. See views/playground/answers.py.

import { element, setText } from "./dom.js";

/**
 * @typedef {[text: string, isCorrect: boolean] | null} Outcome
 * @typedef {{ labels: string[], sentence: string, reason?: string, tint: string, outcome?: Outcome }} Answer
 * @typedef {object} SetsPayload
 * @property {string[]} classes
 * @property {number[]} pValues
 * @property {[lowestAlpha: number, sentence: string, noteIndex: number][]} steps
 * @property {[reason: string, colorName: string, outcome: Outcome][]} notes
 */

/**
 * Expand the payload into one answer per range of α, each of which applies from `at` upwards.
 * @param {SetsPayload} sets
 * @returns {(Answer & { at: number })[]}
 */
export function expandSets({ classes, pValues, steps, notes }) {
  return steps.map(([at, sentence, noteIndex]) => {
    const [reason, colorName, outcome] = notes[noteIndex];
    const labels = classes.filter((_, column) => pValues[column] > at);
    return { at, labels, sentence, reason, tint: `var(--${colorName})`, outcome };
  });
}

/**
 * Build a card. `paint(undefined, placeholder)` shows the text `placeholder` instead of an answer.
 * @param {string} className
 * @param {Record<string, string | number>} attributes
 */
export function buildAnswerCard(className, attributes) {
  const [heading, mark, chips] = [element("h2"), element("mark"), element("span")];
  const [sentence, reason] = [element("p", { class: "sentence" }), element("p", { class: "reason" })];
  const body = element("div", {}, element("div", { class: "set" }, chips), sentence, reason);
  const node = element("section", { class: `answer-card ${className}`, ...attributes }, element("header", {}, heading, mark), body);
  let paintedKey = "";

  /**
   * @param {Answer | undefined} answer
   * @param {string} [placeholder]
   */
  function paint(answer, placeholder = "") {
    const key = JSON.stringify(answer ? { ...answer, at: 0 } : placeholder);
    if (key === paintedKey) return;
    paintedKey = key;
    const labels = answer?.labels ?? [];
    chips.replaceChildren(...labels.map((label) => element("b", {}, label)));
    if (!labels.length) chips.append(element("i", {}, answer ? "empty set" : "?"));
    // The font size is inversely proportional to the square root of the text length, for a constant area.
    const length = labels.reduce((sum, label) => sum + label.length + 1.5, 0);
    node.style.setProperty("--crowding", Math.sqrt(length || 1).toFixed(2));
    node.style.setProperty("--tint", answer?.tint ?? "var(--excluded)");
    node.classList.toggle("waiting", !answer);
    node.dataset.labels = labels.join(",");
    setText(sentence, answer?.sentence ?? placeholder);
    setText(reason, answer?.reason ?? "");
    setText(mark, answer?.outcome?.[0] ?? "");
    mark.className = answer?.outcome?.[1] ? "correct" : "incorrect";
  }

  return { node, heading, paint };
}
