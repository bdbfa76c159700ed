// Signals on the waterfall: a line along a track or a pulse's sweep, and a box around anything else.
import { colourOf } from "./kinds.js";
import { ring, strokeClearly } from "./marks.js";
import { label, theme } from "./plot.js";
import { extentOf, kindOf, partsOf, stretchesOf } from "./signals.js";
import { clamp } from "./viewport.js";

const SWEEP_POINTS = 16;
/** Anything smaller gets its kind's mark. */
const LEAST_PIXELS = 12;
/** A box stands clear of its signal. */
const MARGIN_PIXELS = 3;
const LEAST_PERIOD_PIXELS = 24;
const MOST_LABELS = 24;

/** The way of a signal with a DM across a band, as [time, frequency]. */
export function sweepOf(found, delayS, timeS, centreHz, widthHz) {
  return Array.from({ length: SWEEP_POINTS + 1 }, (_, i) => {
    const hz = centreHz + (i / SWEEP_POINTS - 0.5) * widthHz;
    return [timeS + delayS(found, hz, centreHz), hz];
  });
}

/** One part of a signal in pixels: its `bounds`, its `lines`, and whether it `isBoxed`, `isSmall` or `isPulse`. */
function shapeOf(signal, part, x, y) {
  const extent = extentOf(part);
  const bounds = { left: x(extent.startS), right: x(extent.endS), top: y(extent.highHz), bottom: y(extent.lowHz) };
  const delayS = kindOf(part)?.delayS;
  const isSweeps = part.class === "sweeps";
  const isPulse = Boolean(delayS) && "time_s" in part;
  let lines = part.track.length > 1 ? [part.track] : [];
  if (isSweeps) lines = x(part.period_s) - x(0) >= LEAST_PERIOD_PIXELS ? stretchesOf(part) : [];
  if (isPulse) lines = [sweepOf(part, delayS, part.time_s, part.frequency_hz, part.bandwidth_hz)];
  const isSmall = Math.max(bounds.right - bounds.left, bounds.bottom - bounds.top) < LEAST_PIXELS;
  const inPixels = lines.map((line) => line.map(([timeS, hz]) => [x(timeS), y(hz)]));
  return { signal, bounds, lines: inPixels, isSmall, isPulse, isBoxed: !isSmall && (isSweeps || lines.length === 0) };
}

export const shapesOf = (signal, x, y) => partsOf(signal).map((part) => shapeOf(signal, part, x, y));

function distanceToLine(line, { x, y }) {
  const distances = line.slice(1).map(([toX, toY], i) => {
    const [fromX, fromY] = line[i];
    const [dx, dy] = [toX - fromX, toY - fromY];
    const along = clamp(((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy) || 0, 0, 1);
    return Math.hypot(fromX + along * dx - x, fromY + along * dy - y);
  });
  return Math.min(...distances);
}

/** The signals within reach of a point: the nearest lines first, and then the smallest boxes. */
export function signalsAt(shapes, point, reach) {
  const ranked = shapes.map(({ signal, bounds: { left, right, top, bottom }, lines, isBoxed, isSmall }) => {
    const outside = Math.hypot(point.x - clamp(point.x, left, right), point.y - clamp(point.y, top, bottom));
    const isByBounds = isBoxed || isSmall || outside > reach;
    const distance = isByBounds ? outside : Math.min(...lines.map((line) => distanceToLine(line, point)));
    return { signal, distance, rank: isBoxed ? reach + (right - left) * (bottom - top) : distance };
  });
  const near = ranked.filter(({ distance }) => distance <= reach);
  return [...new Set(near.sort((a, b) => a.rank - b.rank).map(({ signal }) => signal))];
}

/** An edge that lies far outside the plot is brought near, and a band's own edge just inside. */
function boxWithin({ left, right, top, bottom }, box) {
  const [x0, x1] = [Math.max(left - MARGIN_PIXELS, box.left - 9), Math.min(right + MARGIN_PIXELS, box.right + 9)];
  const y0 = top < box.top - 2 ? box.top - 9 : Math.max(top - MARGIN_PIXELS, box.top + 1);
  const y1 = bottom > box.bottom + 2 ? box.bottom + 9 : Math.min(bottom + MARGIN_PIXELS, box.bottom - 1);
  return [x0, y0, x1 - x0, y1 - y0];
}

/** Over detail, a line is dotted so that the signal shows through. */
function drawShape(pen, box, { signal, bounds, lines, isBoxed, isSmall, isPulse }, isSelected, overDetail) {
  const colour = isSelected ? theme.text : colourOf(signal.search);
  const width = isSelected ? 2.4 : 1.6;
  const mark = (place) => ring(pen, signal.page.kind, colour, ...place, isSelected ? 8 : 6);
  if (isSmall) return mark([(bounds.left + bounds.right) / 2, (bounds.top + bounds.bottom) / 2]);
  if (isBoxed) {
    pen.beginPath();
    pen.rect(...boxWithin(bounds, box));
    strokeClearly(pen, colour, width);
  }
  pen.beginPath();
  for (const line of lines) line.forEach((point, i) => (i > 0 ? pen.lineTo(...point) : pen.moveTo(...point)));
  // Dots along a line of millions of pixels would take seconds.
  const isShort = bounds.right - bounds.left + bounds.bottom - bounds.top < 1e5;
  const isDotted = (overDetail || isBoxed || isPulse) && isShort;
  pen.setLineDash(isDotted ? [3, 7] : []);
  strokeClearly(pen, isDotted ? colourOf(signal.search) : colour, isDotted ? 1.3 : width);
  pen.setLineDash([]);
  if (isPulse) mark(lines[0][SWEEP_POINTS / 2]);
}

/** Names the boxes that have room for it. */
function drawLabels(pen, box, shapes) {
  const taken = [];
  for (const { signal, bounds, isBoxed } of shapes) {
    if (!isBoxed || taken.length === MOST_LABELS) continue;
    const text = signal.class + (signal.count ? ` ×${signal.count}` : "");
    const width = pen.measureText(text).width + 8;
    const left = Math.min(Math.max(bounds.left - MARGIN_PIXELS - 1, box.left), box.right - width);
    const top = bounds.top - MARGIN_PIXELS - 16;
    const overlaps = (other) => Math.abs(other.top - top) < 15 && other.left < left + width && left < other.right;
    if (top < box.top || taken.some(overlaps)) continue;
    taken.push({ left, right: left + width, top });
    pen.fillStyle = "#000b";
    pen.fillRect(left, top, width, 14);
    label(pen, text, left + 4, top + 7.5, "left", colourOf(signal.search));
  }
}

/** The stronger lie on top, and the selected one over all. */
export function drawSignals(pen, box, shapes, selected, overDetail) {
  const rank = ({ signal }) => (signal === selected ? 1e9 : signal.snr_db);
  const weakestFirst = [...shapes].sort((a, b) => rank(a) - rank(b));
  for (const shape of weakestFirst) drawShape(pen, box, shape, shape.signal === selected, overDetail);
  drawLabels(pen, box, weakestFirst.reverse());
}
