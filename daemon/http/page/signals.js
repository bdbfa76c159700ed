// What the page knows of a signal, and its words.
import { count, decimalsFor, duration, fixed, frequencyPrefix, large, measured, startText } from "./format.js";
import { KINDS, fieldText } from "./kinds.js";

/** What a signal has whatever its kind, beside its extent and strength. */
const JOINED_FIELDS = [
  { name: "rate_hz_per_s", unit: "Hz/s", label: "Rate", shown: true },
  { name: "period_s", unit: "s", label: "Period" },
  { name: "count", unit: "", label: "Repeats" },
];
const MOST_HELD = 2000;
/** Sweeps that take up less of their period than this are shown one by one. */
const SPARSE_SHARE = 0.1;

export const lowHz = (signal) => signal.frequency_hz - signal.bandwidth_hz / 2;
export const highHz = (signal) => signal.frequency_hz + signal.bandwidth_hz / 2;
export const endS = (signal) => signal.start_s + signal.duration_s;
const middleS = (signal) => signal.start_s + signal.duration_s / 2;
/** Undefined if a reload had removed its search before the page opened. */
export const kindOf = (signal) => KINDS[signal.page.kind];

/** The times and frequencies that it covers. A pulse's `time_s` is at one frequency, and its sweep reaches further. */
export function extentOf(signal) {
  const edges = { lowHz: lowHz(signal), highHz: highHz(signal) };
  const arrivalS = (hz) => signal.time_s + kindOf(signal)?.delayS?.(signal, hz, signal.frequency_hz);
  const times = [signal.start_s, endS(signal), ...Object.values(edges).map(arrivalS).filter(Number.isFinite)];
  return { startS: Math.min(...times), endS: Math.max(...times), ...edges };
}

/** The track of sweeps has two points for each stretch. */
export const stretchesOf = ({ track }) => track.flatMap((point, i) => (i % 2 ? [[track[i - 1], point]] : []));

/** A signal itself, or of sweeps that lie far apart each one, as a chirp. */
export function partsOf(signal) {
  const { class: name, bandwidth_hz: widthHz, rate_hz_per_s: rate, period_s: periodS, track } = signal;
  if (name !== "sweeps" || track.length === 0 || widthHz / Math.abs(rate) > SPARSE_SHARE * periodS) return [signal];
  const chirp = { ...signal, class: "chirp", open: false, period_s: undefined };
  chirp.detections /= signal.count;
  return (signal.page.parts ??= stretchesOf(signal).map((stretch) => {
    const [[startS], [lastS]] = stretch;
    return { ...chirp, track: stretch, start_s: startS, duration_s: lastS - startS };
  }));
}

/** The part nearest to a time. Without one, the part whose samples are likeliest to be held. */
export function partAt(signal, timeS = signal.open ? endS(signal) : signal.start_s) {
  const distance = (part) => Math.abs(middleS(part) - timeS);
  return partsOf(signal).reduce((best, part) => (distance(part) < distance(best) ? part : best));
}

/** The track of a long train has only its strongest sweeps. Any other is where a detection keeps the train's time. */
function addUnstatedSweeps(parts, periodS, detections) {
  const last = parts.at(-1);
  const turnAt = (timeS) => Math.round((timeS - middleS(last)) / periodS);
  const known = new Set(parts.map((part) => turnAt(middleS(part))));
  for (const { time_s: timeS } of detections) {
    const shiftS = turnAt(timeS) * periodS;
    if (known.has(turnAt(timeS)) || Math.abs(timeS - shiftS - middleS(last)) > last.duration_s / 2) continue;
    known.add(turnAt(timeS));
    parts.push({ ...last, start_s: last.start_s + shiftS, track: last.track.map(([atS, hz]) => [atS + shiftS, hz]) });
  }
}

