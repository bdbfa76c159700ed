// The waterfall's colour scale. Levels are in tenths of a dB, as the service sends them.

/** Rising evenly in lightness, and all cool, which leaves the warm colours to the detections. */
const STOPS = [
  [7, 10, 24], [22, 34, 78], [28, 74, 128], [30, 122, 152], [58, 172, 168], [146, 218, 186], [240, 252, 240],
];

/** [level][red, green, blue, alpha], for 256 levels. */
const PALETTE = Uint8ClampedArray.from({ length: 256 * 4 }, (_, i) => {
  if (i % 4 === 3) return 255;
  const place = (Math.floor(i / 4) / 256) * (STOPS.length - 1);
  const [below, above] = [0, 1].map((step) => STOPS[Math.floor(place) + step][i % 4]);
  return below + (above - below) * (place % 1);
});

const SHADES = new Uint32Array(PALETTE.buffer);

/** A level's pixel, on the scale from `low` to `high`. */
export function shadeOf(level, { low, high }) {
  return SHADES[Math.min(Math.max(Math.floor((256 * (level - low)) / (high - low)), 0), 255)];
}

export function gradient(pen, fromX, toX) {
  const shades = pen.createLinearGradient(fromX, 0, toX, 0);
  STOPS.forEach((stop, i) => shades.addColorStop(i / (STOPS.length - 1), `rgb(${stop.join(" ")})`));
  return shades;
}

const SAMPLED_ROWS = 24;
/** The share of the rows whose peaks are on the scale. The rest may be a click of interference. */
const PEAK_SHARE = 0.98;
const MIN_RANGE = 65;
const MAX_RANGE = 1000;
/** Where the noise lies on the scale. The median stands for it, because a receiver's band edges lie far lower. */
const NOISE_PLACE = 0.2;

/** The levels {low, high} at the scale's ends, which are `rangeDb` apart, or with 0 far enough to reach the peak. */
export function levelsBetween(median, peak, rangeDb, leastRange = MIN_RANGE) {
  const noise = Math.max(median, peak - MAX_RANGE);
  const range = 10 * rangeDb || Math.max((peak - noise + 0.3 * leastRange) / (1 - NOISE_PLACE), leastRange);
  return { low: noise - NOISE_PLACE * range, high: noise + (1 - NOISE_PLACE) * range };
}

/** Those for the rows in view. It returns `current` while that is near enough, so that the picture does not flicker. */
export function fitLevels(rows, rangeDb, current) {
  const stride = Math.ceil(rows.length / SAMPLED_ROWS);
  const sampled = rows.filter((row, i) => i % stride === 0 && row.peak > row.median);
  if (sampled.length === 0) return current ?? { low: -MAX_RANGE, high: 0 };
  const quantile = (of, key, share) => Int16Array.from(of, (row) => row[key]).sort()[Math.floor(share * of.length)];
  const fitted = levelsBetween(quantile(sampled, "median", 0.5), quantile(rows, "peak", PEAK_SHARE), rangeDb);
  const isNear = (end) => Math.abs(current[end] - fitted[end]) <= (fitted.high - fitted.low) / 8;
  return current && isNear("low") && isNear("high") ? current : fitted;
}
