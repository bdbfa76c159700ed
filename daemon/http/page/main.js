// Joins the stream to the views.
import { byId, onToggle, show } from "./dom.js";
import { EventList } from "./events.js";
import { duration, quantity, tuning } from "./format.js";
import { Health, showMissed } from "./health.js";
import { colourOf, declareKinds } from "./kinds.js";
import { MAX_ROWS, Spectrogram } from "./spectrogram.js";
import { follow } from "./stream.js";
import { DetectionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { drawTrials } from "./trials.js";
import { Waterfall } from "./waterfall.js";

const SPANS_S = [1, 2, 5, 10, 20, 30, 60, 120, 300, 900, 3600, 14_400, 86_400, 604_800];
const USUAL_ROW_PIXELS = 3;
const TABLE_INTERVAL_MS = 250;

let setup = { searches: [] };
let live = { timeline: new Timeline(), spectrogram: new Spectrogram() };
/** While the plots are held: a copy of `live`, with its detections. */
let held;
let health = new Health();
const events = new EventList();

/** Returns a function that calls `draw` soon. It takes at most a third of the time, and none in a hidden tab. */
function throttled(draw, intervalMs) {
  let waiting = false;
  let dueMs = 0;
  const run = () => {
    waiting = false;
    const startMs = performance.now();
    draw();
    dueMs = startMs + Math.max(intervalMs, 3 * (performance.now() - startMs));
  };
  return () => {
    if (!waiting) setTimeout(() => requestAnimationFrame(run), dueMs - performance.now());
    waiting = true;
  };
}

const redrawTable = throttled(() => table.draw(), TABLE_INTERVAL_MS);
const redrawPlots = throttled(() => {
  const { timeline, spectrogram, all = table.all } = held ?? live;
  timeline.spanS = Number(byId("span").value);
  const detections = all.filter((found) => !found.retired && timeline.holds(found) && table.passes(found));
  const searches = setup.searches.filter(({ name }) => !table.search || name === table.search);
  const view = { timeline, spectrogram, setup, searches, detections, selected: table.selected };
  drawTrials(byId("trials"), view);
  waterfall.draw(view);
  events.date(live.timeline);
  if (live.timeline.centreHz !== undefined) show(byId("centre"), tuning(live.timeline.centreHz));
}, 30);

const table = new DetectionTable(() => {
  redrawPlots();
  redrawTable();
});
const waterfall = new Waterfall(byId("waterfall"), byId("readout"), redrawPlots);

/** Offers the spans that suit rows of this duration. */
function offerSpans(rowS) {
  const select = byId("span");
  if (Number(select.dataset.rowS) === rowS) return;
  select.dataset.rowS = rowS;
  const spans = SPANS_S.filter((spanS) => spanS >= 10 * rowS && spanS <= MAX_ROWS * rowS);
  const usualS = (rowS * Math.min(innerWidth, 1100)) / USUAL_ROW_PIXELS;
  const usual = spans.find((spanS) => spanS >= usualS) ?? spans.at(-1);
  select.replaceChildren(...spans.map((spanS) => new Option(duration(spanS), spanS, false, spanS === usual)));
}

offerSpans(0.05);
byId("span").addEventListener("change", redrawPlots);
byId("range").addEventListener("change", (event) => {
  waterfall.rangeDb = Number(event.target.value);
  redrawPlots();
});
onToggle(byId("hold"), (pressed) => {
  const { timeline, spectrogram } = live;
  held = pressed ? { timeline: timeline.copy(), spectrogram: spectrogram.copy(), all: table.all.slice() } : undefined;
  redrawPlots();
});
new ResizeObserver(redrawPlots).observe(byId("waterfall"));

follow({
  restart() {
    live = { timeline: new Timeline(), spectrogram: new Spectrogram() };
    health = new Health();
    table.retire();
    events.clear();
  },
  setup(message) {
    setup = message;
    declareKinds(setup.kinds);
    for (const { name } of setup.searches) colourOf(name);
    table.searches = setup.searches;
    const channels = setup.channels > 1 ? ` × ${setup.channels}` : "";
    const rate = setup.spectra
      ? `${setup.spectra.count} channels every ${duration(1 / setup.sample_rate_hz)},`
      : quantity(setup.sample_rate_hz, "S/s", 7);
    show(byId("input"), `${rate} ${setup.format}${channels}`);
  },
  spectrum(row) {
    live.timeline.advance(row, row.time_s + row.duration_s);
    live.spectrogram.add(row);
    offerSpans(row.duration_s);
    if (!held) redrawPlots();
  },
  detection(found) {
    live.timeline.advance(found, found.time_s);
    table.add(found, setup.sample_rate_hz);
    redrawTable();
    if (!held) redrawPlots();
  },
  event(event) {
    if (event.kind === "epoch") live.timeline.advance(event, event.index / setup.sample_rate_hz);
    events.add(event, setup.sample_rate_hz);
    redrawPlots();
  },
  status: (status) => health.showStatus(status, setup.searches),
  heartbeat: (heartbeat) => health.showHeartbeat(heartbeat, setup.sample_rate_hz),
  offline: (reason) => health.showOffline(reason),
  missed: showMissed,
});
