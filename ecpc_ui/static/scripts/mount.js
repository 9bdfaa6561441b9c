// One panel on the page: it joins the store, the socket and a layout, and says when an answer is out of date.

import "./actions.js";
import "./answer.js";
import "./drop.js";
import { discard, hasChart, paintBlocks } from "./blocks.js";
import { Channel } from "./channel.js";
import { loadPlotly } from "./chart.js";
import { element, setHtml } from "./dom.js";
import { ordinaryLayout } from "./layout.js";
import { handleClicks, revealPage } from "./navigation.js";
import { Requests, UNREACHABLE } from "./requests.js";
import { buildShareButton } from "./share.js";
import { Store } from "./store.js";
import { visitor } from "./visitor.js";

const OUT_OF_DATE_AFTER_MS = 300;
const ANNOUNCE_AFTER_MS = 500;
const DIRECTIONS = ["again", "hide", "marks", "set"];

export async function mount(parent, data) {
  const panel = JSON.parse(data.panel);
  const module = panel.script && (await import(`./${panel.script}`));
  const shown = parent.panel;
  if (shown && !shown.signal.aborted && shown.data.panel === data.panel) return shown.refresh(data);
  shown?.close();
  return (parent.panel = new Panel(parent, data, panel, module ? module.default : ordinaryLayout));
}

class Panel {
  constructor(parent, data, panel, buildLayout) {
    Object.assign(this, { data, panel, closing: new AbortController(), revision: 0 });
    const { signal } = this.closing;
    this.signal = signal;
    this.store = new Store(this, data.key);
    this.requests = new Requests(this);
    this.notice = element("p", { class: "note notice", role: "alert", "data-testid": "notice" });
    this.readLink();
    this.layout = buildLayout(this);
    parent.append(this.build());
    this.followTheme();
    if (panel.title) revealPage(this.root);

    this.channel = new Channel({
      request: () => ({ token: this.token, visitor: visitor.name, dark: this.root.dataset.theme === "dark", state: this.store.values }),
      isWaiting: () => this.requests.waiting > 0,
      onFrame: (frame, request) => this.show(frame, request),
      onBeat: ({ stamp }) => stamp === visitor.stamp || this.ask(),
      onExpired: () => this.data.rerun(),
      onOffline: () => this.setStatus("offline"),
    });
    this.store.watch((changed) => (changed.every((key) => this.layout.localKeys.includes(key)) ? this.announce() : this.ask()));
    // A message stays until the visitor moves on.
    this.root.addEventListener("pointerdown", () => (this.seen = this.notice.textContent));
    this.root.addEventListener("click", () => this.seen === this.notice.textContent && this.say(""));
    addEventListener("popstate", () => location.pathname === this.store.path && this.readLink(), { signal });
    addEventListener("offline", () => this.channel.reconnect(), { signal });
    document.addEventListener("visibilitychange", () => this.channel.beat(), { signal });
  }

  get token() {
    return this.data.token;
  }

  build() {
    const { eyebrow, title, intro, footer, layout } = this.panel;
    const below = element("div", { class: "stack footer" });
    paintBlocks(below, footer, this.store);
    this.status = element("p", { class: "status", role: "status", "data-testid": "status" });
    this.announcer = element("p", { class: "unseen", "aria-live": "polite", "data-testid": "announcer" });
    const header = element(
      "header",
      {},
      eyebrow && element("p", { class: "eyebrow" }, eyebrow),
      title && element("h1", {}, title),
      intro && setHtml(element("p", { class: "intro" }), intro),
    );
    const parts = [header, title && buildShareButton(this), this.notice, this.layout.node, below, this.status, this.announcer];
    this.root = element("div", { class: `ecpc ${layout}`, "data-testid": "panel", "data-path": location.pathname }, parts);
    handleClicks(this.root, this.store);
    return this.root;
  }

  readLink() {
    const strays = this.store.load();
    // A panel without a title shares its page, and the link, with other things.
    if (!this.panel.title || !strays.length) return;
    this.store.strays = strays;
    this.store.save();
    this.reportMangled(strays);
  }

  reportMangled(names) {
    this.mangled = [...(this.mangled ?? []), ...names.map((name) => name.slice(0, 30))].slice(0, 8);
    this.say(`Part of this link could not be read (${this.mangled.join(", ")}), so defaults are shown in its place.`);
  }

  say(message) {
    this.notice.textContent = message;
    this.seen = null;
  }

