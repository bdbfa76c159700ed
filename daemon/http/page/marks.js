// Detections on the plots.
import { colourOf, markOf } from "./kinds.js";
import { theme } from "./plot.js";

/** Strokes the current path over a dark edge, so that it shows on any colour. */
export function strokeClearly(pen, colour, width) {
  for (const [style, lineWidth] of [["#000a", width + 2], [colour, width]]) {
    pen.strokeStyle = style;
    pen.lineWidth = lineWidth;
    pen.stroke();
  }
}

/** A vetoed detection is grey. */
export const markColour = (found) => (found.veto ? theme.dim : colourOf(found.search));

/** Hollow, so that the signal shows through. */
export function ring(pen, kind, colour, x, y, size) {
  pen.beginPath();
  markOf(kind).outline(pen, x, y, size);
  strokeClearly(pen, colour, 1.6);
}

/** Stronger detections are larger. */
export function dot(pen, found, x, y) {
  pen.beginPath();
  markOf(found.kind).outline(pen, x, y, Math.min(Math.max(1.4 * Math.log10(-found.log10_p) + 0.6, 2), 5.5) || 2);
  pen.fillStyle = markColour(found);
  pen.fill();
}

export function highlight(pen, x, y) {
  pen.beginPath();
  pen.arc(x, y, 13, 0, 2 * Math.PI);
  strokeClearly(pen, theme.text, 2);
}

/** Returns a test that passes only a search's first mark in each patch of pixels, so a flood is cheap to draw. */
export function thinning(pixels) {
  const taken = new Set();
  return (found, x, y) => {
    const place = `${found.search} ${Math.round(x / pixels)} ${Math.round(y / pixels)}`;
    return !taken.has(place) && taken.add(place);
  };
}
