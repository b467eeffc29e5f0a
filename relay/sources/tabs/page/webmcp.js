// Publishes the tools that the page registers on document.modelContext, native or polyfilled.
import { ignoreErrors } from "./errors.js";
import { normalizeToolDefinition, notifyListChanged } from "./registry.js";
import { isMcpResult } from "./results.js";

// Registrations by tool name, in the format of registry.js.
export let webMcpTools = new Map();
// Resolves when `webMcpTools` is up to date.
export let pendingRefresh;
let modelContext;
// The objects that the page passed to modelContext.registerTool, by tool name.
const originalTools = new Map();

export function detectModelContext() {
  const context = document.modelContext;
  if (context === modelContext || !context?.getTools) return;
  modelContext = context;
  context.addEventListener("toolchange", refreshWebMcpTools);
  interceptRegistrations(context);
  refreshWebMcpTools();
}

// WebMCP drops destructiveHint and exception messages, and converts every result to text.
// Calling the original tool object preserves all three.
function interceptRegistrations(context) {
  const { registerTool } = context;
  Reflect.set(context, "registerTool", function (tool, settings) {
    const result = registerTool.call(this, tool, settings);
    const storeOriginalTool = () => {
      if (settings?.signal?.aborted) return;
      originalTools.set(tool.name, tool);
      settings?.signal?.addEventListener("abort", () => originalTools.delete(tool.name), { once: true });
      refreshWebMcpTools();
    };
    if (result?.then) return result.then(storeOriginalTool);
    storeOriginalTool();
    return result;
  });
}

// Each registration triggers a refresh. Only the latest one is applied, and earlier ones wait for it.
function refreshWebMcpTools() {
  const refresh = Promise.resolve().then(async () => {
    try {
      const listedTools = pendingRefresh === refresh && (await modelContext.getTools());
      if (pendingRefresh !== refresh) return pendingRefresh;
      const previousJson = serializeWebMcpTools();
      webMcpTools = new Map(listedTools.map((tool) => [tool.name, createRegistration(tool)]));
      if (serializeWebMcpTools() !== previousJson) notifyListChanged("tools");
    } catch (error) {
      console.warn("tabrelay: cannot list the tools of document.modelContext.", error);
    }
  });
  pendingRefresh = refresh;
}

const serializeWebMcpTools = () => JSON.stringify(Array.from(webMcpTools.values(), ({ definition }) => definition));

function createRegistration(listedTool) {
  const originalTool = listedTool.window === window ? originalTools.get(listedTool.name) : undefined;
  const { name, title, description, inputSchema } = listedTool;
  const definition = {
    name,
    title: title || undefined,
    description,
    inputSchema: typeof inputSchema === "string" ? ignoreErrors(() => JSON.parse(inputSchema)) : inputSchema,
    annotations: originalTool?.annotations ?? listedTool.annotations,
  };
  // Without `originalTool`, a missing destructiveHint may have been dropped by WebMCP.
  if (!originalTool && listedTool.annotations?.destructiveHint === undefined) {
    definition._meta = { "tabrelay/hintsDropped": true };
  }
  const execute = (input, { signal }) => executeListedTool(listedTool, input, signal);
  return { definition: normalizeToolDefinition(definition, originalTool), item: originalTool ?? { execute } };
}

async function executeListedTool(listedTool, input, signal) {
  // Some runtimes expect an object and others a JSON string. This value is both, which avoids a retry.
  Object.defineProperty(input, Symbol.toPrimitive, { value: () => JSON.stringify(input) });
  const resultText = await modelContext.executeTool(listedTool, input, { signal });
  const parsedResult = ignoreErrors(() => JSON.parse(resultText));
  if (isMcpResult(parsedResult)) return parsedResult;
  return resultText === "undefined" ? undefined : resultText;
}
