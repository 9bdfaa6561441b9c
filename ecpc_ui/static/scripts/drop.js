// The FileDrop of ecpc_ui/kit/actions.py.

import { agrees, problemLine } from "./actions.js";
import { defineBlock } from "./blocks.js";
import { button, element } from "./dom.js";

const MOST_LISTED = 8;

const isHidden = ({ name }) => /(^|\/)(\.|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/.test(name);
const andMore = (items) => items.length > MOST_LISTED && element("li", {}, `and ${(items.length - MOST_LISTED).toLocaleString("en")} more`);

async function filesUnder(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((resolve, reject) => entry.file(resolve, reject)) }];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed a hundred entries at a time.
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) found.push(...(await filesUnder(child)));
  }
  return found;
}

// A file that misses its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());

class Drop {
  constructor(host, { key, folders }) {
    this.host = host;
    const chooser = (attributes) => {
      const input = element("input", { type: "file", hidden: "", ...attributes });
      input.onchange = () => {
        this.send([...input.files].map((file) => ({ file, name: file.webkitRelativePath || file.name })));
        input.value = "";
      };
      return input;
    };
    this.input = chooser({ "data-testid": `${key}-upload` });
    const folderInput = folders && chooser({ webkitdirectory: "", "data-testid": `${key}-folder-upload` });
    this.choose = button("", () => this.input.click());
    const choosers = element("div", { class: "actions" }, this.choose, folders && button("Choose a folder…", () => folderInput.click()));
    [this.label, this.limit] = [element("strong"), element("small")];
    this.progress = element("label", { class: "progress", hidden: "" }, element("span"), element("progress"));
    this.files = element("ul", { class: "files" });
    this.problems = problemLine("ul");
    const parts = [element("div", {}, this.label, this.limit), choosers, this.progress, this.files, this.problems, this.input, folderInput];
    this.node = Object.assign(element("div", { class: "drop", "data-testid": `${key}-drop` }, parts), { drop: this });
    this.node.ondragover = (event) => {
      event.preventDefault();
      this.node.classList.add("over");
    };
    this.node.ondragleave = () => this.node.classList.remove("over");
    this.node.ondrop = (event) => this.dropped(event);
  }

  paint(block) {
    if (JSON.stringify(block) === JSON.stringify(this.block)) return;
    this.block = block;
    Object.assign(this.input, { accept: block.accept, multiple: block.many });
    this.label.textContent = block.label;
    this.limit.textContent = block.many ? `Drop or choose them. Up to ${block.limit} each.` : `Drop or choose it. Up to ${block.limit}.`;
    this.choose.textContent = block.many ? "Choose files…" : "Choose a file…";
    const listed = block.files.slice(0, MOST_LISTED).map((name) => {
      const remove = block.removable && button("✕", () => this.remove(name), { "aria-label": `Remove ${name}`, title: "Remove" });
      return element("li", {}, element("span", { title: name }, name), remove);
    });
    this.files.replaceChildren(...listed, ...[andMore(block.files)].filter(Boolean));
  }

  async dropped(event) {
    event.preventDefault();
    this.node.classList.remove("over");
    const files = [...event.dataTransfer.files].map((file) => ({ file, name: file.name }));
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    const folder = entries.find((entry) => entry.isDirectory);
    if (!folder) return this.send(files);
    if (!this.block.folders) return this.complain([`${folder.name}: This is a folder. Choose a file instead.`]);
    const found = await Promise.all(entries.map(filesUnder)).catch(() => []);
    if (found.flat().length) this.send(found.flat());
    else this.complain([`${folder.name}: No file in it could be read.`]);
  }

  async send(given) {
    const { key, many, folders, largest, tooLarge, confirm, atomic } = this.block;
    const files = folders ? given.filter((file) => !isHidden(file)) : given;
    if (!many && files.length > 1) return this.complain(["Choose one file at a time."]);
    const refused = files.filter(({ file }) => file.size > largest).map(({ name }) => `${name}: ${tooLarge}`);
    const fitting = files.filter(({ file }) => file.size <= largest);
    this.complain(refused);
    if (!fitting.length || !(await agrees(this.host, confirm, "Continue"))) return;
    const showProgress = (index, share) => {
      const place = fitting.length > 1 ? ` (${index + 1} of ${fitting.length})` : "";
      this.progress.hidden = false;
      this.progress.firstChild.textContent = `${share < 1 ? "Sending" : "Reading"} ${fitting[index].name}${place}…`;
      this.progress.lastChild.value = (index + share) / fitting.length;
    };
    const problems = await this.host.requests.upload(key, fitting, showProgress, atomic);
    this.progress.hidden = true;
    this.complain([...refused, ...problems]);
  }

  async remove(name) {
    this.complain([await this.host.requests.act(this.block.key, { method: "DELETE", name })].filter(Boolean));
  }

  complain(problems) {
    if (problems.length) this.host.requests.clearErrors();
    if (problems.length && !this.node.isConnected) this.host.say(problems[0]);
    this.problems.replaceChildren(...problems.map((problem) => element("li", {}, problem)));
  }
}

defineBlock("drop", {
  create: ({ host }, block) => new Drop(host, block).node,
  paint: (node, block) => node.drop.paint(block),
});
