// Runs Perfetto's engine, which expects to be a web worker, on requests from standard input.
// Usage: node worker.mjs ENGINE_BUNDLE <REQUESTS >REPLIES

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { runInNewContext } from "node:vm";

const bundle = process.argv[2];

// The engine fetches its WebAssembly with this.
class FileRequest {
  open(_method, name) {
    this.response = readFileSync(join(dirname(bundle), name));
  }
  send() {}
}

const worker = { location: pathToFileURL(bundle) };
runInNewContext(readFileSync(bundle, "utf8"), {
  self: worker,
  WorkerGlobalScope: class {},
  XMLHttpRequest: FileRequest,
  // Standard output is for the replies.
  console: new console.Console(process.stderr),
  ...{ crypto, performance, TextDecoder, Uint8Array, URL },
});
// It finishes starting in a promise of its own.
await setImmediate();

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
port.onmessage({ data: await buffer(process.stdin) });
