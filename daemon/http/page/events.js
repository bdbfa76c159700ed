// The list of recent events, newest first.
import { byId, element, show } from "./dom.js";
import { count, fixed, tuning } from "./format.js";

const MAX_SHOWN = 50;
const EVENTS = {
  gap: ["Gap in the input", "warn"],
  drop: ["Samples dropped", "bad"],
  epoch: ["New epoch"],
  failover: ["The CPU took over", "bad"],
  recovery: ["The device is back", "good"],
  reload: ["Reloaded", "good"],
  reload_failed: ["Reload failed", "bad"],
  silence: ["The input fell silent"],
  resumed: ["The input resumed"],
  dump: ["Dump written"],
  dump_failed: ["Dump failed", "bad"],
};

export class EventList {
  #list = byId("events");
  /** Those that are shown in stream time. */
  #undated = [];

  add(event, rateHz) {
    const [title, level] = EVENTS[event.kind] ?? [event.kind];
    const details = [
      event.samples !== undefined && `${count(event.samples)} samples`,
      event.center_frequency_hz !== undefined && `centre ${tuning(event.center_frequency_hz)}`,
      event.detail,
    ].filter(Boolean);
    const timeS = event.index / rateHz;
    const time = element("time", { title: `Epoch ${event.epoch}, index ${event.index}` }, `${fixed(timeS, 1)} s`);
    const heading = show(element("span"), title, level);
    this.#list.prepend(element("li", {}, heading, time, element("p", {}, details.join(" · "))));
    this.#list.children[MAX_SHOWN]?.remove();
    this.#undated = [...this.#undated.slice(-MAX_SHOWN), { epoch: event.epoch, timeS, time }];
  }

  /** An event carries no UTC, so it gets one when a spectrum or a detection has dated its epoch. */
  date(timeline) {
    if (timeline.originNs === undefined) return;
    for (const { epoch, timeS, time } of this.#undated.splice(0)) {
      if (epoch === timeline.epoch) show(time, timeline.text(timeS, 0));
    }
  }

  clear() {
    this.#list.replaceChildren();
  }
}
