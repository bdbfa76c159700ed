// The waterfall with its marks and cursor, and beside it the latest spectrum over the colour scale.
import { fitLevels, gradient } from "./colours.js";
import { show } from "./dom.js";
import { decimalsFor, fixed, frequency, frequencyPrefix } from "./format.js";
import { KINDS, colourOf } from "./kinds.js";
import { highlight, ring, thinning } from "./marks.js";
import * as plot from "./plot.js";

const { theme } = plot;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SWEEP_POINTS = 16;

export class Waterfall {
  #canvas;
  #readout;
  #levels;
  #rangeDb = 0;
  /** In the canvas's pixels. */
  #cursor;

  constructor(canvas, readout, redraw) {
    this.#canvas = canvas;
    this.#readout = readout;
    const moveTo = (cursor) => {
      this.#cursor = cursor;
      redraw();
    };
    canvas.addEventListener("pointermove", (event) => moveTo({ x: event.offsetX, y: event.offsetY }));
    for (const name of ["pointerleave", "blur"]) canvas.addEventListener(name, () => moveTo(undefined));
    canvas.addEventListener("keydown", (event) => {
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      const { x, y } = this.#cursor ?? { x: canvas.clientWidth / 2, y: canvas.clientHeight / 2 };
      const [dx, dy] = ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 1 : 10));
      moveTo({ x: x + dx, y: y + dy });
    });
  }

  /** 0 fits it to the peaks. */
  set rangeDb(rangeDb) {
    this.#rangeDb = rangeDb;
    this.#levels = undefined;
  }

  draw({ timeline, spectrogram, setup, detections, selected }) {
    const { pen, width, height, narrow, left, right } = plot.begin(this.#canvas);
    const box = { left, right, top: 18, bottom: height - 22 };
    const side = { ...box, left: right + (narrow ? 6 : 10), right: width - 1 };
    plot.fill(pen, box, theme.well);
    plot.frame(pen, box);
    const hasRows = spectrogram.epoch === timeline.epoch;
    if (!hasRows) plot.label(pen, "Waiting for samples", (left + right) / 2, box.top + 40, "center");
    if (timeline.centreHz === undefined || right <= left) return;

    const { spectra } = setup;
    const halfHz = (spectra ? spectra.count * Math.abs(spectra.step_hz) : setup.sample_rate_hz) / 2;
    const band = hasRows ? spectrogram : { lowHz: timeline.centreHz - halfHz, highHz: timeline.centreHz + halfHz };
    const x = plot.scale(timeline.startS, timeline.endS, left, right);
    const y = plot.scale(band.lowHz, band.highHz, box.bottom, box.top);
    const { factor, prefix } = frequencyPrefix(Math.max(-band.lowHz, band.highHz));
    plot.leftAxis(pen, box, y, plot.valueTicks(band.lowHz, band.highHz, (box.bottom - box.top) / 36, factor));
    plot.label(pen, `${prefix}Hz`, left - 8, 6, "right", theme.text);
    plot.timeAxis(pen, box, x, timeline);

    if (hasRows) {
      this.#levels = fitLevels(spectrogram.rowsFrom(timeline.startS), this.#rangeDb, this.#levels);
      plot.within(pen, box, () => spectrogram.draw(pen, box, x, y, timeline, this.#levels));
      drawSpectrum(pen, side, y, spectrogram, this.#levels, narrow);
    }
    plot.within(pen, box, () => {
      const isClear = thinning(5);
      for (const found of detections) {
        const search = setup.searches.find(({ name }) => name === found.search);
        const centreHz = search?.center_hz ?? timeline.centreHz;
        const { frequencyHz, delayS } = KINDS[found.kind];
        const hz = frequencyHz(found, centreHz);
        // A time may refer to the band's edge, where a mark would be cut in half.
        const place = [x(found.time_s + (delayS?.(found, hz, centreHz) ?? 0)), y(hz)];
        if (found === selected) highlight(pen, ...place);
        if (!isClear(found, ...place)) continue;
        drawSweep(pen, found, x, y, centreHz, search?.width_hz ?? 2 * halfHz);
        ring(pen, found, ...place, narrow ? 4.5 : 6.5);
      }
    });
    show(this.#readout, this.#drawCursor(pen, box, x, y, timeline, hasRows && spectrogram));
  }

  /** Returns what is under it. */
  #drawCursor(pen, box, x, y, timeline, spectrogram) {
    const at = this.#cursor;
    if (!at || at.x < box.left || at.x > box.right || at.y < box.top || at.y > box.bottom) return "";
    plot.ruleAtX(pen, box, at.x, "#fff6");
    plot.ruleAtY(pen, box, at.y, "#fff6");
    const [fromS, timeS, toS] = [-1, 0, 1].map((pixels) => x.invert(at.x + pixels));
    const [fromHz, hz, toHz] = [1, 0, -1].map((pixels) => y.invert(at.y + pixels));
    const parts = [`${timeline.text(timeS, decimalsFor(toS - timeS))} ${timeline.unit}`, frequency(hz, toHz - hz)];
    const level = spectrogram ? spectrogram.peakIn(fromS, toS, fromHz, toHz) : undefined;
    if (level !== undefined) parts.push(`${fixed(level / 10, 1)} dB`);
    return parts.join(" · ");
  }
}

/** The path of a signal that crosses the whole band. */
function drawSweep(pen, found, x, y, centreHz, widthHz) {
  const { delayS } = KINDS[found.kind];
  if (!delayS) return;
  pen.save();
  pen.beginPath();
  for (let i = 0; i <= SWEEP_POINTS; ++i) {
    const hz = centreHz + (i / SWEEP_POINTS - 0.5) * widthHz;
    pen.lineTo(x(found.time_s + delayS(found, hz, centreHz)), y(hz));
  }
  pen.setLineDash([2, 5]);
  Object.assign(pen, { strokeStyle: colourOf(found.search), lineWidth: 1, globalAlpha: 0.7 });
  pen.stroke();
  pen.restore();
}

/** Level runs to the right, so one axis serves both the trace and the colours. */
function drawSpectrum(pen, box, y, spectrogram, { low, high }, narrow) {
  const x = plot.scale(low, high, box.left, box.right);
  const marks = plot.valueTicks(low + (high - low) / 8, high - (high - low) / 8, narrow ? 1.5 : 4, 10);
  const colours = gradient(pen, box.left, box.right);
  plot.fill(pen, box, theme.well);
  for (const [level] of marks) plot.ruleAtX(pen, box, x(level), theme.line);

  const { levels } = spectrogram.rows.at(-1);
  const group = Math.ceil((2 * levels.length) / (box.bottom - box.top));
  plot.within(pen, box, () => {
    pen.beginPath();
    pen.moveTo(box.left - 1, box.bottom);
    for (let bin = 0; bin < levels.length; bin += group) {
      const level = Math.max(...levels.subarray(bin, bin + group));
      pen.lineTo(x(level), y(spectrogram.lowHz + (bin + group / 2) * spectrogram.binHz));
    }
    pen.lineTo(box.left - 1, box.top);
    Object.assign(pen, { fillStyle: colours, strokeStyle: theme.accent, lineWidth: 1, lineJoin: "round" });
    pen.fill();
    pen.stroke();
  });
  plot.frame(pen, box);
  plot.fill(pen, { ...box, top: box.bottom + 1, bottom: box.bottom + 8 }, colours);
  plot.bottomAxis(pen, box, x, marks);
  plot.label(pen, narrow ? "dB" : "Power, dB", box.left, 6, "left", theme.text);
}
