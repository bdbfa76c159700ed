// A link to each of the service's streams, coloured by how it fares.
import { byId, element, show } from "./dom.js";
import { count } from "./format.js";

function stateOf(stream) {
  if (stream.failed) return ["Stopped", "bad"];
  if (!stream.healthy) return ["Stuck", "bad"];
  if (stream.on_fallback) return ["On CPU fallback", "warn"];
  if (stream.input_silent) return ["No input", "idle"];
  return stream.missing > 0 ? [`${count(stream.missing)} samples missing`, "warn"] : ["Searching", "good"];
}

export function showStreams(streams, shown) {
  const list = byId("streams");
  list.hidden = false;
  while (list.children.length > streams.length) list.lastChild.remove();
  streams.forEach((stream, i) => {
    const [state, level] = stateOf(stream);
    const link = list.children[i] ?? list.appendChild(element("a", { className: "tag" }));
    show(link, stream.name, level);
    link.href = `?${new URLSearchParams({ stream: stream.name })}`;
    link.title = link.ariaLabel = `${stream.name}: ${state}`;
    link.ariaCurrent = stream.name === shown ? "page" : null;
  });
}
