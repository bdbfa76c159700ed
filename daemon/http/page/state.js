// How a stream fares, in the words that the header and the list of streams share.

/** How long a loss counts against a stream. */
const RECENT_S = 10;
const LOSSES = {
  samples_dropped: ["Dropping samples", "bad"],
  messages_rejected: ["Rejecting input", "bad"],
  samples_lost: ["Gaps in the input", "warn"],
};

export const rejectsAll = (status) => status.messages_rejected > 0 && status.samples_received === 0;

/** Follows one stream's counts. Its states are [text, level]. */
export class StateWatch {
  #status;
  #uptimeS;
  /** The uptime at which each of LOSSES last grew. */
  #grewAtS = {};

  update(status, uptimeS) {
    for (const key of Object.keys(LOSSES)) {
      if (status[key] > this.#status?.[key]) this.#grewAtS[key] = uptimeS;
    }
    this.#status = status;
    this.#uptimeS = uptimeS;
  }

  state(isBehind = false) {
    const status = this.#status;
    if (status && rejectsAll(status)) return LOSSES.messages_rejected;
    const recent = Object.keys(LOSSES).find((key) => this.#uptimeS - this.#grewAtS[key] < RECENT_S);
    if (recent) return LOSSES[recent];
    if (isBehind) return ["Falling behind", "warn"];
    if (status?.on_fallback) return ["On CPU fallback", "warn"];
    return status?.input_silent || !status?.samples_received ? ["No input", "idle"] : ["Searching", "good"];
  }
}
