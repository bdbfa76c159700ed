// The table of signals or detections, and the filter that it shares with the plots.
import { COLUMNS, snrShown } from "./columns.js";
import { csvOf } from "./csv.js";
import { byId, element, onToggle, save, show } from "./dom.js";
import { count } from "./format.js";
import { glyphOf } from "./kinds.js";

const MAX_SHOWN = 100;
const STEPS = { ArrowUp: "previousSibling", ArrowDown: "nextSibling" };

/** The last detections, oldest first. What the page adds to one is under `page`. */
export class DetectionList {
  static #MOST_HELD = 10_000;
  all = [];
  total = 0;

  add(found) {
    found.page = { key: this.total++, kind: found.kind };
    this.all.push(found);
    if (this.all.length > 1.1 * DetectionList.#MOST_HELD) this.all = this.all.slice(-DetectionList.#MOST_HELD);
  }

  /** A restarted service counts epochs from 0 again, so the detections so far no longer belong on the plots. */
  retire() {
    for (const { page } of this.all) page.retired = true;
  }
}

export class Table {
  /** The `page.key` of what is selected. */
  selected = { signals: undefined, detections: undefined };
  /** {signals, detections}, each with `all` and a `total`. */
  #lists;
  /** While paused: copies of them. */
  #frozen;
  #listed;
  /** By `page.key`: the `row` of each that is shown, and the `result` that it shows. */
  #rows = new Map();
  #filter = { search: "", snr: NaN, words: [] };
  #rateHz = 1;
  #body = byId("rows");
  #redraw;

  constructor(lists, redraw) {
    this.#lists = lists;
    this.#redraw = redraw;
    for (const id of ["filter-search", "filter-snr", "filter-text"]) {
      for (const name of ["input", "change"]) byId(id).addEventListener(name, () => this.#readFilter());
    }
    for (const name of Object.keys(lists)) byId(`list-${name}`).addEventListener("click", () => this.#list(name));
    onToggle(byId("pause"), (paused) => {
      const copies = Object.entries(lists).map(([name, { all, total }]) => [name, { all: all.slice(), total }]);
      this.#frozen = paused ? Object.fromEntries(copies) : undefined;
      this.draw();
    });
    byId("export").addEventListener("click", () => save(csvOf(this.#passing()), `dechirp-${this.#listed}.csv`));
    this.#body.addEventListener("keydown", (event) => {
      if (event.key === "Escape") event.target.blur();
      if (!STEPS[event.key]) return;
      event.preventDefault();
      event.target[STEPS[event.key]]?.focus();
    });
    this.#list("signals");
  }

  /** The name of the only search to show, or "". */
  get search() {
    return this.#filter.search;
  }

  set setup({ searches, sample_rate_hz: rateHz }) {
    this.#rateHz = rateHz;
    const options = searches.map(({ name }) => new Option(name, name, false, name === this.search));
    byId("filter-search").replaceChildren(new Option("All", ""), ...options);
    this.#readFilter();
  }

  /** `list` is "signals" or "detections". */
  passes(result, list) {
    const { search, snr, words } = this.#filter;
    if ((search && result.search !== search) || snrShown(result) < snr) return false;
    if (words.length === 0) return true;
    const texts = () => COLUMNS[list].filter(({ searched }) => searched).map(({ text }) => text(result, this.#rateHz));
    result.page.plainText ??= plain([result.page.kind, ...texts()].join(" "));
    return words.every((word) => result.page.plainText.includes(word));
  }

  select(list, result) {
    this.selected[list] = result?.page.key;
    this.#redraw();
  }

  draw() {
    const listed = this.#listed;
    const held = (this.#frozen ?? this.#lists)[listed];
    const passing = this.#passing();
    const shown = passing.slice(-MAX_SHOWN).reverse();
    this.#showRows(shown);

    const size = held.all.length;
    for (const [name, { total }] of Object.entries(this.#lists)) show(byId(`list-${name}`).lastChild, count(total));
    const parts = shown.length < size ? [`newest ${shown.length} of ${count(passing.length)}`] : [];
    if (passing.length < size) parts[0] = `${count(passing.length)} of ${count(size)} match`;
    if (this.#frozen) parts.push(`paused, ${count(this.#lists[listed].total - held.total)} new`);
    show(byId("tally"), parts.join(" · "));
    const excuse = size > 0 ? `No ${listed} pass the filter.` : `No ${listed} yet.`;
    show(byId("no-rows"), excuse).hidden = shown.length > 0;
    byId("export").disabled = shown.length === 0;
  }

  #passing() {
    return (this.#frozen ?? this.#lists)[this.#listed].all.filter((result) => this.passes(result, this.#listed));
  }

  #list(listed) {
    this.#listed = listed;
    for (const name of Object.keys(this.#lists)) byId(`list-${name}`).ariaSelected = name === listed;
    const heading = ({ title, minor }) => element("th", { scope: "col", className: minor ? "minor" : "" }, title);
    byId("headings").replaceChildren(...COLUMNS[listed].map(heading));
    this.#showRows([]);
    this.draw();
  }

  /** Rows that stay are not touched, so they keep the focus and any text that is selected. */
  #showRows(shown) {
    const keys = new Set(shown.map(({ page }) => page.key));
    for (const [key, { row }] of this.#rows) {
      if (keys.has(key)) continue;
      this.#rows.delete(key);
      row.remove();
    }
    const selected = this.selected[this.#listed];
    const entry = keys.has(selected) ? selected : shown[0]?.page.key;
    let place = this.#body.firstChild;
    for (const result of shown) {
      const { key } = result.page;
      const { row = this.#makeRow(result), result: before } = this.#rows.get(key) ?? {};
      this.#rows.set(key, { row, result });
      if (result !== before) row.replaceChildren(...COLUMNS[this.#listed].map((column) => this.#cell(column, result)));
      if (row !== place) this.#body.insertBefore(row, place);
      row.tabIndex = key === entry ? 0 : -1;
      row.ariaCurrent = key === selected ? "true" : null;
      place = row.nextSibling;
    }
  }

  #readFilter() {
    const words = plain(byId("filter-text").value).split(" ").filter(Boolean);
    this.#filter = { search: byId("filter-search").value, snr: byId("filter-snr").valueAsNumber, words };
    this.draw();
    this.#redraw();
  }

  #cell({ text, tip, hasGlyph, minor }, result) {
    const cell = element("td", { className: minor ? "minor" : "" }, text(result, this.#rateHz));
    if (tip) cell.title = tip(result, this.#rateHz);
    if (hasGlyph) cell.prepend(glyphOf(result.search, result.page.kind));
    return cell;
  }

  /** A signal stays selected while its panel is used. */
  #makeRow(result) {
    const listed = this.#listed;
    const row = element("tr", { className: result.veto ? "vetoed" : "" });
    for (const name of ["focus", "click"]) row.addEventListener(name, () => this.select(listed, result));
    if (listed === "detections") row.addEventListener("blur", () => this.select(listed, undefined));
    return row;
  }
}

/** As one would type it. */
const plain = (text) => text.toLowerCase().replaceAll("−", "-").replaceAll("µ", "u");
