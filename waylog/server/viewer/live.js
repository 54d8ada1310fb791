// The server's stream. It is read with fetch, as an EventSource cannot send a token.

import { pause, request } from "./api.js";

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [name, id, data] = block.split("\n").map((line) => line.slice(line.indexOf(" ") + 1));
      yield { name, id, data };
    }
  }
}

/** A hidden tab lets go of its stream, since a browser opens only six connections to a server. */
export async function follow(handlers, onConnection) {
  let last, connection;
  document.addEventListener("visibilitychange", () => document.hidden && connection?.abort());
  for (; ; await pause(1000)) {
    if (document.hidden) continue;
    connection = new AbortController();
    try {
      const response = await request("stream", {}, { signal: connection.signal, headers: last && { "Last-Event-ID": last } });
      onConnection(true);
      for await (const { name, id, data } of events(response)) {
        last = id;
        handlers[name]?.(JSON.parse(data));
      }
    } catch {
      // Whatever broke it, the next connection goes on from the last event.
    }
    onConnection(false);
  }
}
