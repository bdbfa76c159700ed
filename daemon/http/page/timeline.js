// A stretch of an epoch, in seconds from its index 0.
import { decimalsFor, fixed, timeOfDay } from "./format.js";
import { niceStep, ticks } from "./plot.js";

const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const MOST_EPOCHS = 1000;

class Timeline {
  epoch = -1;
  endS = 0;
  spanS = 15;
  /** Of the input. */
  centreHz = undefined;
  /** UTC at time 0, if the sender gives times. */
  originNs = undefined;

  get startS() {
    return this.endS - this.spanS;
  }

  /** Takes in a message of its epoch that reaches to `endS`. Its `time_ns`, if it has one, is at `timeS`. */
  advance(message, endS, timeS) {
    this.endS = Math.max(this.endS, endS);
    this.centreHz = message.center_frequency_hz ?? this.centreHz;
    if (message.time_ns !== undefined) this.originNs = message.time_ns - BigInt(Math.round(timeS * 1e9));
  }

  copy() {
    return Object.assign(new Timeline(), this);
  }

  overlaps(epoch, startS, endS) {
    return epoch === this.epoch && endS >= this.startS && startS <= this.endS;
  }

  get unit() {
    return this.originNs === undefined ? "s" : "UTC";
  }

  /** In `unit`. */
  text(timeS, decimals) {
    if (this.originNs === undefined) return fixed(timeS, decimals);
    const half = 0.5 * 10 ** -decimals;
    return timeOfDay(this.originNs + BigInt(Math.round((timeS + half) * 1e9)), decimals);
  }

  /** At most `most` round times, as [time, label]. */
  ticks(most) {
    const least = this.spanS / most;
    const onClock = this.originNs !== undefined;
    const step = (onClock && least > 0.5 && CLOCK_STEPS_S.find((each) => each >= least)) || niceStep(least);
    const shift = onClock ? Number(this.originNs % 86_400_000_000_000n) / 1e9 : 0;
    const first = onClock ? this.startS : Math.max(this.startS, 0);
    const times = ticks(first + shift, this.endS + shift, step).map((at) => at - shift);
    return times.map((timeS) => [timeS, this.text(timeS, decimalsFor(step))]);
  }
}

/** The timeline of each recent epoch, as far as it has been heard of. */
export class Timelines {
  latest = new Timeline();
  #byEpoch = new Map();

  of(epoch) {
    return this.#byEpoch.get(epoch);
  }

  /** An epoch whose own event the page did not get is taken to have the latest one's centre. */
  advance(message, endS, timeS = message.time_s) {
    const { epoch } = message;
    if (!this.#byEpoch.has(epoch)) {
      this.#byEpoch.set(epoch, Object.assign(new Timeline(), { epoch, endS, centreHz: this.latest.centreHz }));
      if (this.#byEpoch.size > MOST_EPOCHS) this.#byEpoch.delete(this.#byEpoch.keys().next().value);
    }
    this.of(epoch).advance(message, endS, timeS);
    if (epoch > this.latest.epoch) this.latest = this.of(epoch);
  }
}
