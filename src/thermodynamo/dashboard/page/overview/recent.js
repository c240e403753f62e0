// What the page has seen of a table or an index. Rates come from the change in its totals.

export const SAMPLES = 60;
const TOTALS = {
  read: (state) => state.read.consumed,
  write: (state) => state.write.consumed,
  throttled: (state) => state.read.throttled + state.write.throttled,
};

export class Recent {
  #last;
  /** Oldest first, by the second of the server's clock. They wait for that clock to move. */
  rates = { read: [], write: [], throttled: [] };
  /** Queued entries at each refresh. */
  backlog = [];

  add(state, seconds) {
    if (state.backlog) keep(this.backlog, state.backlog.entries);
    const last = this.#last;
    if (last && seconds === last.seconds) return;
    const totals = Object.entries(TOTALS).map(([name, read]) => [name, read(state)]);
    this.#last = { seconds, ...Object.fromEntries(totals) };
    if (!last) return;
    // Going backwards, it is a new table of the same name, or a new server.
    const isNew = seconds < last.seconds || totals.some(([name, total]) => total < last[name]);
    for (const [name, total] of totals) {
      if (isNew) this.rates[name] = [];
      else keep(this.rates[name], (total - last[name]) / (seconds - last.seconds));
    }
  }
}

function keep(samples, value) {
  if (samples.push(value) > SAMPLES) samples.shift();
}
