// Numbers as people type and say them.

const THOUSANDS = { ",": /^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/, ".": /^-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$/ };
const CURRENCY = /^([A-Z]{3}(?![A-Z])|[A-Z]{0,2}\$|\p{Sc})|((?<![A-Z])[A-Z]{3}|\p{Sc})$/gu;
const PLAIN = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

// Every number that the text could mean. "2,5" is 2.5, and "1,500" is 1.5 or 1500.
export function readings(typed) {
  const text = typed.trim().replace(CURRENCY, "").replace(/(\d)[\s'’](?=\d{3}(\D|$))/g, "$1").replace("−", "-").trim();
  const forms = [text.replace(",", ".")];
  if (THOUSANDS[","].test(text)) forms.push(text.replaceAll(",", ""));
  if (THOUSANDS["."].test(text)) forms.push(text.replaceAll(".", "").replace(",", "."));
  return forms.filter((form) => PLAIN.test(form)).map(Number);
}

// The value that was typed for a slider, or else a complaint.
export function read(typed, { low, high, whole, unit }) {
  const all = readings(unit ? typed.replace(unit.trim(), "") : typed);
  // Nobody writes a whole number with three decimals.
  const meant = whole && /^-?[1-9]\d{0,2}[.,]\d{3}$/.test(typed.trim()) ? [Number(typed.replace(/[.,]/, ""))] : all;
  const fitting = meant.filter((value) => value >= low && value <= high && (!whole || Number.isInteger(value)));
  if (fitting.length === 1) return { value: fitting[0] };
  // A fourth decimal rules out a thousands separator.
  const choices = fitting.map((value) => String(value).replace(/\.\d{3}$/, "$&0"));
  if (fitting.length) return { problem: `That could be ${choices.join(" or ")}. Type one of those.` };
  return { problem: `Enter a ${whole ? "whole number" : "number"} from ${low} to ${high}.` };
}

// A share in words: 0.01 is "1 in 100", and 0.027 is "27 in 1,000".
export function odds(share) {
  const isWhole = (number) => Math.abs(number - Math.round(number)) < 1e-6;
  const written = (number) => Math.round(number).toLocaleString("en");
  if (!(share > 0)) return "";
  if (isWhole(1 / share)) return `1 in ${written(1 / share)}`;
  const among = [10, 100, 1000, 10_000, 100_000].find((size) => share * size < 100 && isWhole(share * size));
  if (among) return `${written(share * among)} in ${written(among)}`;
  return share < 0.1 ? `about 1 in ${written(1 / share)}` : `about ${written(100 * share)} in 100`;
}
