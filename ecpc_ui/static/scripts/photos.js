// The photos page: the ordinary layout, with the viewfinder of ecpc_ui/views/photos/bench.py.

import { problemLine } from "./actions.js";
import { defineBlock } from "./blocks.js";
import { Camera } from "./camera.js";
import { button, element } from "./dom.js";
import { ordinaryLayout } from "./layout.js";

class Viewfinder {
  constructor(host) {
    this.host = host;
    this.picture = element("img", { alt: "What the model sees", "data-testid": "photo" });
    this.problem = problemLine();
    this.chooser = element("input", { type: "file", hidden: "", "data-testid": "photo-upload" });
    this.chooser.onchange = () => this.give(this.chooser.files[0]).then(() => (this.chooser.value = ""));
    this.switch = button("Camera", () => this.switchCamera(), { "aria-pressed": "false", "data-testid": "camera" });
    this.buttons = element("div", { class: "actions" }, button("New photo…", () => this.chooser.click()), Camera.isAllowed && this.switch);
    this.caption = element("p", { class: "caption" }, "What the model sees. Drop a photo here.");
    this.node = element("figure", { class: "card viewfinder" }, this.picture, this.caption, this.buttons, this.problem, this.chooser);
    this.node.viewfinder = this;
    this.node.ondragover = (event) => event.preventDefault();
    this.node.ondrop = (event) => {
      event.preventDefault();
      this.give(event.dataTransfer.files[0]);
    };
    this.camera = new Camera({
      onPhoto: async (file) => this.node.isConnected && !host.signal.aborted && this.send(file),
      onChange: (isOn) => this.switch.setAttribute("aria-pressed", isOn),
    });
    host.store.watch((changed) => {
      if (!changed.includes("photo") || !this.node.isConnected || host.store.values.photo === this.drop?.choose.photo) return;
      this.camera.stop();
      // A photo may have been chosen far down the page.
      if (this.node.getBoundingClientRect().top < 0) this.node.scrollIntoView({ block: "center", behavior: "smooth" });
    });
    host.signal.addEventListener("abort", () => this.camera.stop());
  }

  paint({ picture, drop }) {
    if (this.picture.getAttribute("src") !== picture) {
      this.picture.src = picture;
      this.picture.dataset.revision = Number(this.picture.dataset.revision ?? 0) + 1;
    }
    this.drop = drop;
    this.chooser.accept = drop.accept;
  }

  async give(file) {
    this.camera.stop();
    if (file) await this.send(file);
  }

  // Whether the photo was taken.
  async send(file) {
    const { key, largest, tooLarge, choose } = this.drop;
    const problems = file.size > largest ? [`${file.name}: ${tooLarge}`] : await this.host.upload(key, [file], () => this.host.store.set(choose));
    this.problem.textContent = problems.join(" ");
    return !problems.length;
  }

  async switchCamera() {
    if (this.camera.isOn) this.camera.stop();
    else await this.camera.start().then((problem) => problem && (this.problem.textContent = problem));
  }
}

defineBlock("viewfinder", {
  create: ({ host }) => new Viewfinder(host).node,
  paint: (node, block) => node.viewfinder.paint(block),
});

export default ordinaryLayout;
