// The socket to Python. A SendWindow limits the requests in flight, and the newest input goes next.

import { SendWindow } from "./send_window.js";

const FIRST_PATIENCE_MS = 15_000;
const RETRY_MS = 700;
const BEAT_MS = 10_000;

export class Channel {
  // `request()` gives what to send, and `onFrame(frame, request)` paints. `onOffline()` is told that answers have
  // stopped, and `onExpired()` that a new token is needed. `onBeat(reply)` hears from the server while the page is at
  // rest. While `isWaiting()`, the server is known to be busy with this visitor, and silence is no fault.
  constructor(handlers) {
    Object.assign(this, { ...handlers, lastId: 0, patience: FIRST_PATIENCE_MS });
    this.connect();
  }

  connect() {
    this.sendWindow = new SendWindow();
    this.socket = window.ecpcTakeSocket();
    this.socket.onopen = () => this.ask();
    this.socket.onmessage = ({ data }) => this.receive(JSON.parse(data));
    this.socket.onclose = () => this.reconnect();
    if (this.socket.readyState === WebSocket.OPEN) queueMicrotask(() => this.lastId || this.ask());
  }

  // Whether a frame is still to come.
  get isPending() {
    return this.wanted || this.sendWindow.expectsFrame;
  }

  ask() {
    this.wanted = true;
    if (this.renewing === this.request().token) return;
    if (this.sendWindow.isFull || this.socket.readyState !== WebSocket.OPEN) return;
    clearTimeout(this.pacingTimer);
    const delay = this.sendWindow.getDelay(performance.now());
    if (delay >= 1) return void (this.pacingTimer = setTimeout(() => this.ask(), delay));
    this.wanted = false;
    this.send(this.request());
  }

  beat() {
    if (this.sendWindow.isEmpty && !this.renewing && this.socket.readyState === WebSocket.OPEN) this.send({ ...this.request(), beat: true });
  }

  send(request) {
    this.renewing = null;
    const message = { id: ++this.lastId, ...request };
    const isAwaitingFrame = this.sendWindow.expectsFrame;
    this.sendWindow.add(message, performance.now());
    this.socket.send(JSON.stringify(message));
    if (!isAwaitingFrame) this.awaitReply();
  }

  // A connection can die without closing, as when a phone changes network.
  awaitReply() {
    const beat = !this.sendWindow.expectsFrame;
    clearTimeout(this.timer);
    const giveUp = () => {
      if (!beat && this.isWaiting()) return this.awaitReply();
      if (!beat) this.patience *= 2;
      this.reconnect();
    };
    this.timer = setTimeout(giveUp, beat ? BEAT_MS : this.patience);
  }

  receive(frame) {
    const answered = this.sendWindow.acknowledge(frame.id, performance.now());
    if (!answered) return;
    clearTimeout(this.timer);
    if (frame.expired) return this.renew(answered.token);
    if (this.sendWindow.isEmpty) this.timer = setTimeout(() => this.beat(), BEAT_MS);
    else this.awaitReply();
    // Python starts on the next frame while this one is painted.
    if (this.wanted) this.ask();
    if (answered.beat) this.onBeat(frame);
    else this.onFrame(frame, answered);
  }

  // After a restart or a long absence our token is unknown. Running the page's script again hands over a new one.
  renew(expiredToken) {
    this.sendWindow.clear();
    if (this.request().token !== expiredToken) return this.ask();
    this.renewing = expiredToken;
    this.onOffline();
    // The pause lets a rerun that is already under way finish first.
    this.timer = setTimeout(() => {
      this.onExpired();
      this.timer = setTimeout(() => this.renew(expiredToken), 3 * RETRY_MS);
    }, RETRY_MS);
  }

  reconnect() {
    this.close();
    this.onOffline();
    this.timer = setTimeout(() => this.connect(), RETRY_MS * (0.5 + Math.random()));
  }

  close() {
    clearTimeout(this.timer);
    clearTimeout(this.pacingTimer);
    this.sendWindow.clear();
    this.renewing = this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
  }
}
