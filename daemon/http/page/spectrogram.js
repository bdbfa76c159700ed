// The waterfall's rows, and their picture. Where several rows or bins share a pixel, it shows their peak.
import { PALETTE } from "./colours.js";

export const MAX_ROWS = 15_000;
const NO_LEVEL = -32768;

export class Spectrogram {
  /** Oldest first, all of one epoch and shape. A row's `slot` is its time in row durations. */
  rows = [];
  #canvas = document.createElement("canvas");
  #layout = "";
  #paintedSlot = -Infinity;

  add(message) {
    const { epoch, time_s: timeS, duration_s: durationS, first_frequency_hz: firstHz, bin_hz: binHz } = message;
    const levels = Int16Array.from(message.tenths_db);
    const shape = [epoch, durationS, firstHz, binHz, levels.length].join();
    if (shape !== this.shape) {
      const lowHz = firstHz - binHz / 2;
      Object.assign(this, { shape, epoch, durationS, binHz, lowHz, highHz: lowHz + levels.length * binHz, rows: [] });
    }
    const sorted = levels.slice().sort();
    const median = sorted[sorted.length >> 1];
    this.rows.push({ slot: Math.round(timeS / durationS), levels, median, peak: sorted.at(-1) });
    if (this.rows.length > MAX_ROWS) this.rows.shift();
  }

  /** A copy that no later row changes. */
  copy() {
    return Object.assign(new Spectrogram(), this, { rows: this.rows.slice() });
  }

  rowsFrom(timeS) {
    return this.#rowsFromSlot(Math.floor(timeS / this.durationS));
  }

  #rowsFromSlot(slot) {
    return this.rows.slice(this.rows.findLastIndex((row) => row.slot < slot) + 1);
  }

  /** The peak level in a patch of time and frequency, or undefined if nothing is known there. */
  peakIn(fromS, toS, fromHz, toHz) {
    const [first, last] = [fromHz, toHz].map((hz) => Math.max(Math.floor((hz - this.lowHz) / this.binHz), 0));
    const rows = this.rowsFrom(fromS).filter((row) => row.slot * this.durationS <= toS);
    const peak = Math.max(...rows.map((row) => Math.max(...row.levels.subarray(first, last + 1))));
    return peak > -Infinity ? peak : undefined;
  }

  /**
   * The picture is a ring of columns, of which only the new ones are painted. Each cell covers a whole number of rows
   * and bins, and at least a pixel, so scaling it to the box neither stripes the noise nor skips a peak.
   */
  draw(pen, box, x, y, timeline, levels) {
    const slots = timeline.spanS / this.durationS;
    const bins = this.rows[0].levels.length;
    const slotsPerCell = Math.ceil(slots / ((box.right - box.left) * devicePixelRatio));
    const binsPerCell = Math.ceil(bins / ((box.bottom - box.top) * devicePixelRatio));
    const width = Math.ceil(slots / slotsPerCell) + 2;
    const height = Math.ceil(bins / binsPerCell);
    const layout = [this.shape, slotsPerCell, binsPerCell, width, levels.low, levels.high].join();
    if (layout !== this.#layout) {
      this.#layout = layout;
      this.#paintedSlot = -Infinity;
      Object.assign(this.#canvas, { width, height });
    }

    const lastSlot = this.rows.at(-1).slot;
    const end = Math.floor(lastSlot / slotsPerCell) + 1;
    const first = Math.max(end - width, 0);
    if (lastSlot > this.#paintedSlot) {
      const from = Math.max(Math.floor((this.#paintedSlot + 1) / slotsPerCell), first);
      this.#paint(from, end, slotsPerCell, binsPerCell, levels);
      this.#paintedSlot = lastSlot;
    }

    const edge = (column) => x(column * slotsPerCell * this.durationS);
    const top = y(this.lowHz + height * binsPerCell * this.binHz);
    pen.imageSmoothingEnabled = false;
    for (let turn = first - (first % width); turn < end; turn += width) {
      const [from, to] = [Math.max(turn, first), Math.min(turn + width, end)];
      const [left, right] = [from, to].map((column) => Math.round(edge(column)));
      pen.drawImage(this.#canvas, from - turn, 0, to - from, height, left, top, right - left, y(this.lowHz) - top);
    }
  }

  #paint(from, end, slotsPerCell, binsPerCell, { low, high }) {
    const { width, height } = this.#canvas;
    const columns = end - from;
    /** [cell from the top][column] */
    const peaks = new Int16Array(columns * height).fill(NO_LEVEL);
    for (const { slot, levels } of this.#rowsFromSlot(from * slotsPerCell)) {
      const column = Math.floor(slot / slotsPerCell) - from;
      for (let bin = 0; bin < levels.length; ++bin) {
        const cell = (height - 1 - Math.floor(bin / binsPerCell)) * columns + column;
        if (levels[bin] > peaks[cell]) peaks[cell] = levels[bin];
      }
    }
    const image = new ImageData(columns, height);
    const pixels = new Uint32Array(image.data.buffer);
    const shades = new Uint32Array(PALETTE.buffer);
    peaks.forEach((peak, cell) => {
      const shade = Math.floor((256 * (peak - low)) / (high - low));
      if (peak !== NO_LEVEL) pixels[cell] = shades[Math.min(Math.max(shade, 0), 255)];
    });
    // Whatever falls off the ring's end belongs at its start.
    const pen = this.#canvas.getContext("2d");
    for (const place of [from % width, (from % width) - width]) pen.putImageData(image, place, 0);
  }
}
