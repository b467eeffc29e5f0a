// The badge: an overlay that shows the connection status and lets the user pause the agent.
import { tabrelay } from "./main.js";
import { options } from "./options.js";
import { runningCalls } from "./requests.js";
import { session } from "./session.js";
import { currentStatus } from "./status.js";

const [RED, AMBER, GREEN, GRAY] = ["#ff6b6b", "#fbbf24", "#4ade80", "#8b93a7"];
const ACTIVITY_THROTTLE_MS = 30;
const ACTIVITY_REFRESH_MS = 1000;
let badge, dismissedStatus, activityText, activityTimer;

// If `options.badge` is unset, the badge appears only in the "blocked" state.
export function renderBadge() {
  if (dismissedStatus === currentStatus || !(options.badge ?? currentStatus.state === "blocked")) {
    badge?.host.remove();
    badge = undefined;
    return;
  }
  if (!badge?.host.isConnected) badge = createBadge();
  const [color, text, buttonLabel, onClick] = getBadgeContent();
  badge.indicator.style.background = color;
  badge.label.textContent = text;
  badge.button.textContent = buttonLabel;
  badge.button.onclick = onClick;
}

function getBadgeContent() {
  const { state, message } = currentStatus;
  if (state === "blocked") return [RED, message, "Hide", dismissBadge];
  if (state === "off" || state === "unpaired") return [GRAY, message, "Connect", () => tabrelay.connect()];
  if (session.paused) return [RED, "The agent is paused", "Resume", tabrelay.resume];
  if (state === "paired") return [GREEN, activityText ?? "Paired with tabrelay", "Pause", tabrelay.pause];
  return [AMBER, message, "Hide", dismissBadge];
}

// Hides the badge until the status changes.
function dismissBadge() {
  dismissedStatus = currentStatus;
  renderBadge();
}

// Throttled, so that a burst of calls causes one render.
export function showActivity(text) {
  activityText = text;
  if (badge) activityTimer ??= setTimeout(renderActivity, ACTIVITY_THROTTLE_MS);
}

function renderActivity() {
  renderBadge();
  activityTimer = activityText ? setTimeout(renderActivity, ACTIVITY_REFRESH_MS) : undefined;
  if (!runningCalls.size) activityText = undefined;
}

function appendElement(parent, tagName, ...styles) {
  const element = parent.appendChild(document.createElement(tagName));
  element.style.cssText = styles.join(";");
  return element;
}

// Uses no markup or style sheets, which the page's Content-Security-Policy may forbid.
function createBadge() {
  const host = appendElement(
    document.documentElement,
    "tabrelay-badge",
    "position:fixed;right:12px;bottom:12px;z-index:2147483647",
  );
  const container = appendElement(
    host.attachShadow({ mode: "open" }),
    "div",
    "all:initial;display:flex;gap:9px;align-items:center;max-width:min(420px,85vw);padding:7px 8px 7px 13px",
    "border-radius:18px;background:#171b26;box-shadow:0 0 0 1px #fff3,0 3px 12px #0005",
    "color:#eef1f7;font:13px/1.35 system-ui,sans-serif",
  );
  const indicator = appendElement(container, "span", "flex:none;width:9px;height:9px;border-radius:50%");
  const label = appendElement(container, "span", "overflow-wrap:anywhere");
  label.role = "status";
  const button = appendElement(
    container,
    "button",
    "flex:none;padding:3px 10px;border:0;border-radius:12px",
    "background:#ffffff26;color:inherit;font:inherit;cursor:pointer",
  );
  return { host, indicator, label, button };
}
