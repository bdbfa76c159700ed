// Joins the stream to the views.
import { byId, show } from "./dom.js";
import { EventList } from "./events.js";
import { duration, quantity, tuning } from "./format.js";
import { Health, showMissed } from "./health.js";
import { Inspector } from "./inspector.js";
import { colourOf, declareKinds } from "./kinds.js";
import { keepProfiles, showProfile } from "./profile.js";
import { SignalList, claimDetections, endS, extentOf, partAt } from "./signals.js";
import { MAX_ROWS, Spectrogram } from "./spectrogram.js";
import { follow } from "./stream.js";
import { StreamList } from "./streams.js";
import { DetectionList, Table } from "./table.js";
import { Timelines } from "./timeline.js";
import { drawTrials } from "./trials.js";
import { Viewport } from "./viewport.js";
import { Waterfall } from "./waterfall.js";

const SPANS_S = [1, 2, 5, 10, 20, 30, 60, 120, 300, 900, 3600, 14_400, 86_400, 604_800];
const USUAL_ROW_PIXELS = 3;
const TABLE_INTERVAL_MS = 250;

let setup = { searches: [] };
let timelines = new Timelines();
let spectrogram = new Spectrogram();
let health = new Health();
/** The last click on the waterfall: the `key` of its signal, and its `timeS`. */
let clicked = {};
const signals = new SignalList();
const detections = new DetectionList();
const events = new EventList();
const streams = new StreamList();
const viewport = new Viewport(() => ({ timeline: timelines.latest, spectrogram, detections: detections.all }));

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

function drawPlots() {
  const view = { ...viewport.view, setup, isHeld: viewport.isHeld };
  const { timeline } = view;
  const isShown = (list, result, startS, lastS) =>
    !result.page.retired && timeline.overlaps(result.epoch, startS, lastS) && table.passes(result, list);
  const found = view.detections.filter((each) => isShown("detections", each, each.time_s, each.time_s));
  const joined = signals.all.filter((signal) => {
    const extent = (signal.page.extent ??= extentOf(signal));
    return isShown("signals", signal, extent.startS, extent.endS);
  });
  const selected = {
    signal: signals.all.find(({ page }) => page.key === table.selected.signals),
    detection: found.find(({ page }) => page.key === table.selected.detections),
  };
  const marks = byId("marks").value;
  const marked = {
    signals: marks.includes("signals") ? joined : [],
    unjoined: marks === "signals" ? found.filter(({ page, veto }) => !page.isJoined && !veto) : [],
    detections: marks.includes("detections") ? found : [selected.detection].filter(Boolean),
  };
  const searches = setup.searches.filter(({ name }) => !table.search || name === table.search);
  drawTrials(byId("trials"), timeline, searches, found, selected.detection);
  waterfall.draw(view, marked, selected);
  const { signal } = selected;
  inspector.show(signal, signal && partAt(signal, clicked.key === signal.page.key ? clicked.timeS : undefined), setup);
  showViewport();
  events.date(timelines.latest);
  if (timelines.latest.centreHz !== undefined) show(byId("centre"), tuning(timelines.latest.centreHz));
}

const redrawTable = throttled(() => table.draw(), TABLE_INTERVAL_MS);
const redrawPlots = throttled(drawPlots, 30);
function redraw() {
  redrawPlots();
  redrawTable();
}

/** Where signals overlap, each click takes the next. */
function pick(near, timeS) {
  const place = near.findIndex(({ page }) => page.key === table.selected.signals);
  const signal = near[(place + 1) % near.length];
  clicked = { key: signal?.page.key, timeS };
  table.select("signals", signal);
}

function zoomTo(signal) {
  const timeline = timelines.of(signal.epoch);
  const { startS, endS: lastS, lowHz, highHz } = extentOf(signal);
  const marginS = (lastS - startS) * (signal.period_s || signal.detections > 2 ? 0.15 : 1);
  const marginHz = Math.max((highHz - lowHz) / 2, 8 / (lastS - startS));
  const extent = { startS: startS - marginS, endS: lastS + marginS, lowHz: lowHz - marginHz, highHz: highHz + marginHz };
  if (timeline?.centreHz !== undefined) viewport.frame(timeline, extent);
  byId("waterfall").closest("section").scrollIntoView({ block: "start" });
  redrawPlots();
}

