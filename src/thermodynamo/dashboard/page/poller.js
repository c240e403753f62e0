// Polls the server, and slows down if the answers take much of its time.

import { costMs } from "./server.js";

export class Poller {
  #timer;
  #busy = false;
  #again = false;
  #lastTookMs = 0;
  /** The wait after the last answer. */
  waitMs;

  /** After each `ask`, it waits `leastMs`, or longer, so that asking takes `share` of the time. */
  constructor({ ask, show, leastMs, share }) {
    Object.assign(this, { ask, show, leastMs, share, waitMs: leastMs });
    document.addEventListener("visibilitychange", () => this.now());
  }

  /** It asks no more until `now` is called. */
  stop() {
    clearTimeout(this.#timer);
  }

  /** An answer that is on its way is dropped, as it is from before whatever prompted this. */
  async now() {
    clearTimeout(this.#timer);
    this.#again = this.#busy;
    if (this.#busy || document.hidden) return;
    this.#busy = true;
    const outcome = await this.ask().then((answer) => ({ answer }), (error) => ({ error }));
    this.#busy = false;
    if (this.#again) return this.now();
    const tookMs = costMs(outcome.answer);
    // One slow answer may only have loaded some code for the first time, so it takes two to slow down.
    this.waitMs = Math.max(this.leastMs, Math.min(tookMs, this.#lastTookMs) / this.share);
    this.#lastTookMs = tookMs;
    this.#timer = setTimeout(() => this.now(), this.waitMs);
    this.show(outcome);
  }
}
