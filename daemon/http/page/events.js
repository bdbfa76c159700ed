// The list of recent events, newest first.
import { byId, element, show } from "./dom.js";
import { count, fixed, quantity } from "./format.js";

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

export function showEvent(event, timeline, rateHz) {
  const [title, level] = EVENTS[event.kind] ?? [event.kind];
  const details = [
    event.samples !== undefined && `${count(event.samples)} samples`,
    event.center_frequency_hz !== undefined && `centre ${quantity(event.center_frequency_hz, "Hz", 10)}`,
    event.detail,
  ].filter(Boolean);
  const timeS = event.index / rateHz;
  const onClock = event.epoch === timeline.epoch && timeline.originNs !== undefined;
  const time = onClock ? timeline.text(timeS, 0) : `${fixed(timeS, 1)} s`;
  const item = element(
    "li",
    {},
    show(element("span"), title, level),
    element("time", { title: `Epoch ${event.epoch}, index ${event.index}` }, time),
    element("p", {}, details.join(" · ")),
  );
  const list = byId("events");
  list.prepend(item);
  list.children[MAX_SHOWN]?.remove();
}
