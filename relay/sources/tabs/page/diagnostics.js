// Determines why the WebSocket failed. The browser hides the cause from the page, and a blocked
// connection never reaches the hub.
import { ignoreErrors } from "./errors.js";
import { isLoopback } from "./links.js";

const PROBE_TIMEOUT_MS = 2000;
const cspBlockedOrigins = new Set();

addEventListener("securitypolicyviolation", ({ blockedURI, disposition }) => {
  if (disposition === "enforce") ignoreErrors(() => cspBlockedOrigins.add(new URL(blockedURI).origin));
});

// Returns `[state, message]` for `setStatus`.
export async function diagnoseConnection(relay) {
  if (!self.origin.startsWith("http")) {
    return ["blocked", "Only http and https pages can pair. Serve this page over HTTP, without a sandbox."];
  }
  const url = new URL(relay);
  const isHubReachable = await probeHub(relay);
  const permissionName = isLoopback(url) ? "loopback-network" : "local-network";
  const permission = await navigator.permissions?.query({ name: permissionName }).catch(() => undefined);
  const portOption = url.port === "51735" ? "" : ` --port ${url.port}`;

  if (cspBlockedOrigins.has(url.origin)) {
    return ["blocked", `This page's Content-Security-Policy blocks the connection. Add ${url.origin} to connect-src.`];
  }
  if (isHubReachable && !isLoopback(url)) {
    return ["asking", "To pair from another machine, open a new link from tabrelay's dashboard."];
  }
  if (isHubReachable) {
    const hint = `Allow it in the dashboard, or run: tabrelay allow ${location.origin}${portOption}`;
    return ["asking", `This origin is not allowed yet. ${hint}`];
  }
  if (permission?.state === "denied") {
    const hint = isSecureContext
      ? "Open the site settings in the address bar, and allow access to apps on this device or the local network."
      : "Open the page over https or from localhost.";
    return ["blocked", `The browser blocks this page's connection to tabrelay. ${hint}`];
  }
  const message = `No hub responds at ${url.host}. Start your MCP client, or run: tabrelay${portOption}`;
  if (isLoopback(location)) return ["waiting", message];
  const hint = "accept its prompt for local access, or disable Brave's Shields. Safari blocks it on https pages.";
  return ["waiting", `${message}. If the hub is running, the browser is blocking the connection: ${hint}`];
}

// Returns whether the hub responds to an HTTP request.
async function probeHub(relay) {
  const scriptUrl = new URL("tabrelay.js", relay.replace(/^ws/, "http"));
  if (cspBlockedOrigins.has(scriptUrl.origin)) return false;
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  const requestInit = { mode: "no-cors", cache: "no-store", credentials: "omit", signal };
  return Boolean(await fetch(scriptUrl, requestInit).catch(() => false));
}
