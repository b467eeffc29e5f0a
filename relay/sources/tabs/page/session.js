// Tab state that persists across reloads, in sessionStorage. Its keys are a stored format:
//   id        the tab's identity
//   inUse     whether a loaded page has that identity
//   link      {relay, room, code} from the pairing link
//   pass      {relay, key}: the credential that a hub issued for a pairing code
//   paused    whether the user paused the agent
//   unpaired  whether the user unpaired the tab
import { ignoreErrors } from "./errors.js";

// A same-origin frame shares sessionStorage with its parent page.
const STORAGE_KEY = window.top === window ? "tabrelay.v1" : `tabrelay.v1 ${location.pathname}`;
export let session = {};

export const getNavigationType = () => performance.getEntriesByType("navigation")[0]?.type;

export function updateSession(changes) {
  Object.assign(session, changes);
  ignoreErrors(() => sessionStorage.setItem(STORAGE_KEY, JSON.stringify(session)));
}

function createRandomId() {
  const parts = Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36).padStart(7, "0"));
  return parts.join("");
}

// Changes on a reload, but not on a reconnection.
export const loadId = createRandomId();

export function resetIdentity() {
  updateSession({ id: createRandomId(), pass: undefined });
}

// A duplicated tab gets a copy of sessionStorage with `inUse` set, and needs a new identity.
// `inUse` also stays set when Chromium discards or crashes a tab, which keeps its identity.
export function restoreSession() {
  session = { ...(ignoreErrors(() => JSON.parse(sessionStorage.getItem(STORAGE_KEY))) ?? session) };
  const isRestoredTab = "wasDiscarded" in document && (document.wasDiscarded || getNavigationType() === "reload");
  if (!session.id || (session.inUse && !isRestoredTab)) resetIdentity();
  updateSession({ inUse: true });
}
