// Which part of the stream the plots show. Places and distances are shares of the plot, from its left and its bottom.
import { MAX_ROWS, Spectrogram } from "./spectrogram.js";

/** The shortest frame that a search can have. */
const LEAST_VOLTAGES = 64;
const LEAST_SPECTRA = 8;
const LEAST_CHANNELS = 8;
/** The narrowest view is this many bins of the longest transform. */
const LEAST_BINS = 16;
const USUAL_ROW_S = 0.05;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  setup = { searches: [] };
  spanS = 15;
  /** The span that going back to live restores. */
  liveSpanS = 15;
  /** Returns the present {timeline, spectrogram, detections}. */
  #live;
  /** While held: a copy of that, and the time at the right edge. */
  #held;
  #endS;
  /** While zoomed: {lowHz, highHz} from the centre frequency, which a retune then moves. */
  #zoomed;

  constructor(live) {
    this.#live = live;
  }

  get isHeld() {
    return Boolean(this.#held);
  }

  get isZoomed() {
    return Boolean(this.#zoomed) || this.spanS !== this.liveSpanS;
  }

  /** The scene, with a timeline of the part that is shown, and its `band` and the `wholeBand`. */
  get view() {
    const scene = this.#held ?? this.#live();
    const timeline = Object.assign(scene.timeline.copy(), { spanS: this.spanS }, this.#held && { endS: this.#endS });
    const onSky = ({ lowHz, highHz }) => ({ lowHz: timeline.centreHz + lowHz, highHz: timeline.centreHz + highHz });
    return { ...scene, timeline, band: onSky(this.#band), wholeBand: onSky(this.#wholeBand) };
  }

  get #wholeBand() {
    const { spectra, sample_rate_hz: rateHz } = this.setup;
    const halfHz = (spectra ? spectra.count * Math.abs(spectra.step_hz || 1) : rateHz) / 2;
    return { lowHz: -halfHz, highHz: halfHz };
  }

  get #band() {
    return this.#zoomed ?? this.#wholeBand;
  }

  /** A copy that is held already takes in what has come since, unless that would lose some of the picture. */
  hold() {
    const { timeline, spectrogram, detections } = this.#live();
    if (!this.#held) this.#endS = timeline.endS;
    else if (timeline.epoch !== this.#held.timeline.epoch || spectrogram.forgottenS > this.#endS - this.spanS) return;
    this.#held = { timeline: timeline.copy(), spectrogram: spectrogram.copy(), detections: detections.slice() };
  }

  release() {
    this.#held = undefined;
  }

  goLive() {
    this.release();
    this.#zoomed = undefined;
    this.spanS = this.liveSpanS;
  }

  /** A `factor` under 1 zooms in. The time at `place` stays there, except that zooming out stays live. */
  zoomTime(factor, place) {
    if (factor === 1) return;
    const spanS = this.#allowedSpanS(this.spanS * factor);
    if (this.#held || (factor < 1 && place < 1)) {
      this.hold();
      this.#endS += (1 - place) * (spanS - this.spanS);
    }
    this.spanS = spanS;
    if (this.#held) this.#endAt(this.#endS);
  }

  panTime(distance) {
    if (distance === 0 || (distance > 0 && !this.#held)) return;
    this.hold();
    this.#endAt(this.#endS + distance * this.spanS);
  }

  zoomFrequency(factor, place) {
    const { lowHz, highHz } = this.#band;
    this.#placeBand(lowHz + place * (highHz - lowHz), place, factor * (highHz - lowHz));
  }

  panFrequency(distance) {
    const { lowHz, highHz } = this.#band;
    this.#placeBand(lowHz + distance * (highHz - lowHz), 0, highHz - lowHz);
  }

  /** Holds the plots on a stretch of the epoch that `timeline` describes. An earlier epoch has no spectra left. */
  frame(timeline, { startS, endS, lowHz, highHz }) {
    if (timeline.epoch !== this.#held?.timeline.epoch) this.release();
    this.spanS = this.#allowedSpanS(endS - startS);
    this.#endS = (startS + endS + this.spanS) / 2;
    this.hold();
    if (timeline.epoch !== this.#held.timeline.epoch) {
      Object.assign(this.#held, { timeline, spectrogram: new Spectrogram() });
    }
    this.#endS = (startS + endS + this.spanS) / 2;
    this.#placeBand((lowHz + highHz) / 2 - timeline.centreHz, 0.5, highHz - lowHz);
  }

  #allowedSpanS(spanS) {
    const leastS = (this.setup.spectra ? LEAST_SPECTRA : LEAST_VOLTAGES) / this.setup.sample_rate_hz;
    return clamp(spanS, leastS, MAX_ROWS * (this.#live().spectrogram.durationS ?? USUAL_ROW_S));
  }

  #endAt(endS) {
    this.#endS = clamp(endS, 0.05 * this.spanS, this.#held.timeline.endS + this.spanS / 2);
  }

  #placeBand(hz, place, wantedHz) {
    const { spectra, sample_rate_hz: rateHz, picture } = this.setup;
    const whole = this.#wholeBand;
    const leastHz = spectra
      ? LEAST_CHANNELS * Math.abs(spectra.step_hz || 1)
      : (LEAST_BINS * rateHz) / (picture?.max_frame ?? 1024);
    const widthHz = Math.max(wantedHz, leastHz);
    const lowHz = clamp(hz - place * widthHz, whole.lowHz, whole.highHz - widthHz);
    this.#zoomed = widthHz < 0.999 * (whole.highHz - whole.lowHz) ? { lowHz, highHz: lowHz + widthHz } : undefined;
  }
}
