// The controls that hold a number: dragged, typed or played.

import { button, element, newId } from "./dom.js";
import { odds, read } from "./numbers.js";

const THUMB_PX = 20;
const SLOP_PX = 6;
const AFTER_TOUCH_MS = 400;

function buildEntry(control, store, attributes) {
  const { key, low, whole } = control;
  // An iPhone's number pad has no minus sign.
  const inputmode = low < 0 ? null : whole ? "numeric" : "decimal";
  const field = element("input", { type: "text", class: "number", inputmode, autocomplete: "off", "data-testid": `${key}-entry`, ...attributes });
  const problem = element("p", { class: "problem", role: "alert" });
  // As wide as the values that a drag gives, within reason, so that the track beside it keeps still.
  const longest = Math.min(7, Math.max(...(control.stops ?? [low, control.high]).map((value) => String(value).length)));
  const show = () => {
    field.value = store.values[key];
    field.style.setProperty("--digits", Math.max(longest, field.value.length));
  };
  field.onchange = () => {
    const typed = read(field.value, control);
    if (!typed.problem) store.set({ [key]: String(typed.value) });
    problem.textContent = typed.problem ? `${typed.problem} It is still ${store.values[key]}.` : "";
    show();
  };
  store.watch((changed) => {
    if (!changed.includes(key)) return;
    problem.textContent = "";
    show();
  });
  return { entry: element("span", { class: "entry" }, field, control.unit), problem };
}

// Browsers move a slider as soon as a finger lands on it, even if that finger goes on to scroll. So a touch is ours to
// follow, and it counts only once it has moved sideways or has ended as a tap. `settle()` undoes the browser's move.
function followInput(range, choose, settle) {
  let touch = null;
  let touchEndedAt = -Infinity;
  const chooseAt = ({ clientX }) => {
    const { left, width } = range.getBoundingClientRect();
    range.value = Number(range.min) + ((range.max - range.min) * (clientX - left - THUMB_PX / 2)) / (width - THUMB_PX);
    choose();
  };
  range.oninput = (event) => (event.isTrusted && (touch || event.timeStamp - touchEndedAt < AFTER_TOUCH_MS) ? settle() : choose());
  range.onkeydown = () => ([touch, touchEndedAt] = [null, -Infinity]);
  range.onpointerdown = ({ pointerType, clientX, clientY }) => {
    touchEndedAt = -Infinity;
    touch = pointerType === "mouse" ? null : { clientX, clientY, is: "tap" };
  };
  range.onpointermove = (event) => {
    if (!touch) return;
    const [across, down] = [Math.abs(event.clientX - touch.clientX), Math.abs(event.clientY - touch.clientY)];
    if (touch.is === "tap" && Math.max(across, down) > SLOP_PX) touch.is = across > 1.5 * down ? "drag" : "scroll";
    if (touch.is === "drag") {
      touch.before ??= range.value;
      chooseAt(event);
    }
  };
  range.onpointerup = (event) => touch?.is === "tap" && chooseAt(event);
  // The browser has taken it for a scroll after all.
  range.onpointercancel = () => {
    if (touch?.before === undefined) return;
    range.value = touch.before;
    choose();
  };
  range.ontouchend = range.ontouchcancel = (event) => ([touch, touchEndedAt] = [null, event.timeStamp]);
}

export function Slider(control, store) {
  const { key, label, low, high, stops } = control;
  const id = newId();
  const travel = stops ? { min: 0, max: stops.length - 1, step: 1 } : { min: low, max: high, step: control.step };
  const range = element("input", { id, type: "range", "data-testid": `${key}-slider`, ...travel });
  const { entry, problem } = buildEntry(control, store, { "aria-label": `${label}: exact value` });
  const inWords = control.odds && element("small", { class: "odds", "data-testid": `${key}-odds` });
  const marks = element("div", { class: "marks", "aria-hidden": "true" });
  const place = (value) => (stops ? stops.findLastIndex((stop) => stop <= value) : value);
  const share = (position) => `${(100 * (position - travel.min)) / (travel.max - travel.min)}%`;

  function show() {
    const value = Number(store.values[key]);
    if (!Number.isFinite(value)) return;
    range.value = place(value);
    range.style.setProperty("--filled", share(range.value));
    range.setAttribute("aria-valuetext", `${value}${control.unit}`);
    if (inWords) inWords.textContent = odds(value);
  }

  function showMarks() {
    // A mark stands halfway between the last stop below its value and the first that reaches it.
    const position = (value) => (stops ? Math.max(0, stops.findIndex((stop) => stop >= value) - 0.5) : value);
    const { values = [], tints = [] } = store.marks[key] ?? {};
    const onTrack = values.filter((value) => value !== null && value >= low && value <= high);
    marks.replaceChildren(...onTrack.map((value) => element("i", { style: `left:${share(position(value))}` })));
    const edges = [0, ...values.map((value) => (value <= low ? "0%" : value > high ? "100%" : share(position(value)))), "100%"];
    marks.style.backgroundImage = tints.length ? `linear-gradient(to right, ${tints.map((tint, at) => `${tint} ${edges[at]} ${edges[at + 1]}`)})` : "";
    marks.classList.toggle("tinted", tints.length > 0);
  }

  followInput(range, () => store.set({ [key]: String(stops ? stops[range.value] : range.value) }), show);
  store.watch((changed) => changed.includes(key) && show());
  store.onDirection((changed) => changed.includes(key) && showMarks());
  showMarks();
  const name = element("div", { class: "name" }, element("label", { for: id }, label), inWords);
  return element("div", { class: "slider" }, name, entry, element("div", { class: "track" }, marks, range), problem);
}

export function NumberField(control, store) {
  const id = newId();
  const { entry, problem } = buildEntry(control, store, { id });
  return element("div", { class: "menu" }, element("label", { for: id }, control.label), entry, problem);
}

export function Play(control, store, signal) {
  const { key, low, high, step, stops, perSecond } = control;
  const node = Slider(control, store);
  let timer = null;
  let played;

  function advance() {
    const value = Number(store.values[key]);
    // Each step is seen, however busy the server is.
    if (store.host.root.dataset.pending === "true") return void (timer = setTimeout(advance, 5));
    if (value >= high) return pause();
    timer = setTimeout(advance, 1000 / perSecond);
    played = String(stops ? stops.find((stop) => stop > value) : Math.min(high, Number((value + step).toPrecision(10))));
    store.set({ [key]: played });
  }

  function play() {
    if (Number(store.values[key]) >= high) store.set({ [key]: String(low) });
    Object.assign(toggle, { textContent: "Pause", onclick: pause }).classList.add("playing");
    advance();
  }

  function pause() {
    clearTimeout(timer);
    Object.assign(toggle, { textContent: "Play", onclick: play }).classList.remove("playing");
  }

  const toggle = button("Play", play, { class: "primary play", "data-testid": `${key}-play` });
  store.watch((changed) => changed.includes(key) && store.values[key] !== played && pause());
  node.querySelector("input.number").onfocus = pause;
  signal.addEventListener("abort", pause);
  node.querySelector(".track").before(toggle);
  node.classList.add("playable");
  return node;
}
