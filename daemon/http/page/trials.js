// Each detection's trial against time, in a lane for each kind of search. A lane spans its searches' trials.
import { brief, prefixFor } from "./format.js";
import { KINDS, isPrefixed } from "./kinds.js";
import { dot, highlight, thinning } from "./marks.js";
import * as plot from "./plot.js";

const { theme } = plot;
/** By the number of lanes. */
const LANE_HEIGHTS = [0, 84, 56, 46];
const GAP = 8;
const AXIS_HEIGHT = 17;

/** A kind need not state its trials, and may report one between or just beyond them. */
function trialRange(searches, trials) {
  const stated = searches.flatMap(({ min, max }) => (min || max || trials.length === 0 ? [min, max] : []));
  const least = Math.min(...stated, ...trials);
  const most = Math.max(...stated, ...trials);
  const margin = (most - least || Math.abs(most) || 1) * 0.14;
  return { least, most, low: least - margin, high: most + margin };
}

/** `searches` are those to show. */
export function drawTrials(canvas, timeline, searches, detections, selected) {
  const lanes = Object.keys(KINDS).filter((kind) => searches.some((search) => search.kind === kind));
  const laneHeight = LANE_HEIGHTS[lanes.length] ?? LANE_HEIGHTS.at(-1);
  canvas.parentNode.style.height = `${lanes.length * (laneHeight + GAP) + AXIS_HEIGHT}px`;
  const { pen, narrow, left, right } = plot.begin(canvas);
  const x = plot.scale(timeline.startS, timeline.endS, left, right);

  lanes.forEach((name, lane) => {
    const kind = KINDS[name];
    const top = 1 + lane * (laneHeight + GAP);
    const box = { left, right, top, bottom: top + laneHeight };
    const own = detections.filter((found) => found.kind === name && typeof found[kind.trial] === "number");
    const trials = own.map((found) => found[kind.trial]);
    const { least, most, low, high } = trialRange(searches.filter((search) => search.kind === name), trials);
    const y = plot.scale(low, high, box.bottom, box.top);
    const { factor, prefix } = prefixFor(isPrefixed(kind.unit) ? Math.max(-low, high) : 1);
    const inset = (high - low) / 20;
    let marks = plot.valueTicks(low + inset, high - inset, laneHeight / 13, factor);
    if (marks.length < 3) marks = [least, (least + most) / 2, most].map((value) => [value, brief(value / factor)]);
    if (!kind.unit && trials.every(Number.isInteger)) marks = marks.filter(([value]) => Number.isInteger(value));

    plot.fill(pen, box, theme.well);
    for (const [value] of marks) plot.ruleAtY(pen, box, y(value), value === 0 ? "#2c3a4b" : "#141d28");
    for (const [timeS] of plot.timeTicks(box, timeline)) plot.ruleAtX(pen, box, x(timeS), "#141d28");
    plot.frame(pen, box);
    plot.leftAxis(pen, box, y, marks);
    const titleX = right + (narrow ? 6 : 10);
    plot.label(pen, narrow ? kind.title.split(" ")[0] : kind.title, titleX, top + 8, "left", theme.text);
    plot.label(pen, prefix + kind.unit, titleX, top + 23, "left");
    if (lane === lanes.length - 1 && timeline.epoch >= 0) plot.timeAxis(pen, box, x, timeline);

    plot.within(pen, box, () => {
      const isClear = thinning(2);
      for (const found of own) {
        const place = [x(found.time_s), y(found[kind.trial])];
        if (isClear(found, ...place)) dot(pen, found, ...place);
        if (found === selected) highlight(pen, ...place);
      }
    });
  });
}
