// The connection status that `tabrelay.status` and the badge report.
import { renderBadge } from "./badge.js";

const DEFAULT_MESSAGES = {
  off: "Not connected to tabrelay.",
  connecting: "Connecting to tabrelay.",
  paired: "An agent can use this page.",
};

export const statusEvents = new EventTarget();
export let currentStatus = { state: "connecting", message: DEFAULT_MESSAGES.connecting };

export function setStatus(state, message = DEFAULT_MESSAGES[state]) {
  if (currentStatus.state === state && currentStatus.message === message) return;
  currentStatus = { state, message };
  if (state === "blocked" || state === "asking") console.warn(`tabrelay: ${message}`);
  emitStatusChange();
}

// Listeners run in a microtask, so that one that calls `connect` does not re-enter a state transition.
export function emitStatusChange() {
  renderBadge();
  queueMicrotask(() => statusEvents.dispatchEvent(new Event("statuschange")));
}
