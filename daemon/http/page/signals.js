// What the page knows of a signal, and its words.
import { count, decimalsFor, duration, fixed, frequencyPrefix, large, measured, startText } from "./format.js";
import { KINDS, fieldText } from "./kinds.js";

/** What a signal has whatever its kind, beside its extent and strength. */
const JOINED_FIELDS = [
  { name: "rate_hz_per_s", unit: "Hz/s", label: "Rate", shown: true },
  { name: "period_s", unit: "s", label: "Period" },
  { name: "count", unit: "", label: "Repeats" },
  { name: "cn0_db_hz", unit: "dB-Hz", label: "C/N₀", shown: true },
  { name: "delay_s", unit: "s", label: "Delay" },
];
const MOST_HELD = 2000;

export const lowHz = (signal) => signal.frequency_hz - signal.bandwidth_hz / 2;
export const highHz = (signal) => signal.frequency_hz + signal.bandwidth_hz / 2;
export const endS = (signal) => signal.start_s + signal.duration_s;
/** Undefined if a reload had removed its search before the page opened. */
export const kindOf = (signal) => KINDS[signal.page.kind];

/** The times and frequencies that it covers. A pulse's `time_s` is at one frequency, and its sweep reaches further. */
export function extentOf(signal) {
  const edges = { lowHz: lowHz(signal), highHz: highHz(signal) };
  const arrivalS = (hz) => signal.time_s + kindOf(signal)?.delayS?.(signal, hz, signal.frequency_hz);
  const times = [signal.start_s, endS(signal), ...Object.values(edges).map(arrivalS).filter(Number.isFinite)];
  return { startS: Math.min(...times), endS: Math.max(...times), ...edges };
}

function fieldsOf(signal) {
  const declared = kindOf(signal)?.fields ?? [];
  const joined = JOINED_FIELDS.filter(({ name }) => !declared.some((field) => field.name === name));
  const isExtent = (name) => name === "frequency_hz" || name === "duration_s";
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
  const parts = shown.map((field) => fieldText(field, signal, rateHz, shown.length > 3));
  if (signal.count && signal.period_s) parts.push(`${count(signal.count)} every ${duration(signal.period_s)}`);
  return parts.join(", ");
}

/** All its numbers, as [term, text]. */
export function numbersOf(signal, rateHz) {
  const own = fieldsOf(signal).filter(({ name }) => name !== "bandwidth_hz");
  return [
    ["Start", startText(signal, signal.start_s)],
    ["Length", lengthText(signal)],
    ["Frequency", frequencyText(signal)],
    ["Bandwidth", measured(signal.bandwidth_hz, "Hz")],
    ...own.map((field) => [field.label || field.name, fieldText({ ...field, label: "" }, signal, rateHz)]),
    ["S/N", `${fixed(signal.snr_db, 1)} dB`],
    ["Sigma", large(signal.sigma, 1e4)],
    ["Detections", count(signal.detections)],
    ["Index", count(signal.index)],
  ];
}

/** The last report of each signal, in order of their starts. What the page adds to one is under `page`. */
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
    const isBefore = ({ page, epoch, index }) => (page.run - this.#run || epoch - signal.epoch || index - signal.index) <= 0;
    this.all.splice(this.all.findLastIndex(isBefore) + 1, 0, signal);
    if (this.all.length <= MOST_HELD) return;
    const oldestEnded = this.all.findIndex(({ open, page }) => !open || page.retired);
    this.all.splice(Math.max(oldestEnded, 0), 1);
  }

  /** A restarted service counts ids and epochs from 0 again. */
  retire() {
    ++this.#run;
    for (const { page } of this.all) page.retired = true;
  }
}
