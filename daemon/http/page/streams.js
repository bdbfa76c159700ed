// Names the stream that is shown, counts those that are well, and links to each, the unwell ones first.
import { byId, element, onToggle, show } from "./dom.js";
import { count } from "./format.js";
import { StateWatch } from "./state.js";

const LEVELS = ["bad", "warn", "idle", "good"];

function stateOf(stream, watch) {
  if (stream.error) return [`Stopped: ${stream.error}`, "bad"];
  if (!stream.healthy) return ["Stuck", "bad"];
  const [text, level] = watch.state();
  return level === "good" && stream.diagnosis ? [`Warning: ${stream.diagnosis}`, "warn"] : [text, level];
}

export class StreamList {
  /** By name: each stream's `watch` and `link`, its `level`, and how many samples it is `missing`. */
  #entries = new Map();

  constructor() {
    const filter = byId("stream-filter");
    filter.addEventListener("input", () => this.#arrange());
    filter.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") (this.#entries.get(filter.value.trim())?.link ?? byId("stream-links").firstChild)?.click();
    });
    onToggle(byId("all-streams"), (pressed) => byId("streams").classList.toggle("all", pressed));
  }

  clear() {
    this.#entries.clear();
  }

  show({ streams, uptime_s: uptimeS }, shown) {
    const isAlone = streams.length < 2;
    byId("streams").hidden = isAlone;
    show(byId("stream-name"), isAlone ? "" : shown);
    this.#entries = new Map(streams.map((stream) => [stream.name, this.#updated(stream, uptimeS, shown)]));
    const levels = [...this.#entries.values()].map(({ level }) => level);
    const well = levels.filter((level) => level === "good").length;
    show(byId("streams-well"), `${well} of ${levels.length} well`, LEVELS.find((level) => levels.includes(level)));
    this.#arrange();
  }

  #updated(stream, uptimeS, shown) {
    const { name } = stream;
    const { watch = new StateWatch(), link = element("a", { className: "tag" }) } = this.#entries.get(name) ?? {};
    watch.update(stream, uptimeS);
    const [state, level] = stateOf(stream, watch);
    const missing = stream.samples_dropped + stream.samples_lost;
    const note = level !== "good" ? state : missing > 0 && `${count(missing)} samples missed earlier`;
    link.title = show(link, note ? `${name} · ${note}` : name, level).textContent;
    // A stream that has stopped has no page.
    if (stream.error) link.removeAttribute("href");
    else link.href = `?${new URLSearchParams({ stream: name })}`;
    link.ariaCurrent = name === shown ? "page" : null;
    return { watch, link, level, missing };
  }

  #arrange() {
    const wanted = byId("stream-filter").value.trim().toLowerCase();
    const rank = ({ level, missing }) => 2 * LEVELS.indexOf(level) - (missing > 0);
    const links = [...this.#entries.values()]
      .sort((one, other) => rank(one) - rank(other))
      .map(({ link }) => link)
      .filter((link) => link.textContent.toLowerCase().includes(wanted));
    const list = byId("stream-links");
    if (links.length === list.children.length && links.every((link, i) => link === list.children[i])) return;
    const focused = document.activeElement;
    list.replaceChildren(...links);
    if (list.contains(focused)) focused.focus({ preventScroll: true });
  }
}
