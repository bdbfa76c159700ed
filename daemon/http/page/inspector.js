// The panel of the selected signal: its picture, its numbers and its samples.
import { byId, save, show, showPairs } from "./dom.js";
import { duration } from "./format.js";
import { glyphOf } from "./kinds.js";
import { PictureSource, queryOf, samplesBetween } from "./picture.js";
import { drawPortrait, planPortrait } from "./portrait.js";
import { extentOf, numbersOf } from "./signals.js";
import { OWN_STREAM, refusalIn } from "./stream.js";

/** A download has this much before and after its signal, so that a search of it can measure the noise. */
const MARGIN_S = 0.25;

export class Inspector {
  #signal;
  /** Of the signal, for its picture and its samples. */
  #part;
  #setup;
  #source = new PictureSource(() => this.#drawPicture());
  #plan;

  constructor({ close, zoomTo }) {
    byId("close").addEventListener("click", close);
    addEventListener("keydown", (event) => event.key === "Escape" && close());
    byId("zoom-to").addEventListener("click", () => zoomTo(this.#part));
    byId("download").addEventListener("click", () => this.#download());
    new ResizeObserver(() => this.#drawPicture()).observe(byId("portrait"));
  }

  /** Undefined closes it. */
  show(signal, part, setup) {
    if (part === this.#part && !signal?.page.retired) return;
    if (signal?.page.key !== this.#signal?.page.key) {
      this.#source.want(undefined);
      show(byId("download-note"), "");
      byId("inspector").parentNode.scrollTop = 0;
    }
    [this.#signal, this.#part, this.#setup] = [signal, part, setup];
    byId("inspector").hidden = !signal;
    if (!signal) return;
    const { search, id, page } = signal;
    byId("signal-title").replaceChildren(glyphOf(search, page.kind), signal.class);
    show(byId("signal-source"), `${search} #${id}`);
    showPairs(byId("numbers"), numbersOf(signal, setup.sample_rate_hz));
    byId("zoom-to").hidden = Boolean(page.retired);
    byId("download").hidden = Boolean(page.retired) || !setup.download;
    this.#plan = setup.picture && !page.retired ? planPortrait(part, setup) : undefined;
    // The start of a long signal may have gone before it was reported.
    this.#source.want(this.#plan?.request, this.#plan && planPortrait({ ...part, open: true }, setup).request);
    this.#drawPicture();
  }

  #drawPicture() {
    if (!this.#signal) return;
    const { picture, refusal } = this.#source;
    const excuse = this.#signal.page.retired
      ? "The service has restarted since, so its samples are gone."
      : "The service keeps no samples for pictures. Raise http.memory_mb.";
    const frames = this.#setup.spectra ? "spectra" : "frames";
    const which = this.#part === this.#signal ? "" : " (one sweep)";
    const title = picture && `${this.#plan.title}${which}, in ${frames} of ${duration(picture.frameS)}`;
    show(byId("portrait-note"), this.#plan ? refusal || title || "Drawing…" : excuse);
    byId("portrait").parentNode.hidden = !this.#plan || (Boolean(refusal) && !picture);
    if (this.#plan) drawPortrait(byId("portrait"), picture, this.#part, this.#plan.request, !this.#setup.spectra);
  }

  async #download() {
    const [button, note] = [byId("download"), byId("download-note")];
    const { sample_rate_hz: rateHz, download } = this.#setup;
    const { startS, endS } = extentOf(this.#part);
    const marginS = Math.min(MARGIN_S, download.max_samples / rateHz / 8);
    const range = samplesBetween(this.#signal.epoch, startS - marginS, endS + marginS, rateHz);
    range.end = Math.min(range.end, range.first + download.max_samples);
    button.disabled = true;
    try {
      const response = await fetch(`samples.sigmf?${queryOf(range)}&${OWN_STREAM}`);
      if (!response.ok) return show(note, await refusalIn(response), "warn");
      const name = response.headers.get("Content-Disposition").split("=")[1];
      save(await response.blob(), name);
      const heldS = Number(response.headers.get("Dechirp-Samples")) / rateHz;
      const part = heldS < endS - startS ? ` It has ${duration(heldS)} of the signal's ${duration(endS - startS)}.` : "";
      show(note, `Saved ${name}.${part}`, part && "warn");
    } catch {
      show(note, "The service does not answer.", "warn");
    } finally {
      button.disabled = false;
    }
  }
}
