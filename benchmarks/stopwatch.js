// Times each input until the frame that shows its result has been painted. Injected into pages by the benchmarks.
window.stopwatch ??= {
  times: [],
  changes: 0,
  start(selector, events) {
    this.stop?.abort();
    this.watcher?.disconnect();
    Object.assign(this, { times: [], changes: 0, began: null, stop: new AbortController() });
    const options = { capture: true, signal: this.stop.signal };
    for (const name of events) addEventListener(name, (event) => (this.began ??= event.timeStamp), options);
    const reading = () => {
      const node = document.querySelector(selector);
      return node?.dataset.revision ?? node?.textContent;
    };
    let last = reading();
    this.watcher = new MutationObserver(() => {
      if (reading() === last) return;
      last = reading();
      this.changes += 1;
      const { began } = this;
      this.began = null;
      // A message posted from an animation frame arrives just after that frame is painted.
      if (began) requestAnimationFrame(() => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = () => this.times.push(performance.now() - began);
        port2.postMessage(0);
      });
    });
    this.watcher.observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ["data-revision"] });
  },
};
