// What the page knows of each kind of search. A new kind needs an entry here.
import { element } from "./dom.js";
import { duration, fixed, frequency, measured } from "./format.js";

/** In s MHz² per unit of DM. */
const DISPERSION_CONSTANT = 1 / 2.41e-4;

/**
 * `trial` is the field that holds the trial. `outline` traces the kind's mark. `frequencyHz` is where that goes on
 * the waterfall, and `delayS`, if there is one, how much later the signal comes at another frequency.
 */
export const KINDS = {
  drift: {
    title: "Drift rate",
    unit: "Hz/s",
    trial: "rate_hz_per_s",
    glyph: "●",
    trialText: (found) => measured(found.rate_hz_per_s, "Hz/s"),
    signalText: (found, rateHz) => frequency(found.frequency_hz, Math.min(rateHz / 1e6, 1)),
    frequencyHz: (found) => found.frequency_hz,
    outline: (pen, x, y, size) => pen.arc(x, y, size, 0, 2 * Math.PI),
  },
  dispersion: {
    title: "DM",
    unit: "pc/cm³",
    unprefixed: true,
    trial: "dm",
    glyph: "◆",
    trialText: (found) => `DM ${fixed(found.dm, 3)}`,
    signalText: (found, rateHz) => `${duration(found.width / rateHz)} wide`,
    frequencyHz: (found, centreHz) => centreHz,
    delayS: (found, hz, centreHz) => DISPERSION_CONSTANT * found.dm * ((hz / 1e6) ** -2 - (centreHz / 1e6) ** -2),
    outline(pen, x, y, size) {
      for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0]]) pen.lineTo(x + 1.25 * size * dx, y + 1.25 * size * dy);
      pen.closePath();
    },
  },
  replica: {
    title: "Doppler",
    unit: "Hz",
    trial: "doppler_hz",
    glyph: "■",
    trialText: (found) => measured(found.doppler_hz, "Hz"),
    signalText: (found) => found.replica,
    frequencyHz: (found, centreHz) => centreHz + found.doppler_hz,
    outline: (pen, x, y, size) => pen.rect(x - 0.9 * size, y - 0.9 * size, 1.8 * size, 1.8 * size),
  },
};

/** None is near a colour of the waterfall. */
const SEARCH_COLOURS = ["#ffb547", "#ff7ab8", "#c4e84d", "#b79cff", "#ff8560", "#f5e6a3", "#e879f9", "#ff5d6c"];
const colours = new Map();

/** A search keeps its colour through reloads. */
export function colourOf(name) {
  if (!colours.has(name)) colours.set(name, SEARCH_COLOURS[colours.size % SEARCH_COLOURS.length]);
  return colours.get(name);
}

/** The search's mark, to stand before its name. */
export function glyphOf(name, kind) {
  const glyph = element("i", { className: "glyph", ariaHidden: "true" }, KINDS[kind].glyph);
  glyph.style.color = colourOf(name);
  return glyph;
}
