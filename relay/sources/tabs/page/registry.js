// The tools, resources and prompts that the page has registered.
import { sendNotification } from "./connection.js";
import { INVALID_PARAMS, RESOURCE_NOT_FOUND, RpcError } from "./errors.js";
import { webMcpTools } from "./webmcp.js";

// Each map holds `{item, definition}`: the page's object, and the JSON that is sent to the hub.
const registrations = { tools: new Map(), resources: new Map(), prompts: new Map() };
const changedKinds = new Set();
let resolveFirstRegistration;
export const firstRegistration = new Promise((resolve) => (resolveFirstRegistration = resolve));

// `kind` is "tools", "resources" or "prompts". Aborting `settings.signal` unregisters the item.
export async function registerItem(kind, key, item, settings) {
  if (typeof key !== "string" || !key || typeof item.execute !== "function") {
    throw new TypeError(`tabrelay: ${kind} require a ${kind === "resources" ? "uri" : "name"} and an execute function`);
  }
  if (registrations[kind].has(key)) {
    throw new DOMException(`tabrelay: ${key} is already registered`, "InvalidStateError");
  }
  settings?.signal?.throwIfAborted();
  // Serialized now, so that an unserializable definition fails its registration and not the whole list.
  const definition = JSON.parse(JSON.stringify(item));
  if (kind === "tools") normalizeToolDefinition(definition, item);
  if (kind === "resources") definition.name ??= key;
  registrations[kind].set(key, { item, definition });
  const unregisterItem = () => registrations[kind].delete(key) && notifyListChanged(kind);
  settings?.signal?.addEventListener("abort", unregisterItem, { once: true });
  notifyListChanged(kind);
}

export function normalizeToolDefinition(definition, tool) {
  definition.inputSchema ??= { type: "object", properties: {} };
  // consequentialHint is WebMCP's equivalent of destructiveHint.
  if (definition.annotations?.consequentialHint) {
    definition.annotations = { destructiveHint: true, ...definition.annotations };
  }
  if (tool?.preview) definition._meta = { ...definition._meta, "tabrelay/preview": true };
  return definition;
}

// Consecutive synchronous changes are batched into one notification.
export function notifyListChanged(kind) {
  resolveFirstRegistration();
  if (changedKinds.has(kind)) return;
  changedKinds.add(kind);
  queueMicrotask(() => changedKinds.delete(kind) && sendNotification(`notifications/${kind}/list_changed`));
}

// A tool registered with tabrelay takes precedence over a WebMCP tool of the same name.
export function listDefinitions(kind) {
  const webMcpEntries = kind === "tools" ? [...webMcpTools].filter(([name]) => !registrations.tools.has(name)) : [];
  return [...registrations[kind], ...webMcpEntries].map(([, { definition }]) => definition);
}

export function getRegistration(kind, key) {
  const registration = registrations[kind].get(key) ?? (kind === "tools" && webMcpTools.get(key));
  if (!registration) throw new RpcError(INVALID_PARAMS, `${key} is not registered in this page's ${kind}`);
  return registration;
}

// Returns `[resource, variables]`, where `variables` holds the template values parsed from `uri`.
export function resolveResource(uri) {
  const exactMatch = registrations.resources.get(uri)?.item;
  if (exactMatch?.uri) return [exactMatch, {}];
  for (const { item } of registrations.resources.values()) {
    const variables = item.uriTemplate && matchTemplate(item.uriTemplate, uri);
    if (variables) return [item, variables];
  }
  throw new RpcError(RESOURCE_NOT_FOUND, `Resource not found: ${uri}`, { uri });
}

// {name} matches one path segment, and {+name} matches one or more.
function matchTemplate(template, uri) {
  const variableNames = [];
  const pattern = template.replace(/\{(\+?)([^}]+)\}|\W/g, (token, operator, name) => {
    if (!name) return `\\${token}`;
    variableNames.push(name);
    return operator ? "(.+)" : "([^/?#]+)";
  });
  const match = new RegExp(`^${pattern}$`).exec(uri);
  return match && Object.fromEntries(variableNames.map((name, index) => [name, decodeURIComponent(match[index + 1])]));
}
