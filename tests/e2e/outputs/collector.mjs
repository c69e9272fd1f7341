// A collector on the loopback interface, for push_test.cc: node collector.mjs FOLDER ANSWER...
// It gives the answers in turn, and the last one from then on. It prints its URL and a line for each
// request, and keeps the bodies that it accepts as FOLDER/N.otlp. With FOLDER/server.pem it speaks
// TLS, and asks for the client's certificate.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { gunzipSync } from "node:zlib";

const [folder, ...answers] = process.argv.slice(2);
const DELAY = 300;
let accepted = 0;

/**
 * A field of protobuf with a short text or message.
 * @param {number} number
 * @param {Buffer} content
 */
function field(number, content) {
  return Buffer.concat([Buffer.from([(number << 3) | 2, content.length]), content]);
}

/**
 * @param {http.IncomingMessage} request
 * @param {http.ServerResponse} response
 * @param {Buffer} body
 */
function answer(request, response, body) {
  const accept = () => {
    const zipped = request.headers["content-encoding"] === "gzip";
    writeFileSync(`${folder}/${accepted++}.otlp`, zipped ? gunzipSync(body) : body);
    response.end();
  };
  /** @type {Record<string, () => unknown>} */
  const behaviours = {
    accept,
    slow: () => setTimeout(accept, DELAY),
    hang: () => {},
    restart: () => {
      const { port } = address();
      server.closeAllConnections();
      server.close(() => setTimeout(() => server.listen(port, "127.0.0.1"), DELAY));
    },
    throttle: () => response.writeHead(429, { "Retry-After": "1" }).end(),
    invalid: () => response.writeHead(400).end(field(2, Buffer.from("bad label"))),
    echo: () => response.writeHead(400).end(`what is ${request.headers.authorization}?`),
    partial: () =>
      response.end(
        field(1, Buffer.concat([Buffer.from([8, 1]), field(2, Buffer.from("too old"))])),
      ),
    // Until the test makes this file.
    down: () => (existsSync(`${folder}/up`) ? accept() : response.writeHead(503).end()),
  };
  const next = (answers.length > 1 ? answers.shift() : answers[0]) ?? "";
  console.log(Date.now(), next, request.method, request.url, JSON.stringify(request.headers));
  (behaviours[next] ?? (() => response.writeHead(Number(next), { Location: "/moved" }).end()))();
}

const pem = existsSync(`${folder}/server.pem`) && readFileSync(`${folder}/server.pem`);
const server = pem
  ? https.createServer({ key: pem, cert: pem, ca: pem, requestCert: true })
  : http.createServer();
const address = () => /** @type {import("node:net").AddressInfo} */ (server.address());
server.on("request", (request, response) => {
  /** @type {Buffer[]} */
  const chunks = [];
  request.on("data", (/** @type {Buffer} */ chunk) => chunks.push(chunk));
  request.on("end", () => answer(request, response, Buffer.concat(chunks)));
});
server.listen(0, "127.0.0.1", () =>
  console.log(`${pem ? "https" : "http"}://127.0.0.1:${address().port}`),
);
