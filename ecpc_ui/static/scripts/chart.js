// A Plotly chart, and what clicking it does.

import { pointsOf } from "./controls.js";
import { pictureOf } from "./chart_picture.js";
import { button, element, saveAs, setHtml } from "./dom.js";
import { visit } from "./navigation.js";

let plotly;

export function loadPlotly(path) {
  plotly ??= new Promise((resolve, reject) => {
    const onerror = (error) => {
      plotly = null;
      reject(error);
    };
    document.head.append(element("script", { src: new URL(path, location.href), onload: resolve, onerror }));
  });
  return plotly;
}

export class Chart {
  constructor(store) {
    this.store = store;
    this.caption = element("figcaption");
    this.plot = element("div", { class: "plot", role: "img" });
    const save = button("↓", () => this.save(), { class: "save", title: "Save as an image", "aria-label": "Save as an image" });
    this.node = Object.assign(element("figure", { class: "card chart" }, this.caption, save, this.plot), { chart: this });
    // Plotly makes up a click at the end of a touch, beside the browser's own, and even after a scroll.
    this.plot.addEventListener("pointerdown", () => (this.pressed = true));
    this.plot.addEventListener("pointercancel", () => (this.pressed = false));
    this.plot.addEventListener("click", (event) => {
      if (this.pressed && this.pointAt(event)) this.pressed = false;
    });
    this.plot.addEventListener("pointermove", (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse" && !this.block.click?.points) this.pointAt(event);
    });
    // Charts far down the page wait until they are scrolled to, so that those in view keep up with the slider.
    this.watchers = [new ResizeObserver(() => this.draw()), new IntersectionObserver(() => this.draw(), { rootMargin: "100px" })];
    for (const watcher of this.watchers) watcher.observe(this.plot);
    this.beforePrint = () => this.draw(true);
    addEventListener("beforeprint", this.beforePrint);
  }

  paint(block) {
    this.block = block;
    this.wanted = JSON.stringify(block.figure);
    setHtml(this.caption, block.caption);
    this.plot.setAttribute("aria-label", block.title);
    this.plot.style.height = `${block.figure.layout.height / 16}em`;
    this.plot.classList.toggle("clickable", Boolean(block.click));
    this.draw();
  }

  draw(evenOutOfView = false) {
    const { width, height, top, bottom } = this.plot.getBoundingClientRect();
    const inView = evenOutOfView || (top <= innerHeight + 100 && bottom >= -100);
    if (!width || !inView || (this.shown === this.wanted && this.width === width)) return;
    const isFirst = !this.shown;
    [this.shown, this.width] = [this.wanted, width];
    const { data, layout } = JSON.parse(this.wanted);
    // On a projector the page's type grows, and a chart's grows with it.
    const scale = height / layout.height;
    layout.font.size *= scale;
    for (const side of Object.keys(layout.margin)) layout.margin[side] *= scale;
    window.Plotly.react(this.plot, data, { ...layout, width, height }, { displayModeBar: false, doubleClick: false, showTips: false });
    if (!isFirst) return;
    const linkAt = ({ points }) => points.find((point) => point.data.meta === "links")?.customdata;
    this.plot.on("plotly_click", (event) => linkAt(event) && visit(linkAt(event)));
    this.plot.on("plotly_hover", (event) => this.plot.classList.toggle("over-link", Boolean(linkAt(event))));
    this.plot.on("plotly_unhover", () => this.plot.classList.remove("over-link"));
  }

  async save() {
    this.draw(true);
    const name = this.block.title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60).replace(/^-|-$/g, "");
    saveAs(await pictureOf(this.node, this.caption, this.plot), `${name || "chart"}.png`);
  }

  // Whether the pointer was over the axes.
  pointAt(event) {
    const { click } = this.block;
    const { xaxis, yaxis } = this.plot._fullLayout ?? {};
    if (!click || !xaxis) return false;
    const box = this.plot.getBoundingClientRect();
    const [across, down] = [event.clientX - box.left - xaxis._offset, event.clientY - box.top - yaxis._offset];
    if (!(across >= 0 && across <= xaxis._length && down >= 0 && down <= yaxis._length)) return false;
    const at = { x: Number(xaxis.p2d(across).toPrecision(3)), y: Number(yaxis.p2d(down).toPrecision(3)) };
    const { store } = this;
    if (click.points) {
      const rows = [...pointsOf(store, click.points), `${at.x}_${at.y}_${click.label ? store.values[click.label] : 0}`];
      if (rows.length <= store.controls[click.points].most) store.set({ [click.points]: rows.join("~") });
      return true;
    }
    const moves = ["x", "y"].filter((direction) => click[direction]).map((direction) => {
      const { key, low, high, whole } = store.controls[click[direction]];
      return [key, String(Math.min(high, Math.max(low, whole ? Math.round(at[direction]) : at[direction])))];
    });
    store.set(Object.fromEntries(moves));
    return true;
  }

  close() {
    for (const watcher of this.watchers) watcher.disconnect();
    removeEventListener("beforeprint", this.beforePrint);
    if (this.shown) window.Plotly.purge(this.plot);
  }
}
