// A chart as a PNG. Its title and legend are HTML, so they are copied onto the picture where they stand on the page.

import { element } from "./dom.js";

const SCALE = 3;

function drawWords(pen, text) {
  const style = getComputedStyle(text.parentElement);
  Object.assign(pen, { font: `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`, fillStyle: style.color, textBaseline: "middle" });
  const range = document.createRange();
  for (const word of text.data.matchAll(/\S+/g)) {
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    const { left, top, height } = range.getBoundingClientRect();
    pen.fillText(word[0], left, top + height / 2 + 1);
  }
}

function drawKey(pen, key) {
  const { left, top, height } = key.getClientRects()[0];
  const { backgroundColor, borderTopColor, width } = getComputedStyle(key, "::before");
  const [size, middle] = [parseFloat(width), top + height / 2];
  const isLine = key.classList.contains("line");
  pen.strokeStyle = isLine ? borderTopColor : backgroundColor;
  pen.lineWidth = isLine ? 3 : size;
  pen.setLineDash(key.classList.contains("dashed") ? [3, 3] : []);
  pen.stroke(new Path2D(`M${left} ${middle}h${size}`));
}

export async function pictureOf(card, caption, plot) {
  const image = element("img", { src: await window.Plotly.toImage(plot, { format: "png", width: null, height: null, scale: SCALE }) });
  await image.decode();
  const [frame, place] = [card, plot].map((node) => node.getBoundingClientRect());
  const canvas = element("canvas", { width: Math.round(SCALE * frame.width), height: Math.round(SCALE * frame.height) });
  const pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(card).backgroundColor;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(SCALE, 0, 0, SCALE, -SCALE * frame.left, -SCALE * frame.top);
  pen.drawImage(image, place.left, place.top, place.width, place.height);
  const texts = document.createTreeWalker(caption, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) drawWords(pen, texts.currentNode);
  for (const key of caption.querySelectorAll(".key")) drawKey(pen, key);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
