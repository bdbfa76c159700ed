// The connection to the service. It reconnects by itself, and counts what it missed.

/** Part of every query that concerns the stream which this page shows. */
export const OWN_STREAM = new URLSearchParams({ stream: new URLSearchParams(location.search).get("stream") ?? "" });

const SILENCE_MS = 10_000;
const RETRY_MS = { first: 250, longest: 3000 };

/** `time_ns` is past 2^53, so it becomes a BigInt. Inside a JSON string its quotes would be escaped. */
function parse(json) {
  const object = JSON.parse(json.replace(/"time_ns":(-?\d+)/g, '"time_ns":"$1"'));
  if (object.time_ns !== undefined) object.time_ns = BigInt(object.time_ns);
  return object;
}

/** The service says why in plain text. A proxy may not. */
export async function refusalIn(response) {
  const ours = response.headers.get("Content-Type")?.startsWith("text/plain");
  return ours ? (await response.text()).trim() : `The server answers ${response.status}.`;
}

/** Calls `take` with each server-sent event. EventSource would hide why a connection was refused. */
async function read(take) {
  const abort = new AbortController();
  const watch = () => setTimeout(() => abort.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await fetch(`stream?${OWN_STREAM}`, { signal: abort.signal });
    if (!response.ok) return await refusalIn(response);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const messages = (unfinished + chunk.value).split("\n\n");
      unfinished = messages.pop();
      for (const message of messages) {
        const [name, data] = message.split("\n");
        take(name.slice("event: ".length), parse(data.slice("data: ".length)));
      }
    }
    return "The service closed the connection.";
  } catch (error) {
    console.warn(error);
    return "The service does not answer.";
  } finally {
    clearTimeout(watchdog);
    abort.abort();
  }
}

/**
 * Calls the handler that has each message's name, and never twice for one message. Also `restart()` before the first
 * message of each run of the service, `missed(counts)`, and `offline(reason)`.
 */
export async function follow(handlers) {
  let run, next, missed;
  let retryMs = RETRY_MS.first;

  function skipTo(kind, seq) {
    if (seq <= next[kind]) return;
    missed[kind] += seq - next[kind];
    next[kind] = seq;
    handlers.missed(missed);
  }

  function take(name, message) {
    retryMs = RETRY_MS.first;
    if (name === "hello" && message.run !== run) {
      run = message.run;
      next = { ...message.counts };
      missed = { detection: 0, event: 0, spectrum: 0, signal: 0 };
      handlers.restart();
      handlers.missed(missed);
    }
    for (const [kind, seq] of Object.entries(message.counts ?? {})) skipTo(kind, seq);
    if (name in next) {
      if (message.seq < next[name]) return;
      skipTo(name, message.seq);
      ++next[name];
    }
    handlers[name]?.(message);
  }

  for (;;) {
    handlers.offline(await read(take));
    await new Promise((wake) => setTimeout(wake, retryMs));
    retryMs = Math.min(2 * retryMs, RETRY_MS.longest);
  }
}
