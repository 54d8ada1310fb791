// The server's stream. It is read with fetch, as an EventSource cannot send a token.

import { giveUp, pause, request } from "./api.js";

const SILENCE_MILLISECONDS = 15_000; // The server says something every 10 s.
const CATCH_UP_SECONDS = 3600; // After a longer break, what was missed is no news, and may be millions of events.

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

/**
 * Pass each event to its handler. `onConnection` is told `{ isLive: true }` once the page is up to date, and
 * when that ends, `{ heard, error }`: when the server last spoke, and what went wrong.
 * A hidden tab lets go of its stream, since a browser opens only six connections to a server.
 */
export async function follow(handlers, onConnection) {
  let last, heard, connection, watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, SILENCE_MILLISECONDS);
  };
  document.addEventListener("visibilitychange", () => document.hidden && connection?.abort());
  for (; ; await pause(1000)) {
    if (document.hidden) continue;
    if (Date.now() / 1000 - heard > CATCH_UP_SECONDS) last = undefined;
    let error;
    let isLive = false;
    connection = new AbortController();
    expectMore();
    try {
      const response = await request("stream", {}, { signal: connection.signal, headers: last && { "Last-Event-ID": last } });
      for await (const { name, id, data } of events(response)) {
        [last, heard] = [id, Date.now() / 1000];
        expectMore();
        if (name === "folded" && !isLive) onConnection({ isLive: (isLive = true) });
        handlers[name]?.(JSON.parse(data));
      }
    } catch (caught) {
      error = caught; // Whatever broke it, the next connection goes on from the last event.
    }
    clearTimeout(watchdog);
    connection.abort();
    onConnection({ heard, error });
  }
}