  // Asking for a style forces a layout, so it is not done for each request.
  followTheme() {
    this.root.dataset.theme = getComputedStyle(this.root).colorScheme === "dark" ? "dark" : "light";
  }

  refresh(data) {
    this.data = data;
    this.followTheme();
    this.ask();
    return this;
  }

  ask() {
    if (this.signal.aborted) return;
    clearTimeout(this.againTimer);
    this.channel.ask();
    this.awaitAnswer();
  }

  awaitAnswer() {
    this.root.dataset.pending = "true";
    this.lateTimer ??= setTimeout(() => this.root.dataset.status === "offline" || this.setStatus("late"), OUT_OF_DATE_AFTER_MS);
  }

  async show(frame, request) {
    const unreadable = frame.unreadable.filter((key) => this.store.values[key] === request.state[key]);
    if (unreadable.length) {
      if (this.store.fromLink) this.reportMangled(unreadable);
      this.store.set(Object.fromEntries(unreadable.map((key) => [key, this.store.defaults[key]])));
    }
    if (this.requests.isCurrent(request) && visitor.hasLostData(frame.stamp)) this.say(this.data.gone);
    try {
      if (!window.Plotly && hasChart(frame.blocks)) await loadPlotly(this.data.plotly);
      if (this.signal.aborted || request.id < this.painted?.id) return;
      this.painted = request;
      this.follow(frame.blocks);
      await this.layout.paint(frame.blocks.filter(({ kind }) => !DIRECTIONS.includes(kind)), request.state);
    } catch (error) {
      if (!(error instanceof Event)) throw error;
      return this.channel.reconnect(); // Plotly did not arrive
    }
    if (this.signal.aborted) return;
    Object.assign(this.root.dataset, { revision: ++this.revision, failed: Boolean(frame.failed), pending: false });
    clearTimeout(this.lateTimer);
    this.lateTimer = null;
    this.setStatus("live");
    if (this.channel.isPending) this.awaitAnswer();
    if (this.requests.waiting) this.root.dataset.pending = "true";
    this.announce();
  }

  // The directions of ecpc_ui/kit/directions.py.
  follow(blocks) {
    const [again, hide, marks, assignments] = DIRECTIONS.map((name) => blocks.filter(({ kind }) => kind === name));
    this.store.hide(hide.flatMap(({ keys }) => keys));
    for (const key of hide.flatMap(({ reset }) => reset)) this.store.set({ [key]: this.store.defaults[key] });
    for (const { key } of this.marked ?? []) if (!marks.some((block) => block.key === key)) this.store.mark(key, []);
    for (const { key, values } of (this.marked = marks)) this.store.mark(key, values);
    for (const { values } of assignments) this.store.set(values);
    clearTimeout(this.againTimer);
    if (again.length) this.againTimer = setTimeout(() => this.channel.ask(), 1000 * again[0].seconds);
  }

  // Hands files to the FileDrop with this key. Returns a message for each one that was refused.
  upload(key, files, onProgress) {
    return this.requests.upload(key, files, onProgress);
  }

  setStatus(status) {
    if (this.root.dataset.status === status) return;
    if (status === "offline") clearTimeout(this.lateTimer);
    this.root.dataset.status = status;
    this.status.textContent = { live: "", late: "Working…", offline: "Reconnecting. The faded answer may be out of date." }[status];
  }

  // Once the controls rest, so that a drag does not flood a screen reader.
  announce() {
    clearTimeout(this.announceTimer);
    this.announceTimer = setTimeout(() => {
      const parts = [...this.root.querySelectorAll("[data-announce]")].slice(0, 2);
      const answer = parts.map((part) => part.innerText.replace(/\s+/g, " ").trim()).filter(Boolean).join(". ");
      if (this.announcer.textContent !== answer) this.announcer.textContent = answer;
    }, ANNOUNCE_AFTER_MS);
  }

  // The response if all went well. Otherwise the visitor is told why not.
  async fetch(path, options) {
    const headers = { "X-Visitor": visitor.name, ...options?.headers };
    const response = await fetch(new URL(`live/${path}`, location.href), { ...options, headers }).catch(() => null);
    if (response?.ok) return response;
    this.say(response ? await response.text() : UNREACHABLE);
    return null;
  }

  close() {
    if (this.signal.aborted) return;
    this.closing.abort();
    clearTimeout(this.lateTimer);
    clearTimeout(this.againTimer);
    this.channel.close();
    this.store.close();
    discard(this.root);
  }
}
