// The stretch of the stream that the plots show: the end of the current epoch, in seconds from its index 0.
import { decimalsFor, fixed, timeOfDay } from "./format.js";
import { niceStep, ticks } from "./plot.js";

const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

export class Timeline {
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

  /** Takes in a spectrum, a detection or an event that reaches to `endS`. */
  advance(message, endS) {
    if (message.epoch < this.epoch) return;
    if (message.epoch > this.epoch) Object.assign(this, { epoch: message.epoch, endS, originNs: undefined });
    this.endS = Math.max(this.endS, endS);
    this.centreHz = message.center_frequency_hz ?? this.centreHz;
    if (message.time_ns !== undefined) this.originNs = message.time_ns - BigInt(Math.round(message.time_s * 1e9));
  }

  copy() {
    return Object.assign(new Timeline(), this);
  }

  holds(found) {
    return found.epoch === this.epoch && found.time_s >= this.startS && found.time_s <= this.endS;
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
