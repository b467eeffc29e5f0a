// Selects the hub: the one in the pairing link, or else the one that the page configures.
import { ignoreErrors } from "./errors.js";
import { options, scriptElement } from "./options.js";
import { session, updateSession } from "./session.js";

const DEFAULT_RELAY = "ws://127.0.0.1:51735/";

export const isLoopback = ({ hostname }) => /^(localhost|127(\.\d+){3}|\[::1])$/.test(hostname);

// Returns `address` as a ws: or wss: URL without query or fragment. Throws TypeError if it is invalid.
export function normalizeRelayUrl(address) {
  const url = ignoreErrors(() => new URL(String(address).replace(/^http/i, "ws")));
  if (!/^wss?:$/.test(url?.protocol)) {
    throw new TypeError(`Invalid relay URL: ${address}. Expected a URL such as ${DEFAULT_RELAY}`);
  }
  return `${url.protocol}//${url.host}${url.pathname}`;
}

// Defined if another origin served this script as /tabrelay.js. That origin is a hub or a static file host.
const scriptHostRelay = ignoreErrors(() => {
  const { origin, pathname } = new URL(scriptElement.src);
  return pathname === "/tabrelay.js" && origin !== location.origin ? normalizeRelayUrl(origin) : undefined;
});

// Links are untrusted input, so they may name a non-loopback host only if the page allows it.
// The script's host is allowed implicitly, because it can already run code in the page.
export const isRelayAllowed = (relay) => isRelayInAllowlist(relay) || relay === scriptHostRelay;

function isRelayInAllowlist(relay) {
  const url = new URL(relay);
  const configuredHost = ignoreErrors(() => new URL(normalizeRelayUrl(options.relay)).host);
  const allowedHosts = [...options.allowHosts, configuredHost].map((host) => host?.toLowerCase());
  return isLoopback(url) || allowedHosts.includes(url.hostname) || allowedHosts.includes(url.host);
}

export function getConfiguredRelay() {
  if (options.relay) return normalizeRelayUrl(options.relay);
  return scriptHostRelay && isRelayInAllowlist(scriptHostRelay) ? scriptHostRelay : DEFAULT_RELAY;
}

// Stores the page's URL in the session if it is a pairing link, and returns whether it is one.
// A `room` parameter alone is not a pairing link, because many apps use that name themselves.
export function storePairingLink() {
  const query = new URLSearchParams(location.search);
  const port = /^\d+$/.exec(query.get("mcp"))?.[0] ?? /^#mcp=(\d+)/.exec(location.hash)?.[1];
  const relay = query.get("relay") || (port && `ws://127.0.0.1:${port}`);
  const code = extractPairingCode();
  if (!relay && !code && location.hash !== "#mcp") return false;
  const unusedCode = session.link?.relay === relay ? session.link?.code : undefined;
  updateSession({ link: { relay, room: query.get("room") ?? undefined, code: code ?? unusedCode } });
  if (code) updateSession({ unpaired: false });
  return true;
}

// Removes the code from the address bar, so that it is not bookmarked or shared.
function extractPairingCode() {
  const [parameter, code] = /[#&]tabrelay-code=([^&]+)/.exec(location.hash) ?? [];
  if (code) {
    const remainingHash = location.hash.replace(parameter, "").replace(/^&/, "#");
    ignoreErrors(() => history.replaceState(history.state, "", location.href.split("#")[0] + remainingHash));
  }
  return code;
}

// Returns `{relay, room, code}`. Throws if the relay URL is invalid or its host is not allowed.
export function resolveTarget() {
  const { link } = session;
  const relay = link?.relay ? normalizeRelayUrl(link.relay) : getConfiguredRelay();
  if (!isRelayAllowed(relay)) {
    const hint = "The page's author can allow it with data-allow-hosts.";
    throw new Error(`The link points to ${new URL(relay).host}, which is not a loopback host. ${hint}`);
  }
  return { relay, room: link?.room ?? options.room, code: link?.code };
}
