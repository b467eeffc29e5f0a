// A minimal Node relay, the baseline for benchmarks: it parses a message, rewrites its id and
// forwards it. It has one client and one tab, and no policy, validation or history.
import { createInterface } from "node:readline";
import { WebSocketServer } from "ws";

// Maps the id sent to the tab to the client's id.
const pendingRequestIds = new Map();
let tabSocket;
let lastRequestId = 0;
const sendToClient = (message) => process.stdout.write(JSON.stringify(message) + "\n");

function handleTabMessage(data) {
  const response = JSON.parse(data);
  const id = pendingRequestIds.get(response.id);
  pendingRequestIds.delete(response.id);
  sendToClient(Object.assign(response, { id }));
}

function handleClientMessage(line) {
  const request = JSON.parse(line);
  if (request.method.startsWith("tools/")) {
    pendingRequestIds.set(++lastRequestId, request.id);
    tabSocket.send(JSON.stringify(Object.assign(request, { id: lastRequestId })));
  } else if ("id" in request) {
    sendToClient({ jsonrpc: "2.0", id: request.id, result: {} });
  }
}

const server = new WebSocketServer({ host: "127.0.0.1", port: Number(process.argv[2]) });
server.on("connection", (socket) => (tabSocket = socket.on("message", handleTabMessage)));
// The warm start benchmark runs a second instance, which gets EADDRINUSE.
server.on("error", () => {});
createInterface({ input: process.stdin }).on("line", handleClientMessage).on("close", process.exit);
