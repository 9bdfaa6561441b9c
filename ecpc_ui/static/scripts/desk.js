// The playground's input: the examples, the pad or picture, and the buttons and sliders below it.

import { button, element, setText } from "./dom.js";
import { UNSHIFTED, buildPad, decode } from "./pad.js";
import { buildPicture } from "./picture.js";

const SIDE = 28;

// Draws base64-encoded gray levels, or clears the canvas if `pixels` is undefined.
export function drawPixels(canvas, pixels = "") {
  if (canvas.drawnPixels === pixels) return;
  canvas.drawnPixels = pixels;
  if (canvas.width !== SIDE) canvas.width = canvas.height = SIDE;
  const image = new ImageData(SIDE, SIDE);
  decode(pixels).forEach((grey, index) => image.data.set([grey, grey, grey, 255], 4 * index));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

export function buildDesk(host, examples, sliders) {
  const { store } = host;
  const [pad, picture] = [buildPad(host), buildPicture(host)];
  const seen = element("canvas", { width: SIDE, height: SIDE, class: "pixels", "aria-hidden": "true" });
  const hint = element("p", { class: "invitation" });
  const straighten = button("Reset", () => store.set(UNSHIFTED), { title: "Remove the rotation and the noise" });
  const sheet = element("div", { class: "sheet" }, seen, pad.canvas, hint, picture.invitation);
  sheet.ondragover = (event) => event.preventDefault();
  sheet.ondrop = (event) => {
    event.preventDefault();
    picture.choose(event.dataTransfer.files[0]);
  };

  const draw = button("Draw", () => store.set({ source: "draw", ...UNSHIFTED }));
  const upload = button("Upload", () => {
    store.set({ source: "upload", ...UNSHIFTED });
    if (!picture.hasImage()) picture.invitation.click();
  });

  let scene;
  const truth = element("p", { class: "truth view", "data-testid": "truth" });
  const ask = button("", () => store.set({ model: scene.ask.model }), { hidden: "" });
  const isShifted = (values) => Object.keys(UNSHIFTED).some((key) => Number(values[key]) !== 0);

  store.watch(() => {
    const { source, drawing } = store.values;
    const isExample = source === "mnist" || source === "fashion";
    draw.setAttribute("aria-pressed", source === "draw");
    upload.setAttribute("aria-pressed", source === "upload");
    straighten.hidden = !isShifted(store.values);
    hint.hidden = source === "upload" || source === "fashion" || (source === "draw" && drawing !== "");
    hint.classList.toggle("over-picture", isExample);
    setText(hint, isExample ? "Draw here" : "Draw a digit here");
  });

  function paint(fresh, state) {
    scene = fresh;
    // A drawing shows its own strokes, unless the model sees it turned or noisy.
    seen.hidden = !scene.pixels || (state.source === "draw" && !isShifted(state));
    pad.canvas.style.opacity = seen.hidden ? 1 : 0;
    if (!seen.hidden) drawPixels(seen, scene.pixels);
    setText(truth, scene.answer?.truth ?? "");
    ask.hidden = !scene.ask;
    setText(ask, scene.ask?.label ?? "");
  }

  const sources = element("div", { class: "sources" }, examples, draw, upload);
  const beside = element("div", { class: "beside" }, truth, pad.buttons, picture.buttons, ask, straighten);
  const parts = [sources, sheet, beside, element("div", { class: "shifts" }, sliders), picture.unseen];
  return { node: element("section", { class: "input", "aria-label": "Input" }, ...parts), paint };
}
