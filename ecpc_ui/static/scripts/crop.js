// A dialog in which the visitor drags a box around the part of a picture that should be read.

import { button, element } from "./dom.js";

const SMALLEST = 0.01;
const KEY_STEP = 0.02;
const clamp = (share) => Math.min(1, Math.max(0, share));

// `onCrop` is given [left, top, right, bottom], as shares of the picture's width and height.
export function buildCrop(onCrop) {
  const picture = element("img", { alt: "Your image", draggable: "false" });
  const frame = element("div", { class: "frame" });
  const help = "Arrow keys move the box, and with Shift they resize it.";
  const area = element("div", { class: "area", tabindex: 0, role: "application", "aria-label": help, "data-testid": "crop-area" }, picture, frame);
  const problem = element("p", { class: "problem", role: "alert" });
  const read = button("Read this part", () => onCrop(box), { class: "primary" });
  const buttons = element("div", { class: "buttons" }, element("span"), button("Cancel", () => node.close()), read);
  const node = element("dialog", { class: "crop card", "aria-label": "Crop" }, element("h2", {}, "Drag a box around the part to classify"), problem, area, buttons);
  let box, anchor;

  function place([left, top, right, bottom]) {
    if (right - left < SMALLEST || bottom - top < SMALLEST) return;
    box = [left, top, right, bottom].map(clamp);
    problem.style.visibility = "hidden"; // it was about the previous box, and removing it would move the picture
    frame.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]].map((share) => `${100 * share}%`).join(" ");
  }

  function pointOf(event) {
    const { left, top, width, height } = area.getBoundingClientRect();
    return [clamp((event.clientX - left) / width), clamp((event.clientY - top) / height)];
  }

  area.onpointerdown = (event) => {
    area.setPointerCapture(event.pointerId);
    anchor = pointOf(event);
  };
  area.onpointermove = (event) => {
    if (!anchor) return;
    const [x, y] = pointOf(event);
    place([Math.min(x, anchor[0]), Math.min(y, anchor[1]), Math.max(x, anchor[0]), Math.max(y, anchor[1])]);
  };
  area.onpointerup = area.onpointercancel = () => (anchor = null);
  area.onkeydown = (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    place(box.map((edge, index) => (event.shiftKey && index < 2 ? edge : clamp(edge + KEY_STEP * move[index % 2]))));
  };

  function open(preview, startingBox, message = "") {
    picture.src = preview;
    problem.textContent = message;
    place(startingBox ?? [0.25, 0.25, 0.75, 0.75]);
    problem.style.visibility = "";
    if (!node.open) node.showModal();
  }

  return { node, open };
}
