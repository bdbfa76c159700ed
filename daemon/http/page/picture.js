// Pictures that the service makes of the samples that it holds. Levels are in tenths of a dB, as the waterfall's are.
import { levelsBetween, shadeOf } from "./colours.js";
import { OWN_STREAM, refusalIn } from "./stream.js";

const UNKNOWN = -32768;
const MOST = { columns: 1024, rows: 512 };
/** How long a request must stand before it is sent, so that a gesture makes only one. */
const SETTLE_MS = 120;
const RETRY_MS = 1000;
const GONE = 410;
const BUSY = 503;

class Picture {
  #canvas = document.createElement("canvas");
  #painted = "";

  /** A line of JSON, and then [column][row] of int16 in hundredths of a dB. */
  constructor(buffer, epoch) {
    const start = new Uint8Array(buffer).indexOf(10) + 1;
    const header = JSON.parse(new TextDecoder().decode(buffer.slice(0, start)));
    const { start_s: startS, column_s: columnS, low_hz: lowHz, row_hz: rowHz, frame_s: frameS, rows } = header;
    const cells = new Int16Array(buffer.slice(start));
    const columns = cells.length / rows;
    Object.assign(this, { epoch, startS, columnS, lowHz, rowHz, frameS, rows, columns, cells });
    Object.assign(this, { endS: startS + columns * columnS, highHz: lowHz + rows * rowHz });
    const known = cells.filter((cell) => cell !== UNKNOWN).sort();
    [this.median, this.peak] = [known[known.length >> 1] / 10, known.at(-1) / 10];
  }

  levelAt(timeS, hz) {
    if (timeS < this.startS || timeS >= this.endS || hz < this.lowHz || hz >= this.highHz) return undefined;
    const [column, row] = [(timeS - this.startS) / this.columnS, (hz - this.lowHz) / this.rowHz].map(Math.floor);
    const cell = this.cells[column * this.rows + row];
    return cell === UNKNOWN ? undefined : cell / 10;
  }

  levels(rangeDb, leastRange) {
    return levelsBetween(this.median || 0, this.peak || 0, rangeDb, leastRange);
  }

  /** The level of each row's mean power. */
  get spectrum() {
    return (this.rowMeans ??= this.#means(this.rows, (cell) => cell % this.rows));
  }

  /** The same of each column. */
  get profile() {
    return (this.columnMeans ??= this.#means(this.columns, (cell) => Math.floor(cell / this.rows)));
  }

  #means(length, placeOf) {
    const [sums, counts] = [new Float64Array(length), new Uint32Array(length)];
    this.cells.forEach((level, cell) => {
      if (level === UNKNOWN) return;
      sums[placeOf(cell)] += Math.exp((level * Math.LN10) / 1000);
      ++counts[placeOf(cell)];
    });
    return sums.map((sum, place) => 100 * Math.log10(sum / counts[place]));
  }

  draw(pen, x, y, levels, isSmooth) {
    const { rows, columns } = this;
    if (this.#painted !== `${levels.low} ${levels.high}`) {
      this.#painted = `${levels.low} ${levels.high}`;
      const image = new ImageData(columns, rows);
      const pixels = new Uint32Array(image.data.buffer);
      this.cells.forEach((level, cell) => {
        const pixel = (rows - 1 - (cell % rows)) * columns + Math.floor(cell / rows);
        if (level !== UNKNOWN) pixels[pixel] = shadeOf(level / 10, levels);
      });
      Object.assign(this.#canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
    }
    const [left, top] = [x(this.startS), y(this.highHz)];
    pen.imageSmoothingEnabled = isSmooth;
    pen.drawImage(this.#canvas, left, top, x(this.endS) - left, y(this.lowHz) - top);
  }
}

/** The keys of a request for the samples from `startS` to `endS`. */
export function samplesBetween(epoch, startS, endS, rateHz) {
  const first = Math.max(Math.floor(startS * rateHz), 0);
  return { epoch, first, end: Math.max(Math.ceil(endS * rateHz), first + 1) };
}

/** Its values are numbers and lists of them, which need no escaping. */
export const queryOf = (request) => Object.entries(request).map((pair) => pair.join("=")).join("&");

function pictureQuery(request) {
  const sizes = Object.keys(MOST).map((key) => [key, Math.min(Math.max(Math.round(request[key]), 1), MOST[key])]);
  return queryOf({ ...request, ...Object.fromEntries(sizes) });
}

/** The longest time that one picture of this bandwidth can cover. */
export function longestPictureS({ picture, spectra, channels, sample_rate_hz: rateHz }, widthHz) {
  const bins = spectra ? Math.min(widthHz / Math.abs(spectra.step_hz || 1) + 2, 2 * spectra.count) : 1;
  return (0.99 * picture.max_values) / (bins * channels * rateHz);
}

/** Fetches the picture that was last wanted. The one before it stays meanwhile. */
export class PictureSource {
  picture;
  isLoading = false;
  /** Why the service gave none. */
  refusal = "";
  #query;
  #abort;
  #changed;

  constructor(changed) {
    this.#changed = changed;
  }

  /** `request` has the keys of /picture, or is undefined for none. If its samples are gone, `second` is tried. */
  want(request, second) {
    const [query, secondQuery] = [request, second].map((each) => each && pictureQuery(each));
    if (query === this.#query) return;
    this.#query = query;
    this.#abort?.abort();
    this.#abort = new AbortController();
    Object.assign(this, { isLoading: Boolean(request), refusal: "" });
    if (request?.epoch !== this.picture?.epoch) this.picture = undefined;
    if (request) this.#fetch([query, secondQuery], request.epoch, this.#abort.signal, SETTLE_MS);
  }

  async #fetch([query, secondQuery], epoch, signal, delayMs) {
    await new Promise((wake) => setTimeout(wake, delayMs));
    let outcome = { refusal: "The service does not answer." };
    let isFinal = false;
    try {
      const response = await fetch(`picture?${query}&${OWN_STREAM}`, { signal });
      if (response.status === GONE && secondQuery && secondQuery !== query) {
        return this.#fetch([secondQuery], epoch, signal, 0);
      }
      isFinal = response.status !== BUSY;
      outcome = response.ok
        ? { picture: new Picture(await response.arrayBuffer(), epoch), refusal: "" }
        : { picture: undefined, refusal: await refusalIn(response) };
    } catch (error) {
      if (!signal.aborted) console.warn(error);
    }
    if (signal.aborted) return;
    Object.assign(this, outcome, { isLoading: false });
    this.#changed();
    if (!isFinal) this.#fetch([query, secondQuery], epoch, signal, RETRY_MS);
  }
}
