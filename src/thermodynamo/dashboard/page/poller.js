// Polls the server, and slows down if the answers take much of its time.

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

  /** An answer that is on its way is dropped, as it is from before whatever prompted this. */
  async now() {
    clearTimeout(this.#timer);
    this.#again = this.#busy;
    if (this.#busy || document.hidden) return;
    this.#busy = true;
    const startMs = performance.now();
    const outcome = await this.ask().then((answer) => ({ answer }), (error) => ({ error }));
    this.#busy = false;
    if (this.#again) return this.now();
    // A server that has gone silent is not one that we are keeping busy.
    const tookMs = outcome.error ? 0 : performance.now() - startMs;
    // One slow answer may only have waited behind other work, so it takes two to slow down.
    this.waitMs = Math.max(this.leastMs, Math.min(tookMs, this.#lastTookMs) / this.share);
    this.#lastTookMs = tookMs;
    this.#timer = setTimeout(() => this.now(), this.waitMs);
    this.show(outcome);
  }
}
