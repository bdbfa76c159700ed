// The waterfall's rows, and their picture. Where several rows or bins share a pixel, it shows their peak.
import { shadeOf } from "./colours.js";

export const MAX_ROWS = 15_000;
const NO_LEVEL = -32768;

export class Spectrogram {
  /** Oldest first, all of one epoch and shape. A row's `slot` is its time in row durations. */
  rows = [];
  /** The end of the last row that there was no room for. */
  forgottenS = -Infinity;
  #canvas = document.createElement("canvas");
  #layout = "";
  #paintedSlot = -1;

  add(message) {
    const { epoch, time_s: timeS, duration_s: durationS, first_frequency_hz: firstHz, bin_hz: binHz } = message;
    const levels = Int16Array.from(message.tenths_db);
    const shape = [epoch, durationS, firstHz, binHz, levels.length].join();
    if (shape !== this.shape) {
      const lowHz = firstHz - binHz / 2;
      Object.assign(this, { shape, epoch, durationS, binHz, lowHz, highHz: lowHz + levels.length * binHz, rows: [] });
      this.forgottenS = -Infinity;
    }
    const sorted = levels.slice().sort();
    const median = sorted[sorted.length >> 1];
    this.rows.push({ slot: Math.round(timeS / durationS), levels, median, peak: sorted.at(-1) });
    if (this.rows.length > MAX_ROWS) this.forgottenS = (this.rows.shift().slot + 1) * durationS;
  }

  /** A copy that no later row changes. */
  copy() {
    return Object.assign(new Spectrogram(), this, { rows: this.rows.slice() });
  }

  get startS() {
    return this.rows[0].slot * this.durationS;
  }

  rowsBetween(fromS, toS) {
    return this.#rowsIn(Math.floor(fromS / this.durationS), Math.floor(toS / this.durationS));
  }

  #rowsIn(firstSlot, lastSlot) {
    const after = (slot) => this.rows.findLastIndex((row) => row.slot <= slot) + 1;
    return this.rows.slice(after(firstSlot - 1), after(lastSlot));
  }

  /** The peak level in a patch of time and frequency, or undefined if nothing is known there. */
  peakIn(fromS, toS, fromHz, toHz) {
    const [first, last] = [fromHz, toHz].map((hz) => Math.max(Math.floor((hz - this.lowHz) / this.binHz), 0));
    const rows = this.rowsBetween(fromS, toS);
    const peak = Math.max(...rows.map((row) => Math.max(...row.levels.subarray(first, last + 1))));
    return peak > -Infinity ? peak : undefined;
  }

  /**
   * The picture is a ring of columns, of which only the new ones are painted. Each cell covers a whole number of rows
   * and bins, and at least a pixel, so scaling it to the box neither stripes the noise nor skips a peak.
   */
  draw(pen, box, x, y, timeline, band, levels) {
    const slots = timeline.spanS / this.durationS;
    const firstBin = Math.max(Math.floor((band.lowHz - this.lowHz) / this.binHz), 0);
    const endBin = Math.min(Math.ceil((band.highHz - this.lowHz) / this.binHz), this.rows[0].levels.length);
    if (endBin <= firstBin) return;
    const slotsPerCell = Math.ceil(slots / ((box.right - box.left) * devicePixelRatio));
    const binsPerCell = Math.ceil((endBin - firstBin) / ((box.bottom - box.top) * devicePixelRatio));
    const width = Math.ceil(slots / slotsPerCell) + 2;
    const height = Math.ceil((endBin - firstBin) / binsPerCell);
    const lastSlot = Math.min(this.rows.at(-1).slot, Math.floor(timeline.endS / this.durationS));
    const end = Math.floor(lastSlot / slotsPerCell) + 1;
    const first = Math.max(end - width, 0);

    const layout = [this.shape, slotsPerCell, firstBin, endBin, binsPerCell, width, levels.low, levels.high].join();
    if (layout !== this.#layout || lastSlot < this.#paintedSlot) {
      this.#layout = layout;
      this.#paintedSlot = -1;
      Object.assign(this.#canvas, { width, height });
    }
    if (lastSlot > this.#paintedSlot) {
      const from = Math.max(Math.floor((this.#paintedSlot + 1) / slotsPerCell), first);
      this.#paint(from, end, { slotsPerCell, binsPerCell, firstBin, endBin }, levels);
      this.#paintedSlot = lastSlot;
    }

    const edge = (column) => x(column * slotsPerCell * this.durationS);
    const [bottom, top] = [0, height].map((cells) => y(this.lowHz + (firstBin + cells * binsPerCell) * this.binHz));
    pen.imageSmoothingEnabled = false;
    for (let turn = first - (first % width); turn < end; turn += width) {
      const [from, to] = [Math.max(turn, first), Math.min(turn + width, end)];
      const [left, right] = [from, to].map((column) => Math.round(edge(column)));
      pen.drawImage(this.#canvas, from - turn, 0, to - from, height, left, top, right - left, bottom - top);
    }
  }

  #paint(from, end, { slotsPerCell, binsPerCell, firstBin, endBin }, scale) {
    const { width, height } = this.#canvas;
    const columns = end - from;
    /** [cell from the top][column] */
    const peaks = new Int16Array(columns * height).fill(NO_LEVEL);
    for (const { slot, levels } of this.#rowsIn(from * slotsPerCell, end * slotsPerCell - 1)) {
      const column = Math.floor(slot / slotsPerCell) - from;
      for (let bin = firstBin; bin < endBin; ++bin) {
        const cell = (height - 1 - Math.floor((bin - firstBin) / binsPerCell)) * columns + column;
        if (levels[bin] > peaks[cell]) peaks[cell] = levels[bin];
      }
    }
    const image = new ImageData(columns, height);
    const pixels = new Uint32Array(image.data.buffer);
    peaks.forEach((peak, cell) => {
      if (peak !== NO_LEVEL) pixels[cell] = shadeOf(peak, scale);
    });
    // Whatever falls off the ring's end belongs at its start.
    const pen = this.#canvas.getContext("2d");
    for (const place of [from % width, (from % width) - width]) pen.putImageData(image, place, 0);
  }
}
