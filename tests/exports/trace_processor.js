// Runs Perfetto's trace processor, which is built for a browser's worker, under Node. Each line of
// input is a request in hex, and each line of output the replies to it.
const fs = require("fs");
const path = require("path");
const readline = require("readline");
const vm = require("vm");

// Compiling all of it would take longer than any test.
require("v8").setFlagsFromString("--wasm-lazy-compilation --no-wasm-tier-up");

const bundle = process.argv[2];
const worker = {
  console: new console.Console(process.stderr),
  crypto: { getRandomValues: (array) => require("crypto").randomFillSync(array) },
  performance: require("perf_hooks").performance,
  location: { href: "" },
  importScripts() {},
  XMLHttpRequest: class {
    open(_, file) {
      this.response = fs.readFileSync(path.join(path.dirname(bundle), file));
    }
    send() {}
  },
  TextDecoder,
  Uint8Array,
  setTimeout,
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(bundle, "utf8"), worker);

const replies = [];
const port = { postMessage: (reply) => replies.push(reply) };
setTimeout(() => {
  worker.onmessage({ data: port });
  readline.createInterface({ input: process.stdin }).on("line", (line) => {
    port.onmessage({ data: Buffer.from(line, "hex") });
    console.log(Buffer.concat(replies.splice(0)).toString("hex"));
  });
});
