// The waterfall with its detail, marks and cursor, and beside it a spectrum over the colour scale.
import { fitLevels, gradient } from "./colours.js";
import { byId, show } from "./dom.js";
import { decimalsFor, duration, fixed, frequency, quantity } from "./format.js";
import { Gestures } from "./gestures.js";
import { KINDS, colourOf } from "./kinds.js";
import { highlight, markColour, ring, thinning } from "./marks.js";
import { PictureSource, longestPictureS, samplesBetween } from "./picture.js";
import * as plot from "./plot.js";
import { drawSignals, shapesOf, signalsAt, sweepOf } from "./tracks.js";

const { theme } = plot;
/** Cells of the spectra that are larger than this are replaced by detail. */
const COARSE_PIXELS = 4;
const UNJOINED_PIXELS = 1.5;

export class Waterfall {
  #canvas = byId("waterfall");
  #gestures;
  #detail;
  #levels;
  #rangeDb = 0;
  /** The signals and the scale of time, as they were last drawn. */
  #shapes = [];
  #x;

  /** `pick` gets the signals at a click, the likeliest first, and its time. */
  constructor(viewport, pick, redraw) {
    const pickAt = (point, reach) => pick(signalsAt(this.#shapes, point, reach), this.#x?.invert(point.x));
    this.#gestures = new Gestures(this.#canvas, viewport, pickAt, redraw);
    this.#detail = new PictureSource(redraw);
    new ResizeObserver(redraw).observe(this.#canvas);
  }

  /** 0 fits it to the peaks. */
  set rangeDb(rangeDb) {
    this.#rangeDb = rangeDb;
    this.#levels = undefined;
  }

  /** `marked` has `signals`, `detections` and `unjoined` ones to draw, and `selected` a `signal` and a `detection`. */
  draw(view, marked, selected) {
    const { timeline, band, setup } = view;
    const { pen, width, height, narrow, left, right } = plot.begin(this.#canvas);
    const box = (this.#gestures.box = { left, right, top: 18, bottom: height - 22 });
    plot.fill(pen, box, theme.well);
    plot.frame(pen, box);
    if (timeline.centreHz === undefined || right <= left) {
      this.#detail.want(undefined);
      return plot.label(pen, "Waiting for samples", (left + right) / 2, box.top + 40, "center");
    }
    const x = (this.#x = plot.scale(timeline.startS, timeline.endS, left, right));
    const y = plot.scale(band.lowHz, band.highHz, box.bottom, box.top);
    plot.frequencyAxis(pen, box, y, band);
    plot.timeAxis(pen, box, x, timeline);

    const spectrogram = view.spectrogram.epoch === timeline.epoch ? view.spectrogram : undefined;
    show(byId("detail"), this.#orderDetail(view, spectrogram, x, y, box));
    const { picture } = this.#detail;
    const side = { ...box, left: right + (narrow ? 6 : 10), right: width - 1 };
    let trace;
    if (spectrogram) {
      const rows = spectrogram.rowsBetween(timeline.startS, timeline.endS);
      this.#levels = fitLevels(rows, this.#rangeDb, this.#levels);
      plot.within(pen, box, () => spectrogram.draw(pen, box, x, y, timeline, band, this.#levels));
      trace = rows.length > 0 && [rows.at(-1).levels, spectrogram.lowHz, spectrogram.binHz, this.#levels];
    }
    if (picture) {
      const levels = picture.levels(this.#rangeDb);
      plot.within(pen, box, () => picture.draw(pen, x, y, levels, !setup.spectra));
      trace = [picture.spectrum, picture.lowHz, picture.rowHz, levels];
    }
    if (trace) drawSpectrum(pen, side, y, ...trace, narrow);

    this.#shapes = marked.signals.flatMap((signal) => shapesOf(signal, x, y));
    plot.within(pen, box, () => {
      drawDetections(pen, x, y, view, marked.unjoined, undefined, UNJOINED_PIXELS);
      drawDetections(pen, x, y, view, marked.detections, selected.detection, narrow ? 4.5 : 6.5);
      drawSignals(pen, box, this.#shapes, selected.signal, Boolean(picture));
    });
    show(byId("readout"), this.#drawCursor(pen, box, x, y, timeline, spectrogram));
  }

  /** Asks for a picture where the spectra are too coarse for the view. Returns what to say of that. */
  #orderDetail({ timeline, band, setup, isHeld, detections }, spectrogram, x, y, box) {
    const isCoarse =
      !spectrogram || Math.max(x(spectrogram.durationS) - x(0), y(0) - y(spectrogram.binHz)) > COARSE_PIXELS;
    const startsLate = spectrogram?.startS > Math.max(timeline.startS, 0);
    const longestS = setup.picture ? longestPictureS(setup, band.highHz - band.lowHz) : 0;
    const fits = timeline.endS - Math.max(timeline.startS, 0) <= longestS;
    // A live view never stands still for long enough. But that of a stream which ended before the page opened does.
    const hasEnded = !spectrogram && detections.at(-1)?.epoch === timeline.epoch;
    const isWanted = (isCoarse || startsLate) && (isHeld || hasEnded);
    const samples = samplesBetween(timeline.epoch, timeline.startS, timeline.endS, setup.sample_rate_hz);
    const size = { columns: box.right - Math.max(x(0), box.left), rows: box.bottom - box.top };
    const request = { ...samples, ...size, low_hz: band.lowHz, high_hz: band.highHz };
    this.#detail.want(isWanted && fits ? request : undefined);

    const { picture, isLoading, refusal } = this.#detail;
    if (!isWanted || !(isCoarse || fits)) return "";
    if (!setup.picture) return isHeld ? "No detail: raise http.memory_mb" : "";
    if (!fits) return `Zoom in to ${duration(longestS)} for detail`;
    if (isLoading || !picture) return refusal || "Drawing detail…";
    const resolutionHz = setup.spectra ? picture.rowHz : 1 / picture.frameS;
    return `Detail: ${duration(picture.frameS)} × ${quantity(resolutionHz, "Hz", 3)}`;
  }

  /** Returns what is under it. */
  #drawCursor(pen, box, x, y, timeline, spectrogram) {
    const at = this.#gestures.cursor;
    if (!at || at.x < box.left || at.x > box.right || at.y < box.top || at.y > box.bottom) return "";
    this.#canvas.classList.toggle("over-signal", signalsAt(this.#shapes, at, 8).length > 0);
    plot.ruleAtX(pen, box, at.x, "#fff6");
    plot.ruleAtY(pen, box, at.y, "#fff6");
    const [fromS, timeS, toS] = [-1, 0, 1].map((pixels) => x.invert(at.x + pixels));
    const [fromHz, hz, toHz] = [1, 0, -1].map((pixels) => y.invert(at.y + pixels));
    const parts = [`${timeline.text(timeS, decimalsFor(toS - timeS))} ${timeline.unit}`, frequency(hz, toHz - hz)];
    const level = this.#detail.picture?.levelAt(timeS, hz) ?? spectrogram?.peakIn(fromS, toS, fromHz, toHz);
    if (level !== undefined) parts.push(`${fixed(level / 10, 1)} dB`);
    return parts.join(" · ");
  }
}

function drawDetections(pen, x, y, { timeline, setup, wholeBand }, detections, selected, size) {
  const isClear = thinning(5);
  for (const found of detections) {
    const search = setup.searches.find(({ name }) => name === found.search);
    const centreHz = search?.center_hz ?? timeline.centreHz;
    const { frequencyHz, delayS } = KINDS[found.kind];
    const hz = frequencyHz(found, centreHz);
    // A time may refer to the band's edge, where a mark would be cut in half.
    const place = [x(found.time_s + (delayS?.(found, hz, centreHz) || 0)), y(hz)];
    if (found === selected) highlight(pen, ...place);
    if (!isClear(found, ...place)) continue;
    if (delayS) {
      const widthHz = search?.width_hz ?? wholeBand.highHz - wholeBand.lowHz;
      const sweep = sweepOf(found, delayS, found.time_s, centreHz, widthHz);
      pen.save();
      pen.beginPath();
      for (const [timeS, sweptHz] of sweep) pen.lineTo(x(timeS), y(sweptHz));
      Object.assign(pen, { strokeStyle: colourOf(found.search), lineWidth: 1, globalAlpha: 0.4 }).stroke();
      pen.restore();
    }
    ring(pen, found.kind, markColour(found), ...place, size);
  }
}

/** Level runs to the right, so one axis serves both the trace and the colours. */
function drawSpectrum(pen, box, y, levels, lowHz, binHz, { low, high }, narrow) {
  const x = plot.scale(low, high, box.left, box.right);
  const marks = plot.valueTicks(low + (high - low) / 8, high - (high - low) / 8, narrow ? 1.5 : 4, 10);
  const colours = gradient(pen, box.left, box.right);
  plot.fill(pen, box, theme.well);
  for (const [level] of marks) plot.ruleAtX(pen, box, x(level), theme.line);

  const group = Math.ceil(2 / (y(0) - y(binHz)));
  plot.within(pen, box, () => {
    pen.beginPath();
    pen.moveTo(box.left - 1, y(lowHz));
    for (let bin = 0; bin < levels.length; bin += group) {
      const level = Math.max(...levels.subarray(bin, bin + group));
      pen.lineTo(x(level), y(lowHz + (bin + group / 2) * binHz));
    }
    pen.lineTo(box.left - 1, y(lowHz + levels.length * binHz));
    Object.assign(pen, { fillStyle: colours, strokeStyle: theme.accent, lineWidth: 1, lineJoin: "round" });
    pen.fill();
    pen.stroke();
  });
  plot.frame(pen, box);
  plot.fill(pen, { ...box, top: box.bottom + 1, bottom: box.bottom + 8 }, colours);
  plot.bottomAxis(pen, box, x, marks);
  plot.label(pen, narrow ? "dB" : "Power, dB", box.left, 6, "left", theme.text);
}
