// Dispatches messages from the hub, and sends at most one response for each request.
import { showActivity } from "./badge.js";
import { isPaired, sendMessage, sendNotification, sendResponse, socket } from "./connection.js";
import { INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, RpcError } from "./errors.js";
import { CALL_HANDLERS, METADATA_HANDLERS, QUERY_HANDLERS } from "./handlers.js";
import { createErrorResult, getErrorMessage } from "./results.js";
import { session } from "./session.js";

const MAX_STARTED_CALL_IDS = 10000;
const PAUSED_MESSAGE = "The user has paused the agent in the page. Ask the user to resume it there.";

export const runningCalls = new Map();
const startedCallIds = new Set();
// Elicitation, sampling and roots requests that await the client's response, by request id.
const inputRequests = new Map();
let lastInputRequestId = 0;

export function handleMessage({ id, method, params = {}, result, error }) {
  if (method === undefined) {
    if (error) inputRequests.get(id)?.reject(new RpcError(error.code, error.message, error.data));
    else inputRequests.get(id)?.resolve(result);
    inputRequests.delete(id);
  } else if (method === "notifications/cancelled") {
    abortCall(params.requestId, "The client cancelled the call.");
  } else if (Object.hasOwn(CALL_HANDLERS, method)) {
    handleCall(id, method, params);
  } else if (id !== undefined) {
    handleQuery(id, method, params);
  }
}

async function handleQuery(id, method, params) {
  const requestSocket = socket;
  const body = await runHandler(() => {
    if (Object.hasOwn(METADATA_HANDLERS, method)) return METADATA_HANDLERS[method]();
    if (!Object.hasOwn(QUERY_HANDLERS, method)) throw new RpcError(METHOD_NOT_FOUND, `Method not found: ${method}`);
    if (session.paused) throw new Error(PAUSED_MESSAGE);
    return QUERY_HANDLERS[method](params);
  });
  if (socket === requestSocket) sendResponse(id, body);
}

async function handleCall(id, method, params) {
  if (runningCalls.has(id)) return;
  if (startedCallIds.has(id)) {
    return sendResponse(id, { error: { code: INVALID_REQUEST, message: `Request ${id} has already run` } });
  }
  if (session.paused) return sendResponse(id, createErrorBody(method, "control-disabled", PAUSED_MESSAGE));
  startedCallIds.add(id);
  if (startedCallIds.size > MAX_STARTED_CALL_IDS) startedCallIds.delete(startedCallIds.values().next().value);
  const controller = new AbortController();
  runningCalls.set(id, { method, controller });
  const context = createCallContext(id, params, controller.signal);
  showActivity(`${context.actor.name}: ${params.name ?? params.uri}`);
  const body = await runHandler(() => CALL_HANDLERS[method](params, context));
  if (!controller.signal.aborted && runningCalls.delete(id)) sendResponse(id, body);
}

// Returns a response body: `{result}`, or `{error}` if `handler` throws.
async function runHandler(handler) {
  try {
    return { result: await handler() };
  } catch (error) {
    const { code, data } = error instanceof RpcError ? error : { code: INTERNAL_ERROR };
    return { error: { code, message: getErrorMessage(error), data } };
  }
}

function createErrorBody(method, relayErrorCode, message) {
  if (method === "tools/call") return { result: createErrorResult({ error: relayErrorCode, message }) };
  return { error: { code: INTERNAL_ERROR, message } };
}

// Returns the second argument of `execute`.
function createCallContext(callId, { inputResponses, requestState, _meta: meta = {} }, signal) {
  const { progressToken } = meta;
  const addCallId = (params) => ({ ...params, _meta: { ...params?._meta, "tabrelay/call": callId } });
  const sendInputRequest = (method, params) =>
    new Promise((resolve, reject) => {
      if (!runningCalls.has(callId) || !isPaired()) {
        throw new Error(`Cannot send ${method}: the call has ended or the tab is disconnected.`);
      }
      sendMessage({ id: ++lastInputRequestId, method, params: addCallId(params) });
      inputRequests.set(lastInputRequestId, { callId, resolve, reject });
    });
  return {
    signal,
    actor: meta["tabrelay/actor"] ?? { name: "unknown", kind: "unknown" },
    meta,
    inputResponses,
    requestState,
    clientCapabilities: meta["io.modelcontextprotocol/clientCapabilities"] ?? {},
    progress(progress, total, message) {
      if (progressToken === undefined || !runningCalls.has(callId)) return;
      sendNotification("notifications/progress", { progressToken, progress, total, message });
    },
    log(level, data) {
      if (runningCalls.has(callId)) sendNotification("notifications/message", addCallId({ level, data }));
    },
    elicit: (params) => sendInputRequest("elicitation/create", params),
    sample: (params) => sendInputRequest("sampling/createMessage", params),
    listRoots: (params) => sendInputRequest("roots/list", params),
  };
}

function abortCall(callId, reason) {
  const call = runningCalls.get(callId);
  if (!runningCalls.delete(callId)) return;
  const error = new DOMException(reason, "AbortError");
  call.controller.abort(error);
  rejectInputRequests(error, callId);
}

// Rejects the input requests of `callId`, or of every call if it is undefined.
export function rejectInputRequests(error, callId) {
  for (const [id, request] of inputRequests) {
    if (callId !== undefined && request.callId !== callId) continue;
    inputRequests.delete(id);
    request.reject(error);
  }
}

// Aborts every running call, and responds to each with the error `cancelled`.
export function cancelCallsOnPause() {
  const message = "The user paused the agent during this call. The call may have partially run.";
  for (const [callId, { method }] of runningCalls) {
    abortCall(callId, "The user paused the agent.");
    sendResponse(callId, createErrorBody(method, "cancelled", message));
  }
}

// Aborts every running call without a response, because the tab is leaving the hub that sent them.
export function discardCalls(reason) {
  for (const callId of runningCalls.keys()) abortCall(callId, reason);
  startedCallIds.clear();
}
