// The service's state in the header, and the panels of figures.
import { byId, element, show, showPairs } from "./dom.js";
import { brief, count, duration, fixed, percent, quantity, uptime } from "./format.js";
import { glyphOf } from "./kinds.js";
import { StateWatch, rejectsAll } from "./state.js";

const BEHIND_S = 0.25;
const NOTABLE_LOSS_DB = 1;
const LARGE_LOSS_DB = 3;
const BACKENDS = { cpu: "CPU", opencl: "OpenCL", reference: "Reference" };
/** Each count's term, and its level if it means trouble. */
const PACKET_COUNTS = {
  received: ["Received"],
  lost: ["Lost", "warn"],
  kernel_dropped: ["Dropped by the kernel", "bad"],
  late: ["Late", "warn"],
  reordered: ["Reordered"],
  repeated: ["Repeated", "warn"],
  malformed: ["Malformed", "bad"],
  refused: ["From other senders", "bad"],
  invalid: ["Marked invalid", "warn"],
  ignored: ["Of another stream or type"],
  context: ["Context"],
};

const microseconds = (us) => (us > 0 ? duration(us / 1e6) : "–");
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export class Health {
  #status;
  #watch = new StateWatch();

  showOffline(reason) {
    showState("Reconnecting", "bad", `${reason} Trying again.`);
  }

  showHeartbeat({ healthy, health }, rateHz) {
    const [word, cause] = health.split(": ").map(capitalised);
    const status = this.#status;
    if (!healthy) return showState(word, "bad", `${cause}.`);
    const behind = status?.headroom > 0 && status.headroom < 1 && status.samples_pending > BEHIND_S * rateHz;
    showState(...this.#watch.state(behind));
  }

  showStatus(status, searches) {
    this.#watch.update(status, status.uptime_s);
    this.#status = status;
    show(byId("epoch"), String(status.epoch));
    show(byId("uptime"), uptime(status.uptime_s));
    const rejection = describeRejection(status.last_rejection);
    const warnings = status.diagnoses.map(({ message }) => capitalised(message));
    if (rejectsAll(status)) warnings.push(`Nothing usable has arrived. ${rejection}`);
    show(byId("diagnoses"), warnings.join("\n")).hidden = warnings.length === 0;
    show(byId("rejection"), rejection).hidden = !rejection;
    showBackend(status);
    showLatency(status);
    showAccounting(status);
    showPackets(status);
    showInterference(status);
    showSearches(status, searches);
  }
}

function describeRejection(last) {
  return last ? `Last rejection${last.sender && `, from ${last.sender}`}: ${last.cause}` : "";
}

function showState(text, level, trouble = "") {
  show(byId("state"), text, level);
  show(byId("trouble"), trouble).hidden = !trouble;
  document.body.classList.toggle("offline", Boolean(trouble));
  document.title = ["dechirp", byId("stream-name").textContent, text].filter(Boolean).join(" · ");
}

function showBackend(status) {
  const name = BACKENDS[status.backend] ?? status.backend;
  show(byId("backend"), status.on_fallback ? `${name}, as fallback` : name, status.on_fallback ? "warn" : "good");
  show(byId("device"), status.device);
  const { headroom } = status;
  const level = headroom === 0 ? "idle" : headroom < 1 ? "bad" : headroom < 1.5 ? "warn" : "good";
  show(byId("headroom"), headroom > 0 ? `${brief(headroom, 3)}×` : "Idle");
  show(byId("headroom-unit"), headroom > 0 ? "headroom over real time" : "");
  // The gauge spans four decades from 0.1.
  show(byId("headroom-bar"), "", level).style.width = `${Math.min(Math.max(25 * Math.log10(10 * headroom), 0), 100)}%`;
  const pairs = [
    ["Kernels busy", percent(status.device_busy_fraction)],
    ["Buffers", quantity(status.buffer_bytes, "B", 3)],
    counted("Failovers", status.failovers, "warn"),
  ];
  if (status.compare) pairs.push(["Error against the CPU", brief(status.compare.max_error, 2)]);
  if (status.compare?.screen_checked > 0) pairs.push(counted("Screen misses", status.compare.screen_missed, "warn"));
  showPairs(byId("load"), pairs);
}

function showLatency({ latency_us: whole, stages_us: stages }) {
  const figures = { Median: whole.p50, "99%": whole.p99, Worst: whole.max };
  showPairs(byId("latency"), Object.entries(figures).map(([name, us]) => [name, microseconds(us)]));
  const longest = Math.max(...Object.values(stages).map((stage) => stage.p50), 1);
  const rows = Object.entries(stages).map(([name, { p50, p99 }]) => {
    const bar = element("i");
    bar.style.width = `${(100 * p50) / longest}%`;
    const cells = [bar, microseconds(p50), microseconds(p99)].map((content) => element("td", {}, content));
    return element("tr", {}, element("th", { scope: "row" }, capitalised(name)), ...cells);
  });
  byId("stages").replaceChildren(...rows);
}

/** A pair that is coloured unless it is zero. */
const counted = (term, number, level) => [term, count(number), number > 0 && level];

function showAccounting(status) {
  const missing = status.samples_dropped + status.samples_lost;
  const share = percent(missing / (status.samples_received + status.samples_lost));
  if (missing > 0) show(byId("losses"), `${share} missing`, status.samples_dropped > 0 ? "bad" : "warn");
  else if (rejectsAll(status)) show(byId("losses"), "All rejected", "bad");
  else if (status.samples_received === 0) show(byId("losses"), "None yet", "idle");
  else show(byId("losses"), "None missing", "good");
  const pairs = [
    counted("Received", status.samples_received),
    counted("Processed", status.samples_processed),
    counted("Pending", status.samples_pending),
    counted("Dropped in overload", status.samples_dropped, "bad"),
    counted("Lost in gaps", status.samples_lost, "warn"),
    counted("Messages rejected", status.messages_rejected, "bad"),
    ["Clipped", percent(status.clipped_fraction), status.clipped_fraction > 1e-3 && "warn"],
  ];
  const unconfirmed = status.searches.reduce((sum, search) => sum + search.confirmations_skipped, 0);
  if (unconfirmed > 0) pairs.push(counted("Bright rows not confirmed", unconfirmed));
  if (status.dumps_written > 0) pairs.push(counted("Dumps written", status.dumps_written));
  if (status.dumps_failed > 0) pairs.push(counted("Dumps failed", status.dumps_failed, "bad"));
  showPairs(byId("accounting"), pairs);
}

function showPackets({ packets }) {
  byId("packets").closest("section").hidden = !packets;
  if (!packets) return;
  const pairs = Object.entries(PACKET_COUNTS).map(([key, [term, level]]) => counted(term, packets[key], level));
  showPairs(byId("packets"), pairs);
}

/** The loss and the excised share are those of the search that suffers most. */
function showInterference({ searches }) {
  const worst = (key) => Math.max(0, ...searches.map((search) => search[key]));
  const lossDb = worst("sensitivity_loss_db");
  const level = lossDb > LARGE_LOSS_DB ? "bad" : lossDb > NOTABLE_LOSS_DB ? "warn" : "good";
  show(byId("sensitivity"), `${fixed(lossDb, 1)} dB lost`, level);
  const vetoed = new Map();
  for (const [reason, number] of searches.flatMap((search) => Object.entries(search.vetoed))) {
    vetoed.set(reason, (vetoed.get(reason) ?? 0) + number);
  }
  const vetoes = [...vetoed].map(([reason, number]) => counted(`Vetoed: ${reason}`, number));
  showPairs(byId("interference"), [["Excised", percent(worst("excised_fraction"))], ...vetoes]);
}

function showSearches(status, searches) {
  const items = searches.map(({ name, kind }) => {
    const { detections = 0, detections_capped: capped } = status.searches.find((each) => each.name === name) ?? {};
    const tally = count(detections) + (capped > 0 ? ` + ${count(capped)} capped` : "");
    return element("li", {}, glyphOf(name, kind), name, element("span", {}, tally));
  });
  byId("legend").replaceChildren(...items);
}

export function showMissed(missed) {
  const plurals = { signal: "signals", detection: "detections", event: "events", spectrum: "spectra" };
  const parts = Object.keys(plurals)
    .filter((kind) => missed[kind] > 0)
    .map((kind) => `${count(missed[kind])} ${missed[kind] > 1 ? plurals[kind] : kind}`);
  const text = `This page missed ${parts.join(", ")} while it was slow or away. The searches were not affected.`;
  show(byId("missed"), text).hidden = parts.length === 0;
}
