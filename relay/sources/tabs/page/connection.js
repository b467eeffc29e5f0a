// The WebSocket connection to the hub, with automatic reconnection.
import { diagnoseConnection } from "./diagnostics.js";
import { INTERNAL_ERROR } from "./errors.js";
import { resolveTarget } from "./links.js";
import { options } from "./options.js";
import { discardCalls, handleMessage, rejectInputRequests } from "./requests.js";
import { formatSendError } from "./results.js";
import { loadId, resetIdentity, session, updateSession } from "./session.js";
import { currentStatus, setStatus } from "./status.js";

const MAX_MESSAGE_BYTES = 64 << 20;
const INITIAL_RETRY_DELAY_MS = 100;
// Chromium adds its own backoff, of up to 5 s, after repeated failures.
const MAX_RETRY_DELAY_MS = 1000;
const DIAGNOSIS_DELAY_MS = 3000;
const [CLOSE_NORMAL, CLOSE_UNPAIRED, CLOSE_REPLACED, CLOSE_REVOKED] = [1000, 4001, 4002, 4003];

// A target is `{relay, room, code}`. `disconnectFromHub` clears `currentTarget` but not `lastTarget`.
export let currentTarget, lastTarget, socket;
let connectionTimer, reportedStateJson;
let failureCount = 0;
let queuedResponses = [];

export const isPaired = () => currentStatus.state === "paired" && socket?.readyState === WebSocket.OPEN;
export const sendMessage = (message) => void (isPaired() && socket.send(encodeMessage(message)));
export const sendNotification = (method, params) => sendMessage({ method, params });
const encodeMessage = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

// While the socket is closed, the response is queued for the next connection.
export function sendResponse(id, body) {
  let json;
  try {
    json = encodeMessage({ id, ...body });
    // A UTF-16 code unit takes at most 3 bytes in UTF-8, so shorter messages need no measuring.
    if (json.length * 3 > MAX_MESSAGE_BYTES && new Blob([json]).size > MAX_MESSAGE_BYTES) {
      throw new Error("it exceeds the message limit of 64 MiB");
    }
  } catch (error) {
    json = encodeMessage({ id, error: { code: INTERNAL_ERROR, message: formatSendError(error) } });
  }
  if (isPaired()) socket.send(json);
  else if (currentTarget) queuedResponses.push(json);
}

// Sends `tabrelay/state` if the state has changed since the last report.
export function reportTabState() {
  if (!isPaired()) return;
  const { reference } = options;
  const state = {
    title: document.title,
    url: location.href.split(/[?#]/)[0],
    visible: !document.hidden,
    paused: Boolean(session.paused),
  };
  if (reference) {
    state.reference = { name: reference.name ?? location.hostname, url: new URL(reference.url, document.baseURI).href };
  }
  const stateJson = JSON.stringify(state);
  if (stateJson !== reportedStateJson) sendNotification("tabrelay/state", state);
  reportedStateJson = stateJson;
}

// Disconnects instead if the tab is unpaired, no connection was requested, or the target is not allowed.
export function connectToResolvedTarget() {
  if (session.unpaired) return disconnectFromHub("unpaired", "This tab was unpaired in tabrelay's dashboard.");
  if (!session.link && !options.autoConnect) return disconnectFromHub();
  try {
    connectToTarget(resolveTarget());
  } catch (error) {
    disconnectFromHub("blocked", error.message);
  }
}

export function connectToTarget({ relay, room, code }) {
  const isSameRelay = currentTarget?.relay === relay;
  if (socket && isSameRelay && currentTarget.room === room && (!code || currentTarget.code === code)) return;
  if (currentTarget && !isSameRelay) disconnectFromHub();
  lastTarget = currentTarget = { relay, room, code };
  failureCount = 0;
  setStatus("connecting");
  openSocket();
}

export function disconnectFromHub(state = "off", message = undefined) {
  closeSocket();
  currentTarget = undefined;
  discardCallsAndResponses();
  setStatus(state, message);
}

export function closeSocket() {
  clearTimeout(connectionTimer);
  if (socket) Object.assign(socket, { onmessage: null, onerror: null, onclose: null }).close(CLOSE_NORMAL);
  socket = undefined;
  rejectInputRequests(new Error("The connection to tabrelay was lost."));
}

function discardCallsAndResponses() {
  queuedResponses = [];
  discardCalls("The tab is no longer paired.");
}

function openSocket() {
  closeSocket();
  const { relay, room, code } = currentTarget;
  // A key is sent only to the hub that issued it.
  const key = session.pass?.relay === relay && session.pass.key;
  const query = Object.entries({ tab: session.id, load: loadId, room, code, key }).filter(([, value]) => value);
  const startTime = performance.now();
  try {
    socket = new WebSocket(`${relay}?${new URLSearchParams(query)}`, "tabrelay.v1");
  } catch (error) {
    return disconnectFromHub("blocked", `The browser blocks the connection to ${relay}: ${error.message}`);
  }
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.method === "tabrelay/paired") handlePaired(message.params);
    else handleMessage(message);
  };
  socket.onerror = reportConnectionFailure;
  socket.onclose = (event) => handleSocketClose(event.code, performance.now() - startTime);
  // No event fires while the browser shows its permission prompt.
  connectionTimer = setTimeout(reportConnectionFailure, DIAGNOSIS_DELAY_MS);
}

function handlePaired({ key }) {
  clearTimeout(connectionTimer);
  if (key) updateSession({ pass: { relay: currentTarget.relay, key } });
  if (session.link) updateSession({ link: { ...session.link, code: undefined } });
  currentTarget.code = reportedStateJson = undefined;
  failureCount = 0;
  setStatus("paired");
  reportTabState();
  for (const json of queuedResponses.splice(0)) socket.send(json);
}

function handleSocketClose(closeCode, elapsedMs) {
  closeSocket();
  if (closeCode === CLOSE_UNPAIRED || closeCode === CLOSE_REPLACED || closeCode === CLOSE_REVOKED) {
    discardCallsAndResponses();
    updateSession({ pass: undefined, unpaired: closeCode === CLOSE_UNPAIRED });
  }
  if (closeCode === CLOSE_UNPAIRED) return connectToResolvedTarget();
  if (closeCode === CLOSE_REPLACED) resetIdentity();
  if (currentStatus.state === "paired") setStatus("connecting");
  const delayMs = Math.min(INITIAL_RETRY_DELAY_MS * 2 ** failureCount++, MAX_RETRY_DELAY_MS);
  // The delay counts from the start of the last attempt, which the browser may already have delayed.
  connectionTimer = setTimeout(openSocket, delayMs - elapsedMs);
}

async function reportConnectionFailure() {
  const failedTarget = currentTarget;
  const [state, message] = await diagnoseConnection(failedTarget.relay);
  if (currentTarget === failedTarget && currentStatus.state !== "paired") setStatus(state, message);
}