/** Notes which of the detections lie within it. */
export function claimDetections(signal, detections) {
  const { startS, endS: lastS } = extentOf(signal);
  const near = detections.filter(({ search, epoch, time_s: timeS, frequency_hz: hz }) => {
    const isMeanwhile = timeS >= startS && timeS <= lastS && epoch === signal.epoch;
    return isMeanwhile && search === signal.search && !(Math.abs(hz - signal.frequency_hz) > signal.bandwidth_hz);
  });
  const parts = partsOf(signal);
  const isWhole = parts[0] === signal;
  if (!isWhole) addUnstatedSweeps(parts, signal.period_s, near);
  for (const { time_s: timeS, page } of near) {
    page.isJoined ||= isWhole || parts.some((part) => timeS >= part.start_s && timeS <= endS(part));
  }
}

function fieldsOf(signal) {
  const declared = kindOf(signal)?.signalFields ?? [];
  const joined = JOINED_FIELDS.filter(({ name }) => !declared.some((field) => field.name === name));
  const isExtent = (name) => ["frequency_hz", "duration_s", "time_s"].includes(name);
  return [...declared, ...joined].filter(({ name }) => name in signal && !isExtent(name));
}

/** With as many digits as its width calls for. */
export function frequencyText(signal) {
  const { factor, prefix } = frequencyPrefix(signal.frequency_hz);
  const decimals = decimalsFor(Math.max(signal.bandwidth_hz / 200, 0.1) / factor);
  return `${fixed(signal.frequency_hz / factor, decimals)} ${prefix}Hz`;
}

export const lengthText = (signal) => duration(signal.duration_s) + (signal.open ? " so far" : "");

/** What tells it from others of its class. */
export function summaryOf(signal, rateHz) {
  const shown = fieldsOf(signal).filter((field) => field.shown);
  const isAmbiguous = ({ unit }) => shown.length > 4 || shown.filter((other) => other.unit === unit).length > 1;
  const parts = shown.map((field) => fieldText(field, signal, rateHz, isAmbiguous(field)));
  if (signal.count && signal.period_s) parts.push(`${count(signal.count)} every ${duration(signal.period_s)}`);
  return parts.join(", ");
}

/** All its numbers, as [term, text]. */
export function numbersOf(signal, rateHz) {
  const own = fieldsOf(signal).filter(({ name }) => name !== "bandwidth_hz");
  const text = (field) => fieldText(field, signal, rateHz);
  // A kind may give one quantity in two units.
  const texts = new Map(own.map(({ name, unit, label }) => [label || name, text({ name, unit, label: "" })]));
  return [
    ["Start", startText(signal, signal.start_s)],
    ["Length", lengthText(signal)],
    ["Frequency", frequencyText(signal)],
    ["Bandwidth", measured(signal.bandwidth_hz, "Hz")],
    ...texts,
    ["S/N", `${fixed(signal.snr_db, 1)} dB`],
    ["Sigma", large(signal.sigma, 1e4)],
    ["Detections", count(signal.detections)],
    ["Index", count(signal.index)],
  ];
}

function compare(a, b) {
  return a.page.run - b.page.run || a.epoch - b.epoch || a.open - b.open || (a.open ? a.id - b.id : endS(a) - endS(b));
}

/** The last report of each signal, by their ends and the open ones last. What the page adds is under `page`. */
export class SignalList {
  all = [];
  total = 0;
  #run = 0;

  add(signal, kind) {
    const key = [this.#run, signal.epoch, signal.search, signal.id].join();
    signal.page = { key, kind, run: this.#run };
    const known = this.all.findLastIndex(({ page }) => page.key === key);
    if (known < 0) ++this.total;
    else this.all.splice(known, 1);
    this.all.splice(this.all.findLastIndex((other) => compare(other, signal) <= 0) + 1, 0, signal);
    if (this.all.length > MOST_HELD) this.all.shift();
  }

  /** A restarted service counts ids and epochs from 0 again. */
  retire() {
    ++this.#run;
    for (const { page } of this.all) page.retired = true;
  }
}
