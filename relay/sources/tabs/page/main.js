// The public API, `window.tabrelay`, and initialization.
import { renderBadge } from "./badge.js";
import {
  closeSocket,
  connectToResolvedTarget,
  connectToTarget,
  currentTarget,
  disconnectFromHub,
  lastTarget,
  reportTabState,
  sendNotification,
} from "./connection.js";
import { RpcError, ignoreErrors } from "./errors.js";
import { getConfiguredRelay, isRelayAllowed, normalizeRelayUrl, resolveTarget, storePairingLink } from "./links.js";
import { options } from "./options.js";
import { firstRegistration, registerItem } from "./registry.js";
import { cancelCallsOnPause } from "./requests.js";
import { getNavigationType, restoreSession, session, updateSession } from "./session.js";
import { currentStatus, emitStatusChange, statusEvents } from "./status.js";
import { detectModelContext } from "./webmcp.js";

const FIRST_REGISTRATION_TIMEOUT_MS = 1000;
const POLL_INTERVAL_MS = 500;

let isInitialized = false;
// True after the page calls `connect` or `disconnect`.
let isManuallyControlled = false;

export const tabrelay = Object.assign(statusEvents, {
  RpcError,
  registerTool: (tool, settings) => registerItem("tools", tool?.name, tool, settings),
  registerPrompt: (prompt, settings) => registerItem("prompts", prompt?.name, prompt, settings),
  registerResource: (resource, settings) =>
    registerItem("resources", resource?.uri ?? resource?.uriTemplate, resource, settings),
  resourceChanged: (uri) => sendNotification("notifications/resources/updated", { uri }),
  pause: () => setPaused(true),
  resume: () => setPaused(false),

  configure(changes) {
    Object.assign(options, changes);
    if (isInitialized && !isManuallyControlled) connectToResolvedTarget();
    renderBadge();
  },

  connect(url, room) {
    const previousTarget = lastTarget ?? ignoreErrors(resolveTarget);
    const relay = normalizeRelayUrl(url ?? previousTarget?.relay ?? getConfiguredRelay());
    const defaults = previousTarget?.relay === relay ? previousTarget : {};
    const target = { relay, room: room ?? defaults.room ?? options.room, code: defaults.code };
    isManuallyControlled = true;
    updateSession({ unpaired: false, link: isRelayAllowed(relay) ? target : undefined });
    connectToTarget(target);
  },

  disconnect() {
    isManuallyControlled = true;
    updateSession({ link: undefined });
    disconnectFromHub();
  },
});
Object.defineProperty(tabrelay, "status", { get: () => ({ ...currentStatus, paused: Boolean(session.paused) }) });

function setPaused(isPaused) {
  updateSession({ paused: isPaused });
  if (isPaused) cancelCallsOnPause();
  reportTabState();
  emitStatusChange();
}

async function initializeTab() {
  restoreSession();
  // Navigating to a pairing link clears `unpaired`. Reloading the same URL does not.
  if (storePairingLink() && getNavigationType() === "navigate") updateSession({ unpaired: false });
  detectModelContext();
  if (document.readyState === "loading") {
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
    detectModelContext();
  }
  // After a reload the hub may have calls queued for this tab, which an empty tool list would fail.
  const timeout = new Promise((resolve) => setTimeout(resolve, FIRST_REGISTRATION_TIMEOUT_MS));
  await Promise.race([firstRegistration, timeout]);
  isInitialized = true;
  if (!isManuallyControlled) connectToResolvedTarget();
  renderBadge();
}

// Detects a polyfill when its script element loads, before the next script registers tools.
document.addEventListener("load", detectModelContext, true);
// No event fires for a bundled polyfill or for pushState, so both are polled.
setInterval(() => {
  detectModelContext();
  reportTabState();
}, POLL_INTERVAL_MS);
document.addEventListener("visibilitychange", reportTabState);
addEventListener("hashchange", () => {
  if (/[#&](tabrelay-code|mcp)=/.test(location.hash) && storePairingLink()) connectToResolvedTarget();
});
addEventListener("pagehide", () => {
  updateSession({ inUse: false });
  closeSocket();
});
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  restoreSession();
  if (currentTarget) connectToTarget(currentTarget);
});

window.tabrelay = tabrelay;
initializeTab();
