// Canvases, scales and axes.
import { decimalsFor, fixed, frequencyPrefix, prefixFor, tuning } from "./format.js";

const style = getComputedStyle(document.documentElement);
export const theme = Object.fromEntries(
  ["well", "line", "text", "dim", "accent", "mono"].map((name) => [name, style.getPropertyValue(`--${name}`)]),
);

/** Clears a canvas, and returns a pen that counts in CSS pixels. The plots' boxes share `left` and `right`. */
export function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  const narrow = width < 600;
  pen.font = `${narrow ? 10 : 11}px ${theme.mono}`;
  pen.textBaseline = "middle";
  return { pen, width, height, narrow, left: narrow ? 50 : 64, right: width - (narrow ? 52 : 132) };
}

/** Maps [from, to] onto [start, end]. */
export function scale(from, to, start, end) {
  const map = (value) => start + ((value - from) / (to - from)) * (end - start);
  map.invert = (position) => from + ((position - start) / (end - start)) * (to - from);
  return map;
}

/** The smallest of 1, 2 and 5 times a power of ten that is at least `least`. */
export function niceStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 5, 10].find((multiple) => multiple * decade >= least * 0.999);
}

export function ticks(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(Math.floor(to / step) - first + 1, 0) }, (_, i) => (first + i) * step);
}

/** At most about `most` round values, as [value, label]. The labels count in `factor`s. */
export function valueTicks(from, to, most, factor = 1) {
  const step = niceStep((to - from) / Math.max(most, 1));
  return ticks(from, to, step).map((value) => [value, fixed(value / factor, decimalsFor(step / factor))]);
}

export function label(pen, text, x, y, align, colour = theme.dim, maxWidth = undefined) {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y, maxWidth);
}

export function fill(pen, box, colour) {
  pen.fillStyle = colour;
  pen.fillRect(box.left, box.top, box.right - box.left, box.bottom - box.top);
}

/** A rule one pixel thick, across `box`. */
export function ruleAtY(pen, box, y, colour) {
  fill(pen, { ...box, top: Math.floor(y), bottom: Math.floor(y) + 1 }, colour);
}

export function ruleAtX(pen, box, x, colour) {
  fill(pen, { ...box, left: Math.floor(x), right: Math.floor(x) + 1 }, colour);
}

export function frame(pen, box) {
  pen.strokeStyle = theme.line;
  pen.lineWidth = 1;
  pen.strokeRect(box.left - 0.5, box.top - 0.5, box.right - box.left + 1, box.bottom - box.top + 1);
}

export function within(pen, box, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(box.left, box.top, box.right - box.left, box.bottom - box.top);
  pen.clip();
  draw();
  pen.restore();
}

export function leftAxis(pen, box, y, marks) {
  for (const [value, text] of marks) {
    ruleAtY(pen, { left: box.left - 5, right: box.left - 1 }, y(value), theme.dim);
    label(pen, text, box.left - 8, y(value), "right", theme.dim, box.left - 8);
  }
}

export function bottomAxis(pen, box, x, marks, margin = 0) {
  for (const [value, text] of marks) {
    ruleAtX(pen, { top: box.bottom + 1, bottom: box.bottom + 5 }, x(value), theme.dim);
    const hasRoom = x(value) > box.left + margin && x(value) <= box.right - Math.max(margin - 10, 0);
    if (hasRoom) label(pen, text, x(value), box.bottom + 16, "center");
  }
}

const LONGEST_TICK = 8;

/** Where whole frequencies would be too long for the margin, they count from a round one in the middle. */
export function frequencyAxis(pen, box, y, { lowHz, highHz }) {
  const most = (box.bottom - box.top) / 36;
  let { factor, prefix } = frequencyPrefix(Math.max(-lowHz, highHz));
  let marks = valueTicks(lowHz, highHz, most, factor);
  if (marks.some(([, text]) => text.length > LONGEST_TICK)) {
    const step = 10 ** Math.floor(Math.log10(highHz - lowHz));
    const originHz = step * Math.round((lowHz + highHz) / 2 / step);
    ({ factor, prefix } = prefixFor(highHz - lowHz));
    marks = valueTicks(lowHz - originHz, highHz - originHz, most, factor).map(([hz, text]) => [originHz + hz, text]);
    label(pen, `from ${tuning(originHz)}`, box.left, 6, "left");
  }
  leftAxis(pen, box, y, marks);
  label(pen, `${prefix}Hz`, box.left - 8, 6, "right", theme.text);
}

/** The shorter the span, the more decimals a time has. */
function timeLabelWidth(timeline) {
  return 6.6 * timeline.text(timeline.endS, decimalsFor(timeline.spanS / 10)).length;
}

export function timeTicks(box, timeline) {
  const room = (box.right - box.left) / (timeLabelWidth(timeline) + 12);
  return timeline.ticks(Math.min(Math.max(room, 2), 10));
}

export function timeAxis(pen, box, x, timeline) {
  bottomAxis(pen, box, x, timeTicks(box, timeline), timeLabelWidth(timeline) / 2 - 4);
  label(pen, timeline.unit, box.left - 8, box.bottom + 16, "right", theme.text);
}
