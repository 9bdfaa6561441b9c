// @ts-check
// Flow control for frame requests. The window covers one round trip at the display's rate, and shrinks when replies
// arrive late, so that a slow server, link or browser drops frames instead of queueing them.

const FRAME_MS = 1000 / 60;
const SPARE_REQUESTS = 2;
const MAX_SIZE = 24;
// A reply is late after LATE_FACTOR * minimum round trip + LATE_MARGIN_MS.
const LATE_FACTOR = 1.25;
const LATE_MARGIN_MS = 40;

/** @typedef {{ id: number, beat?: boolean }} FrameRequest */

export class SendWindow {
  /** @type {{ request: FrameRequest, sentAt: number }[]} */
  inFlight = [];
  size = 1;
  minRoundTripMs = Infinity;

  get isEmpty() {
    return this.inFlight.length === 0;
  }

  get isFull() {
    return this.inFlight.length >= this.size;
  }

  /** Whether any request in flight is not a heartbeat. */
  get expectsFrame() {
    return this.inFlight.some(({ request }) => !request.beat);
  }

  /**
   * Return the milliseconds until the next request is due. Pacing spreads the window evenly over a round trip.
   * @param {number} now
   */
  getDelay(now) {
    const last = this.inFlight.at(-1);
    return last ? last.sentAt + Math.min(this.minRoundTripMs, MAX_SIZE * FRAME_MS) / this.size - now : 0;
  }

  /**
   * @param {FrameRequest} request
   * @param {number} now
   */
  add(request, now) {
    this.inFlight.push({ request, sentAt: now });
  }

  /**
   * Remove request `id` and all older ones, which the server has dropped. Return it, or null if it is not in flight.
   * @param {number} id
   * @param {number} now
   */
  acknowledge(id, now) {
    const index = this.inFlight.findIndex(({ request }) => request.id === id);
    if (index < 0) return null;
    const { request, sentAt } = this.inFlight[index];
    this.resize(now - sentAt, index + 1);
    this.inFlight.splice(0, index + 1);
    return request;
  }

  /**
   * @param {number} roundTripMs
   * @param {number} requestCount The answered request and those that it superseded.
   */
  resize(roundTripMs, requestCount) {
    const isFirst = this.minRoundTripMs === Infinity;
    this.minRoundTripMs = Math.min(this.minRoundTripMs, roundTripMs);
    const limit = Math.min(MAX_SIZE, Math.ceil(this.minRoundTripMs / FRAME_MS) + SPARE_REQUESTS);
    const isLate = roundTripMs > LATE_FACTOR * this.minRoundTripMs + LATE_MARGIN_MS;
    this.size = isFirst ? limit : Math.max(1, Math.min(limit, this.size + (isLate ? -requestCount : 1)));
  }

  clear() {
    this.inFlight = [];
  }
}
