// Actions and downloads, as ecpc_ui/live/requests.py takes them. They go one by one, in the order of the clicks.

import { saveAs } from "./dom.js";
import { visitor } from "./visitor.js";

export const UNREACHABLE = "The server could not be reached. Try again in a moment.";
const FULL = 503;

export class Requests {
  constructor(host) {
    Object.assign(this, { host, queue: Promise.resolve(), waiting: 0, lastStaleId: 0 });
    host.store.watch(() => this.clearErrors());
  }

  // An error describes one attempt, so the next action or control change removes it.
  clearErrors() {
    for (const node of this.host.root?.querySelectorAll("[data-request-error]:not(:empty)") ?? []) node.replaceChildren();
  }

  // Whether a frame was asked for after every action so far had been carried out.
  isCurrent(request) {
    return !this.waiting && request.id > this.lastStaleId;
  }

  // Each of these gives the server's complaint, or "" if all went well.
  act(key, { body = () => null, ...options } = {}) {
    this.host.awaitAnswer();
    return this.inTurn(async () => (await this.send("act", key, { body: body(), ...options })).problem);
  }

  async download(key) {
    this.clearErrors();
    await this.queue;
    const { problem, blob } = await this.send("download", key, { method: "GET" });
    if (!problem) saveAs(blob, key);
    return problem;
  }

  // `files` are Files, or { file, name }. Gives a complaint for each that was refused.
  // With `isAtomic`, the server stages the files, and applies them together after the last one.
  upload(key, files, onProgress = () => {}, isAtomic = false) {
    return this.inTurn(async () => {
      const problems = [];
      const headers = isAtomic && files.length > 1 ? { "X-Selection": crypto.getRandomValues(new Uint32Array(2)).join("-") } : null;
      const commit = async (count) => (await this.send("act", key, { method: "PUT", headers: { ...headers, "X-Count": count } })).problem;
      for (const [index, given] of files.entries()) {
        const { file = given, name } = given;
        onProgress(index, 0);
        const { problem, status } = await this.send("act", key, { body: file, name, headers, onProgress: (share) => onProgress(index, share) });
        if (problem) problems.push(`${name}: ${problem}`);
        if (status && status !== FULL) continue;
        if (headers) return commit(0).then(() => [...problems, "The upload was stopped, and nothing was changed."]);
        const left = files.length - index - 1;
        if (left) return [...problems, `The ${left} after it ${left > 1 ? "were" : "was"} not sent.`];
      }
      const acceptedCount = files.length - problems.length;
      return headers && acceptedCount ? [await commit(acceptedCount), ...problems].filter(Boolean) : problems;
    });
  }

  inTurn(work) {
    this.clearErrors();
    this.waiting++;
    this.host.root.dataset.pending = "true";
    const done = this.queue.then(work).finally(() => {
      this.waiting--;
      this.lastStaleId = this.host.channel.lastId;
      this.host.ask();
    });
    this.queue = done.catch(() => {});
    return done;
  }

  // Unlike fetch, this reports an upload's progress.
  send(route, key, { method = "POST", body = null, name = "", headers, onProgress }) {
    const { host } = this;
    const request = new XMLHttpRequest();
    // Proxies log URLs, so private typed text is left out.
    const values = Object.entries(host.store.values).filter(([name]) => !(host.store.controls[name]?.private && host.store.controls[name].kind === "Text"));
    request.open(method, new URL(`live/${route}/${host.token}?${new URLSearchParams(values)}`, location.href));
    request.responseType = "blob";
    for (const [header, value] of Object.entries({ "X-Visitor": visitor.name, "X-Key": key, "X-Name": name, ...headers })) {
      request.setRequestHeader(header, encodeURIComponent(value));
    }
    if (onProgress) request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    return new Promise((resolve) => {
      request.onerror = request.onabort = () => resolve({ problem: UNREACHABLE });
      request.onload = async () => {
        const { status, response } = request;
        if (status === 204) visitor.stamp = request.getResponseHeader("X-Stamp") ?? "";
        const isOurs = response?.type.startsWith("text/plain");
        const problem = status < 300 ? "" : (isOurs && (await response.text())) || `The request was refused (${status} ${request.statusText}).`;
        resolve({ status, problem, blob: response });
      };
      request.send(body);
    });
  }
}
