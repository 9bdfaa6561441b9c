// Controls' values, as text. A panel's own are mirrored in the page's link.

const NOT_OURS = /^(embed|utm_|fbclid|gclid)/;
const SAVE_EVERY_MS = 350;

// The values of controls marked `keep`, by page. A link that is opened afresh finds none.
const kept = new Map();

export class Values {
  constructor(host, controls) {
    this.controls = Object.fromEntries(controls.map((control) => [control.key, control]));
    this.defaults = Object.fromEntries(controls.map((control) => [control.key, control.default]));
    Object.assign(this, { host, values: { ...this.defaults }, listeners: [], directed: [], hidden: [], marks: {} });
  }

  set(values) {
    const changed = Object.keys(values).filter((key) => this.values[key] !== values[key]);
    this.values = { ...this.values, ...values };
    if (changed.length) for (const listener of this.listeners) listener(changed);
  }

  applies({ when }) {
    return !when || when[1].includes(this.values[when[0]]);
  }

  // Calls now, and after every change.
  watch(listener) {
    this.listeners.push(listener);
    listener(Object.keys(this.values));
  }

  // Calls with the keys of controls that were hidden, shown or marked.
  onDirection(listener) {
    this.directed.push(listener);
  }

  hide(keys) {
    const changed = [...keys, ...this.hidden].filter((key) => keys.includes(key) !== this.hidden.includes(key));
    this.hidden = keys;
    if (changed.length) for (const listener of this.directed) listener(changed);
  }

  // Puts ticks on a slider's track. `tints` are CSS colours for the stretches around them, so one more than the values.
  mark(key, values, tints = []) {
    if (JSON.stringify({ values, tints }) === JSON.stringify(this.marks[key])) return;
    this.marks[key] = { values, tints };
    for (const listener of this.directed) listener([key]);
  }
}

export class Store extends Values {
  constructor(host, key) {
    super(host, host.panel.controls);
    this.path = location.pathname;
    this.loadListeners = [];
    this.name = `${this.path}:${key}`;
    // A click may leave the page, and Back should find it as it was.
    addEventListener("click", () => this.unsaved && this.write(), { capture: true, signal: host.signal });
  }

  // Takes the link's values, and defaults for the rest. Returns the link's names that mean nothing here.
  load() {
    const link = [...new URLSearchParams(location.search)];
    const ours = link.filter(([key]) => Object.hasOwn(this.defaults, key));
    this.set({ ...this.defaults, ...kept.get(this.name), ...Object.fromEntries(ours) });
    this.fromLink = ours.length > 0;
    this.link = Object.fromEntries(ours);
    for (const listener of this.loadListeners) listener(this.link);
    if (this.loadListeners.length) this.write();
    return link.map(([key]) => key).filter((key) => !Object.hasOwn(this.defaults, key) && !NOT_OURS.test(key));
  }

  // Calls with the link's parameters now, and whenever another link to this page is followed.
  onLoad(listener) {
    this.loadListeners.push(listener);
    listener(this.link);
    this.write();
  }

  set(values) {
    // An undeclared key would be written to the link, and reported as unreadable on reload.
    super.set(Object.fromEntries(Object.entries(values).filter(([key]) => Object.hasOwn(this.defaults, key))));
    kept.set(this.name, Object.fromEntries(Object.entries(this.values).filter(([key]) => this.controls[key]?.keep)));
    this.unsaved = true;
    if (!this.saving) this.save();
  }

  // What the link has to say.
  query() {
    const isPrivate = (control) => control?.private || (control?.privateWhenHidden && !this.applies(control));
    return Object.entries(this.values).filter(([key, value]) => (value !== this.defaults[key] || this.controls[key]?.alwaysInUrl) && !isPrivate(this.controls[key]));
  }

  // Browsers limit how often a page may rewrite its address.
  save() {
    this.write();
    clearTimeout(this.saving);
    this.saving = setTimeout(() => {
      this.saving = null;
      if (this.unsaved) this.save();
    }, SAVE_EVERY_MS);
  }

  write() {
    this.unsaved = false;
    if (this.closed || location.pathname !== this.path) return;
    const url = new URL(location.href);
    for (const key of [...Object.keys(this.defaults), ...(this.strays ?? [])]) url.searchParams.delete(key);
    for (const [key, value] of this.query()) url.searchParams.set(key, value);
    history.replaceState(history.state, "", url);
    // A host that frames the app, as Community Cloud does, shows an address of its own. This is how Streamlit tells it.
    if (parent !== window) parent.postMessage({ stCommVersion: 1, type: "SET_QUERY_PARAM", queryParams: url.search }, "*");
  }

  close() {
    this.closed = true;
    clearTimeout(this.saving);
  }
}
