// Handlers for the hub's requests, by JSON-RPC method.
import { RpcError } from "./errors.js";
import { getRegistration, listDefinitions, resolveResource } from "./registry.js";
import {
  convertToText,
  createErrorResult,
  createPromptResult,
  createResourceResult,
  createToolResult,
  formatSendError,
  getErrorMessage,
} from "./results.js";
import { pendingRefresh } from "./webmcp.js";

const MAX_COMPLETION_VALUES = 100;

// These are idempotent and run no page code, so they are not deduplicated and also work while paused.
export const METADATA_HANDLERS = {
  ping: () => ({}),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "resources/list": () => ({ resources: listDefinitions("resources").filter(({ uri }) => uri) }),
  "resources/templates/list": () => ({ resourceTemplates: listDefinitions("resources").filter(({ uri }) => !uri) }),
  "prompts/list": () => ({ prompts: listDefinitions("prompts") }),

  async "tools/list"() {
    await pendingRefresh;
    return { tools: listDefinitions("tools") };
  },
};

// These read the app's data, so they are rejected while paused.
export const QUERY_HANDLERS = {
  async "tabrelay/preview"({ name, arguments: input }) {
    return { text: convertToText(await getRegistration("tools", name).item.preview(input ?? {})) };
  },

  async "completion/complete"({ ref, argument, context }) {
    const { item } =
      ref.type === "ref/prompt" ? getRegistration("prompts", ref.name) : getRegistration("resources", ref.uri);
    const values = (await item.complete?.(argument, context?.arguments ?? {})) ?? [];
    const total = values.length;
    const hasMore = total > MAX_COMPLETION_VALUES;
    return { completion: { values: values.slice(0, MAX_COMPLETION_VALUES), total, hasMore } };
  },
};

// These run at most once, are aborted by a cancellation or a pause, and continue if the socket closes.
export const CALL_HANDLERS = {
  async "tools/call"({ name, arguments: input }, context) {
    const { item, definition } = getRegistration("tools", name);
    let value;
    try {
      value = await item.execute(input ?? {}, context);
    } catch (error) {
      if (error instanceof RpcError) throw error;
      return createErrorResult(getErrorMessage(error));
    }
    return createToolResult(value, definition).catch((error) => createErrorResult(formatSendError(error)));
  },

  async "resources/read"({ uri }, context) {
    const [resource, variables] = resolveResource(uri);
    return createResourceResult(await resource.execute(variables, { ...context, uri }), uri, resource.mimeType);
  },

  async "prompts/get"({ name, arguments: input }, context) {
    return createPromptResult(await getRegistration("prompts", name).item.execute(input ?? {}, context));
  },
};