const table = new Table({ signals, detections }, redraw);
const waterfall = new Waterfall(viewport, pick, redrawPlots);
const inspector = new Inspector({ close: () => table.select("signals", undefined), zoomTo });

/** Offers the spans that suit rows of this duration. The first option shows any other. */
function offerSpans(rowS) {
  const select = byId("span");
  if (Number(select.dataset.rowS) === rowS) return;
  select.dataset.rowS = rowS;
  const spans = SPANS_S.filter((spanS) => spanS >= 10 * rowS && spanS <= MAX_ROWS * rowS);
  const usualS = (rowS * Math.min(innerWidth, 1100)) / USUAL_ROW_PIXELS;
  viewport.liveSpanS = spans.find((spanS) => spanS >= usualS) ?? spans.at(-1) ?? 10 * rowS;
  if (!viewport.isHeld) viewport.spanS = viewport.liveSpanS;
  const other = Object.assign(new Option(), { hidden: true });
  select.replaceChildren(other, ...spans.map((spanS) => new Option(duration(spanS), spanS)));
}

function showViewport() {
  const select = byId("span");
  const place = [...select.options].findLastIndex(({ value }, i) => i === 0 || Number(value) === viewport.spanS);
  show(select.options[0], place === 0 ? duration(viewport.spanS) : "");
  if (select.selectedIndex !== place) select.selectedIndex = place;
  byId("hold").ariaPressed = viewport.isHeld;
  byId("live").disabled = !viewport.isHeld && !viewport.isZoomed;
}

function onControl(id, name, change) {
  byId(id).addEventListener(name, ({ target }) => {
    change(Number(target.value));
    redrawPlots();
  });
}

offerSpans(0.05);
onControl("span", "change", (spanS) => {
  if (viewport.isHeld) viewport.zoomTime(spanS / viewport.spanS, 0.5);
  viewport.spanS = viewport.liveSpanS = spanS;
});
onControl("range", "change", (rangeDb) => (waterfall.rangeDb = rangeDb));
onControl("hold", "click", () => (viewport.isHeld ? viewport.release() : viewport.hold()));
onControl("live", "click", () => viewport.goLive());
byId("marks").addEventListener("change", redrawPlots);

function addSignal(signal) {
  timelines.advance(signal, endS(signal), signal.start_s);
  signals.add(signal, setup.searches.find(({ name }) => name === signal.search)?.kind);
  claimDetections(signal, detections.all);
  redraw();
}

follow({
  restart() {
    timelines = new Timelines();
    spectrogram = new Spectrogram();
    health = new Health();
    viewport.goLive();
    signals.retire();
    detections.retire();
    events.clear();
    streams.clear();
  },
  setup(message) {
    setup = message;
    declareKinds(setup.kinds);
    keepProfiles(setup.searches);
    for (const { name } of setup.searches) colourOf(name);
    viewport.setup = table.setup = setup;
    const channels = setup.channels > 1 ? ` × ${setup.channels}` : "";
    const rate = setup.spectra
      ? `${setup.spectra.count} channels every ${duration(1 / setup.sample_rate_hz)},`
      : quantity(setup.sample_rate_hz, "S/s", 7);
    show(byId("input"), `${rate} ${setup.format}${channels}`);
  },
  spectrum(row) {
    timelines.advance(row, row.time_s + row.duration_s);
    spectrogram.add(row);
    offerSpans(row.duration_s);
    if (!viewport.isHeld) redrawPlots();
  },
  detection(found) {
    timelines.advance(found, found.time_s);
    detections.add(found);
    redrawTable();
    if (!viewport.isHeld) redrawPlots();
  },
  profile: showProfile,
  signal: addSignal,
  earlier_signal: addSignal,
  event(event) {
    if (event.kind === "epoch") timelines.advance(event, event.index / setup.sample_rate_hz);
    events.add(event, setup.sample_rate_hz);
    redrawPlots();
  },
  status: (status) => health.showStatus(status, setup.searches),
  streams: (message) => streams.show(message, setup.stream),
  heartbeat: (heartbeat) => health.showHeartbeat(heartbeat, setup.sample_rate_hz),
  offline: (reason) => health.showOffline(reason),
  missed: showMissed,
});
