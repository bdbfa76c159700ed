// The table of detections, and the filter that it shares with the plots.
import { byId, element, onToggle, show } from "./dom.js";
import { count, fixed, percent, timeOfDay, utc } from "./format.js";
import { KINDS, glyphOf } from "./kinds.js";

const MAX_HELD = 10_000;
const MAX_SHOWN = 100;
const STEPS = { ArrowUp: "previousSibling", ArrowDown: "nextSibling" };

export class DetectionTable {
  /** Oldest first. */
  all = [];
  selected = undefined;
  #total = 0;
  /** While paused: what `all` and the total were. */
  #frozen;
  /** The row of each detection that is shown. */
  #rows = new Map();
  #filter = { search: "", snrDb: NaN, words: [] };
  #body = byId("rows");
  #redraw;

  constructor(redraw) {
    this.#redraw = redraw;
    for (const id of ["filter-search", "filter-snr", "filter-text"]) {
      for (const name of ["input", "change"]) byId(id).addEventListener(name, () => this.#readFilter());
    }
    onToggle(byId("pause"), (paused) => {
      this.#frozen = paused ? { all: this.all.slice(), total: this.#total } : undefined;
      this.draw();
    });
    this.#body.addEventListener("keydown", (event) => {
      if (event.key === "Escape") event.target.blur();
      if (!STEPS[event.key]) return;
      event.preventDefault();
      event.target[STEPS[event.key]]?.focus();
    });
  }

  /** The name of the only search to show, or "". */
  get search() {
    return this.#filter.search;
  }

  set searches(searches) {
    const options = searches.map(({ name }) => new Option(name, name, false, name === this.search));
    byId("filter-search").replaceChildren(new Option("All", ""), ...options);
    this.#readFilter();
  }

  add(found, rateHz) {
    const kind = KINDS[found.kind];
    found.trialText = kind.trialText(found, rateHz);
    found.signalText = (found.veto ? `vetoed: ${found.veto} · ` : "") + kind.signalText(found, rateHz);
    this.all.push(found);
    ++this.#total;
    if (this.all.length > 1.1 * MAX_HELD) this.all = this.all.slice(-MAX_HELD);
  }

  /** A restarted service counts epochs from 0 again, so the detections so far no longer belong on the plots. */
  retire() {
    for (const found of this.all) found.retired = true;
  }

  passes(found) {
    const { search, snrDb, words } = this.#filter;
    if ((search && found.search !== search) || found.snr_db < snrDb) return false;
    if (words.length === 0) return true;
    found.plainText ??= plain([found.search, found.kind, found.trialText, found.signalText].join(" "));
    return words.every((word) => found.plainText.includes(word));
  }

  draw() {
    const held = this.#frozen?.all ?? this.all;
    const passing = held.filter((found) => this.passes(found));
    const shown = new Set(passing.slice(-MAX_SHOWN).reverse());
    // Rows that stay are not touched, so they keep the focus and any text that is selected.
    for (const [found, row] of this.#rows) {
      if (shown.has(found)) continue;
      this.#rows.delete(found);
      row.remove();
    }
    let place = this.#body.firstChild;
    const entry = shown.has(this.selected) ? this.selected : passing.at(-1);
    for (const found of shown) {
      if (!this.#rows.has(found)) this.#rows.set(found, this.#body.insertBefore(this.#makeRow(found), place));
      const row = this.#rows.get(found);
      row.tabIndex = found === entry ? 0 : -1;
      row.ariaCurrent = found === this.selected ? "true" : null;
      place = row.nextSibling;
    }

    const parts = [shown.size < held.length ? `newest ${shown.size} of ${count(passing.length)}` : count(held.length)];
    if (passing.length < held.length) parts[0] = `${count(passing.length)} of ${count(held.length)} match`;
    if (this.#frozen) parts.push(`paused, ${count(this.#total - this.#frozen.total)} new`);
    show(byId("tally"), parts.join(" · "));
    const excuse = held.length > 0 ? "No detection passes the filter." : "No detections yet.";
    show(byId("no-rows"), excuse).hidden = shown.size > 0;
  }

  #readFilter() {
    const words = plain(byId("filter-text").value).split(" ").filter(Boolean);
    this.#filter = { search: byId("filter-search").value, snrDb: byId("filter-snr").valueAsNumber, words };
    this.draw();
    this.#redraw();
  }

  #makeRow(found) {
    const cell = (...children) => element("td", {}, ...children);
    const time = found.time_ns === undefined ? `${fixed(found.time_s, 6)} s` : timeOfDay(found.time_ns, 6);
    const exact = found.time_ns === undefined ? `${found.time_s} s` : `${utc(found.time_ns)}Z`;
    const row = element(
      "tr",
      {},
      element("td", { title: `${exact}, epoch ${found.epoch}` }, time),
      element("td", { title: `in the stream ${found.stream}` }, glyphOf(found.search, found.kind), found.search),
      cell(found.trialText),
      element("td", { title: found.signalText + KINDS[found.kind].detailText(found) }, found.signalText),
      cell(`${fixed(found.snr_db, 1)} dB`),
      cell(found.sigma < 1e4 ? fixed(found.sigma, 1) : found.sigma.toExponential(1)),
      cell(found.log10_p > -1e6 ? fixed(found.log10_p, 1) : `−${(-found.log10_p).toExponential(1)}`),
      cell(percent(found.valid_fraction)),
      cell(count(found.index)),
    );
    row.classList.toggle("vetoed", Boolean(found.veto));
    row.addEventListener("focus", () => this.#select(found));
    row.addEventListener("blur", () => this.#select(undefined));
    return row;
  }

  #select(found) {
    this.selected = found;
    this.#redraw();
  }
}

/** As one would type it. */
const plain = (text) => text.toLowerCase().replaceAll("−", "-").replaceAll("µ", "u");
