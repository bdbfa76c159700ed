// How the page shows a kind of search. All of it follows from the fields and units that the kind declares.
import { element } from "./dom.js";
import { brief, duration, fixed, frequency, measured, tuning } from "./format.js";

const DM_UNIT = "pc/cm^3";
/** In s MHz² per unit of DM. */
const DM_CONSTANT = 1 / 2.41e-4;
const lagS = (hz, referenceHz) => DM_CONSTANT * ((hz / 1e6) ** -2 - (referenceHz / 1e6) ** -2);

const polygon = (corners) => (pen, x, y, size) => {
  for (const [dx, dy] of corners) pen.lineTo(x + size * dx, y + size * dy);
  pen.closePath();
};
/** Kinds take these in turn. `outline` traces the mark. */
const MARKS = [
  { glyph: "●", outline: (pen, x, y, size) => pen.arc(x, y, size, 0, 2 * Math.PI) },
  { glyph: "◆", outline: polygon([[0, -1.25], [1.25, 0], [0, 1.25], [-1.25, 0]]) },
  { glyph: "■", outline: polygon([[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]]) },
  { glyph: "▲", outline: polygon([[0, -1.2], [1.1, 0.8], [-1.1, 0.8]]) },
  { glyph: "▼", outline: polygon([[0, 1.2], [1.1, -0.8], [-1.1, -0.8]]) },
  { glyph: "►", outline: polygon([[1.2, 0], [-0.8, 1.1], [-0.8, -1.1]]) },
];

/** Units that take SI's prefixes. */
export const isPrefixed = (unit) => /^(Hz|m$)/.test(unit);

function valueText(name, value, unit, rateHz) {
  if (name === "frequency_hz") return frequency(value, Math.min(rateHz / 1e6, 1));
  if (name.endsWith("_frequency_hz")) return tuning(value);
  if (unit === "samples") return duration(value / rateHz);
  if (unit === "s") return duration(value, name === "period_s" ? 7 : 4);
  if (unit === DM_UNIT) return fixed(value, 3);
  if (unit.startsWith("dB")) return `${fixed(value, 1)} ${unit}`;
  if (isPrefixed(unit)) return measured(value, unit);
  return `${Number.isInteger(value) ? value : brief(value, unit === "d" ? 14 : 4)} ${unit}`.trim();
}

/** A value has its label if its unit does not tell what it is, or if it `isAmongOthers`. */
export function fieldText({ name, unit, label }, found, rateHz, isAmongOthers = false) {
  const value = found[name];
  if (value === undefined) return "";
  if (typeof value === "string") return isAmongOthers ? `${label} ${value}` : value;
  const isLabelled = (isAmongOthers && name !== "frequency_hz") || ["", "samples", DM_UNIT].includes(unit);
  return `${isLabelled ? label : ""} ${valueText(name, value, unit, rateHz)}`.trim();
}

/**
 * By name. `frequencyHz` is where a detection goes on the waterfall, and `delayS`, if there is one, how much later the
 * signal comes at another frequency.
 */
export const KINDS = {};

export function declareKinds(kinds) {
  Object.entries(kinds).forEach(([name, { trial, fields, signal_fields: signalFields }], place) => {
    const axis = fields.find((field) => field.name === trial) ?? fields[0];
    const dm = fields.find((field) => field.unit === DM_UNIT);
    const others = fields.filter((field) => field !== axis && field.shown);
    const details = fields.filter((field) => !field.shown);
    KINDS[name] = {
      ...MARKS[place % MARKS.length],
      signalFields: [...fields, ...signalFields],
      trial: axis.name,
      dmField: dm?.name,
      title: axis.label,
      unit: axis.unit.replace("^3", "³"),
      trialText: (found, rateHz) => fieldText(axis, found, rateHz),
      signalText: (found, rateHz) =>
        others.map((field) => fieldText(field, found, rateHz, others.length > 1)).filter(Boolean).join(", "),
      detailText: (found) =>
        details.filter(({ name }) => name in found).map(({ name }) => `\n${name}: ${found[name]}`).join(""),
      frequencyHz: (found, centreHz) => found.frequency_hz ?? centreHz + (axis.unit === "Hz" ? found[axis.name] : 0),
      delayS: dm && ((found, hz, centreHz) => found[dm.name] * lagS(hz, found.reference_frequency_hz ?? centreHz)),
    };
  });
}

export const markOf = (kind) => KINDS[kind] ?? MARKS[0];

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
  const glyph = element("i", { className: "glyph", ariaHidden: "true" }, markOf(kind).glyph);
  glyph.style.color = colourOf(name);
  return glyph;
}
