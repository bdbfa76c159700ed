// Numbers and times as text.

const PREFIXES = ["", "k", "M", "G", "T"];
const BILLION = 1_000_000_000n;
const grouped = new Intl.NumberFormat("en-US");

export const count = (number) => grouped.format(number);
export const fixed = (number, decimals) => number.toFixed(decimals).replace(/^-(?=.*[1-9])/, "−").replace("-", "");
/** At most `digits` significant digits. */
export const brief = (number, digits = 4) => String(Number(number.toPrecision(digits))).replace(/^-/, "−");
export const percent = (fraction) => `${fraction > 0 && fraction < 1e-4 ? "<0.01" : brief(100 * fraction, 3)}%`;

/** With one decimal, and `from` this size on with an exponent. */
export function large(number, from) {
  return Math.abs(number) < from ? fixed(number, 1) : number.toExponential(1).replace("-", "−");
}

/** The power of 1000 in which to write numbers of this size. */
export function prefixFor(size) {
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(size)) / 3), 0), PREFIXES.length - 1);
  return { factor: 1000 ** power, prefix: PREFIXES[power] };
}

export function quantity(number, unit, digits = 4) {
  const { factor, prefix } = prefixFor(number);
  return `${brief(number / factor, digits)} ${prefix}${unit}`;
}

/** With four digits always, for a column. */
export function measured(number, unit) {
  const { factor, prefix } = prefixFor(number);
  return `${(number / factor).toPrecision(4).replace(/^-/, "−")} ${prefix}${unit}`;
}

/** Sky frequencies are in MHz however high they are. */
export const frequencyPrefix = (hz) => prefixFor(Math.min(Math.abs(hz), 1e6));

/** With no trailing zeros. */
export function tuning(hz) {
  const { factor, prefix } = frequencyPrefix(hz);
  return `${brief(hz / factor, 11)} ${prefix}Hz`;
}

export function frequency(hz, resolutionHz = 1) {
  const { factor, prefix } = frequencyPrefix(hz);
  return `${fixed(hz / factor, decimalsFor(resolutionHz / factor))} ${prefix}Hz`;
}

/** Enough to tell numbers `step` apart. */
export const decimalsFor = (step) => Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-6), 0), 12);

export function duration(seconds, digits = 3) {
  if (seconds < 0) return `−${duration(-seconds, digits)}`;
  if (seconds < 0.9995e-3) return `${brief(seconds * 1e6, digits)} µs`;
  if (seconds < 0.9995) return `${brief(seconds * 1e3, digits)} ms`;
  if (seconds < 60) return `${brief(seconds, digits)} s`;
  return seconds < 3600 ? `${brief(seconds / 60, digits)} min` : `${brief(seconds / 3600, digits)} h`;
}

export function uptime(seconds) {
  const days = Math.floor(seconds / 86400);
  return (days > 0 ? `${days} d ` : "") + new Date(seconds * 1000).toISOString().slice(11, 19);
}

/** "2030-01-02T03:04:05.123456789", from a BigInt of nanoseconds: a Number would lose the last three digits. */
export function utc(timeNs) {
  const fraction = ((timeNs % BILLION) + BILLION) % BILLION;
  const whole = new Date(Number((timeNs - fraction) / 1_000_000n)).toISOString().slice(0, 20);
  return whole + String(fraction).padStart(9, "0");
}

export const timeOfDay = (timeNs, decimals) => utc(timeNs).slice(11, decimals > 0 ? 20 + decimals : 19);

/** When a result is, to the microsecond: its UTC, or else `timeS`. */
export const startText = ({ time_ns: timeNs }, timeS) =>
  timeNs === undefined ? `${fixed(timeS, 6)} s` : timeOfDay(timeNs, 6);
