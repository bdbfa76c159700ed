// A signal's own picture: which samples, what is taken out of them, and how it is drawn.
import { prefixFor } from "./format.js";
import { longestPictureS, samplesBetween } from "./picture.js";
import * as plot from "./plot.js";
import { endS, highHz, kindOf, lowHz, stretchesOf } from "./signals.js";
import { clamp } from "./viewport.js";

const { theme } = plot;
/** Keeps a picture quick, and within what the service saves of a long signal. */
const MOST_VALUES = 2 ** 21;
const MOST_PERIODS = 128;
const MOST_PATH_POINTS = 64;
/** On either side of a level line, in bins of the transform or in channels. */
const HALF_BINS = 24;
const PULSE_WIDTHS = 32;
const SHORTEST_FRAME = 16;
const SIZE = { columns: 320, rows: 200 };

/** Its start, or of one that is still open and too long for that, its end. */
function windowOf(signal, setup, marginS, widthHz, mostS = Infinity) {
  const quickS = MOST_VALUES / setup.channels / setup.sample_rate_hz;
  const longestS = Math.min(longestPictureS(setup, widthHz), quickS, mostS);
  const wantedS = signal.duration_s + 2 * marginS;
  const spanS = Math.min(wantedS, longestS);
  const leadS = Math.min(marginS, Math.max(spanS - signal.duration_s, spanS / 10) / 2);
  const startS = signal.open && wantedS > spanS ? endS(signal) - spanS : signal.start_s - leadS;
  return samplesBetween(signal.epoch, startS, startS + spanS, setup.sample_rate_hz);
}

function dechirped(signal, setup, path, frameS, halfHz, mostS) {
  const frame = clamp(Math.round(frameS * setup.sample_rate_hz), SHORTEST_FRAME, setup.picture.max_frame);
  const binHz = setup.spectra ? Math.abs(setup.spectra.step_hz) : setup.sample_rate_hz / frame;
  const reachHz = Math.min(Math.max(halfHz, HALF_BINS * binHz), setup.spectra ? Infinity : setup.sample_rate_hz / 2);
  const marginS = Math.max(setup.spectra ? 0 : 1.5 * frameS, signal.duration_s / 20);
  const samples = windowOf(signal, setup, marginS, 2 * reachHz, mostS);
  return { ...samples, ...SIZE, low_hz: -reachHz, high_hz: reachHz, frame, path };
}

function alongTrack(signal, setup) {
  const { rate_hz_per_s: rate, start_s: startS, duration_s: durationS } = signal;
  const ends = [0, 1].map((end) => [startS + end * durationS, signal.frequency_hz + rate * (end - 0.5) * durationS]);
  const track = signal.track.length === 0 && rate ? ends : signal.track;
  const stride = Math.ceil(track.length / MOST_PATH_POINTS);
  const points = track.filter((_, i) => i % stride === 0 || i === track.length - 1);
  const path = points.filter(([timeS], i) => i === 0 || timeS > points[i - 1][0] + 1e-9);
  // About the span in which it was found.
  const frameS = signal.duration_s / Math.max(signal.detections / 2, 1);
  // A match's echoes lie beside it, each as far as it is late.
  const halfHz = track === ends ? signal.bandwidth_hz / 8 : 0;
  return path.length > 1 && dechirped(signal, setup, path, frameS, halfHz);
}

/** One sweep is taken out over and over, so that those which are shifted against it stand higher or lower. */
function alongSweeps(signal, setup) {
  const { rate_hz_per_s: rate, period_s: periodS, bandwidth_hz: widthHz } = signal;
  const sweepS = Math.min(widthHz / Math.abs(rate), periodS);
  const stretch = stretchesOf(signal).find(([from, to]) => (to[1] - from[1]) * rate > 0);
  const [middleS, middleHz] = stretch
    ? [0, 1].map((i) => (stretch[0][i] + stretch[1][i]) / 2)
    : [signal.start_s + sweepS / 2, signal.frequency_hz];
  const startS = middleS + (signal.frequency_hz - middleHz) / rate - sweepS / 2;
  const path = [startS, startS + periodS].map((timeS) => [timeS, middleHz + rate * (timeS - middleS)]);
  return { ...dechirped(signal, setup, path, sweepS / 2, 1.05 * widthHz, MOST_PERIODS * periodS), period_s: periodS };
}

