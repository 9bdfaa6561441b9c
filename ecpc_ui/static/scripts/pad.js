// The drawing pad. Strokes live in the store, in the form that ecpc_ui/views/playground/inputs.py reads.

import { button, element } from "./dom.js";

const UNITS = 256;
const PEN = 15;
const SHORTEST_STEP = 2;

// A new input starts without the last one's rotation and noise.
export const UNSHIFTED = { rotation: "0", noise: "0", noise_mean: "0" };

const encode = (stroke) => btoa(String.fromCharCode(...stroke)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
export const decode = (text) => Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));

export function buildPad(host) {
  const { store } = host;
  const canvas = element("canvas", {
    width: 2 * UNITS,
    height: 2 * UNITS,
    role: "img",
    "aria-label": "Drawing pad. By keyboard, choose an example instead.",
    "data-testid": "digit-canvas",
  });
  const pen = canvas.getContext("2d");
  pen.scale(2, 2);
  Object.assign(pen, { lineWidth: PEN, lineCap: "round", lineJoin: "round", strokeStyle: "#fff" });
  const written = () => store.values.drawing.split(".").filter(Boolean);
  const earlier = [];
  let stroke = null;

  // An image of clothing has no "Draw here" label, so a finger scrolls over it.
  const scrollsOnTouch = () => store.values.source === "fashion";

  function extend(event) {
    const box = canvas.getBoundingClientRect();
    const unit = (offset, size) => Math.max(0, Math.min(UNITS - 1, Math.floor((offset / size) * UNITS)));
    const [x, y] = [unit(event.clientX - box.left, box.width), unit(event.clientY - box.top, box.height)];
    const { points, before, room } = stroke;
    if (points.length && Math.hypot(x - points.at(-2), y - points.at(-1)) < SHORTEST_STEP) return;
    if (points.length / 2 >= room) return host.say("The pad is full. Undo or clear to go on drawing.");
    points.push(x, y);
    // Over an example, a mere click draws nothing.
    if (store.values.source !== "draw" && points.length === 2) return;
    if (!stroke.isBegun) earlier.push(store.values.drawing);
    stroke.isBegun = true;
    store.set({ source: "draw", drawing: [...before, encode(points)].join("."), ...UNSHIFTED });
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || stroke || (event.pointerType === "touch" && scrollsOnTouch())) return;
    canvas.setPointerCapture(event.pointerId);
    const before = store.values.source === "draw" ? written() : [];
    const room = store.controls.drawing.most - before.flatMap(decode).length / 2;
    stroke = { pointer: event.pointerId, points: [], before, room };
    extend(event);
  };
  canvas.onpointermove = (event) => event.pointerId === stroke?.pointer && extend(event);
  canvas.onpointerup = canvas.onpointercancel = (event) => event.pointerId === stroke?.pointer && (stroke = null);
  canvas.onclick = () => store.values.source === "draw" || store.set({ source: "draw", ...UNSHIFTED });

  // A drawing that came in a link has no history, so it is undone stroke by stroke.
  const undo = button("Undo", () => store.set({ drawing: earlier.pop() ?? written().slice(0, -1).join(".") }));
  const clear = button("Clear", () => {
    earlier.push(store.values.drawing);
    store.set({ drawing: "", ...UNSHIFTED });
  });

  store.watch((changed) => {
    if (!changed.includes("drawing") && !changed.includes("source")) return;
    const { source, drawing } = store.values;
    undo.hidden = clear.hidden = source !== "draw";
    undo.disabled = !drawing && !earlier.length;
    clear.disabled = !drawing;
    canvas.style.touchAction = scrollsOnTouch() ? "pan-y" : "none";
    pen.clearRect(0, 0, UNITS, UNITS);
    if (source !== "draw") return;
    pen.beginPath();
    // A mangled link's drawing is about to be reset, and until then only its readable strokes are shown.
    for (const points of written().filter((text) => /^[\w-]+$/.test(text) && text.length % 4 !== 1).map(decode)) {
      pen.moveTo(points[0] - 0.01, points[1]);
      for (let index = 0; index < points.length; index += 2) pen.lineTo(points[index], points[index + 1]);
    }
    pen.stroke();
  });

  return { canvas, buttons: [undo, clear] };
}