/** Its cells are as large as it takes for the pulse to show in each. */
function dedispersed(signal, setup, dm) {
  const sampleS = 1 / setup.sample_rate_hz;
  const widthS = Math.max(signal.width_s ?? signal.duration_s, (setup.spectra ? 2 : 4) * sampleS);
  const pulses = signal.period_s ? signal.duration_s / signal.period_s : 1;
  const pulse = { epoch: signal.epoch, start_s: signal.time_s ?? signal.start_s, duration_s: 0 };
  const samples = signal.period_s
    ? windowOf(signal, setup, 0, signal.bandwidth_hz, 4 * signal.period_s)
    : windowOf(pulse, setup, (PULSE_WIDTHS * widthS) / 2, signal.bandwidth_hz);
  return {
    ...samples,
    columns: Math.min(((samples.end - samples.first) * sampleS) / (widthS / 2), SIZE.columns),
    rows: clamp(signal.sigma ** 2 / pulses / 16, 4, 64),
    low_hz: lowHz(signal),
    high_hz: highHz(signal),
    frame: SHORTEST_FRAME,
    dm,
    reference_hz: signal.reference_frequency_hz || signal.frequency_hz,
  };
}

function asReceived(signal, setup) {
  const halfHz = 0.7 * signal.bandwidth_hz || setup.sample_rate_hz / 2;
  const marginS = signal.duration_s / 10 + SHORTEST_FRAME / setup.sample_rate_hz;
  const samples = windowOf(signal, setup, marginS, 2 * halfHz);
  return { ...samples, ...SIZE, low_hz: signal.frequency_hz - halfHz, high_hz: signal.frequency_hz + halfHz };
}

/** The `request` for its picture, and a `title` that says what was taken out. */
export function planPortrait(signal, setup) {
  const dm = signal[kindOf(signal)?.dmField];
  if (dm !== undefined && lowHz(signal) > 0) return { title: "Dedispersed", request: dedispersed(signal, setup, dm) };
  const request = (signal.rate_hz_per_s && signal.period_s ? alongSweeps : alongTrack)(signal, setup);
  return request ? { title: "Dechirped", request } : { title: "As received", request: asReceived(signal, setup) };
}

/** Mean power, on a linear scale from the least to the most. An upright one runs from the bottom. */
function drawTrace(pen, box, levels, isUpright) {
  const powers = [...levels].map((level) => 10 ** (level / 100));
  const known = powers.filter(Number.isFinite);
  const height = plot.scale(Math.min(...known), Math.max(...known), 0.08, 0.92);
  const [x, y] = [plot.scale(0, 1, box.left, box.right), plot.scale(0, 1, box.bottom, box.top)];
  plot.fill(pen, box, theme.well);
  pen.beginPath();
  powers.forEach((power, i) => {
    const point = [(i + 0.5) / powers.length, height(power)];
    const [across, up] = isUpright ? point.reverse() : point;
    pen.lineTo(x(across), y(up));
  });
  Object.assign(pen, { strokeStyle: theme.accent, lineWidth: 1.2, lineJoin: "round" }).stroke();
  plot.frame(pen, box);
}

/** Time counts from its start or its arrival. A pulse has its profile above, and anything else its spectrum beside. */
export function drawPortrait(canvas, picture, signal, { dm, path }, isSmooth) {
  const isPulse = dm !== undefined;
  const { pen, width, height } = plot.begin(canvas);
  if (!picture) return;
  const box = { left: 52, right: width - (isPulse ? 1 : 40), top: isPulse ? 52 : 18, bottom: height - 22 };
  const originS = signal.time_s ?? signal.start_s;
  const [fromS, toS] = [picture.startS, picture.endS].map((timeS) => timeS - originS);
  const x = plot.scale(picture.startS, picture.endS, box.left, box.right);
  const y = plot.scale(picture.lowHz, picture.highHz, box.bottom, box.top);
  plot.fill(pen, box, theme.well);
  picture.draw(pen, x, y, picture.levels(0, 1), isSmooth);
  plot.frame(pen, box);

  if (path) {
    const { factor, prefix } = prefixFor(picture.highHz);
    plot.leftAxis(pen, box, y, plot.valueTicks(picture.lowHz, picture.highHz, 5, factor));
    plot.label(pen, `${prefix}Hz`, box.left - 8, 6, "right", theme.text);
    plot.label(pen, "from its track", box.left, 6, "left");
  } else {
    plot.frequencyAxis(pen, box, y, picture);
  }
  const [factor, unit] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([size]) => toS >= size || size === 1e-6);
  plot.bottomAxis(pen, box, plot.scale(fromS, toS, box.left, box.right), plot.valueTicks(fromS, toS, 5, factor));
  plot.label(pen, unit, box.left - 14, box.bottom + 16, "right", theme.text);

  const strip = isPulse ? { ...box, top: 14, bottom: box.top - 4 } : { ...box, left: box.right + 4, right: width - 1 };
  drawTrace(pen, strip, isPulse ? picture.profile : picture.spectrum, !isPulse);
}
