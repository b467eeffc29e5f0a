// Converts the return value of `execute` to an MCP result.
import { ignoreErrors } from "./errors.js";

const CONTENT_BLOCK_TYPES = new Set(["text", "image", "audio", "resource", "resource_link"]);
const RESULT_KEYS = new Set(["content", "structuredContent", "isError", "_meta"]);

export const convertToText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? "null"));
export const getErrorMessage = (error) =>
  error?.message || ignoreErrors(() => convertToText(error)) || "The page threw an error without a message.";
export const formatSendError = (error) => `The call ran, but its result could not be sent: ${getErrorMessage(error)}`;
export const createErrorResult = (message) => ({ content: [createTextBlock(message)], isError: true });

const createTextBlock = (value) => ({ type: "text", text: convertToText(value) });
const isInputRequired = (value) => value?.resultType === "input_required";
// `instanceof` is false for an object created in another frame.
const isMedia = (value) => /^(Blob|File|HTMLCanvasElement|OffscreenCanvas)$/.test(value?.[Symbol.toStringTag]);
const extractBase64 = (dataUrl) => dataUrl.split(";base64,")[1] ?? "";

// A `content` array is not sufficient: app data, such as a rich-text document, can also have one.
export function isMcpResult(value) {
  if (!Array.isArray(value?.content) || "type" in value) return isInputRequired(value);
  if (!value.content.length) return Object.keys(value).every((key) => RESULT_KEYS.has(key));
  return value.content.every((block) => CONTENT_BLOCK_TYPES.has(block?.type));
}

export async function createToolResult(value, definition) {
  if (value === undefined) return { content: [createTextBlock("Done.")] };
  if (isMcpResult(value)) return value;
  const parts = Array.isArray(value) ? value : [value];
  if (parts.some(isMedia)) return { content: await Promise.all(parts.map(createContentBlock)) };
  return { content: [createTextBlock(value)], structuredContent: definition.outputSchema && value };
}

export async function createResourceResult(value, uri, mimeType) {
  if (Array.isArray(value?.contents) || isInputRequired(value)) return value;
  if (isMedia(value)) return { contents: [{ uri, ...(await readMedia(value)) }] };
  mimeType ??= typeof value === "string" ? "text/plain" : "application/json";
  return { contents: [{ uri, mimeType, text: convertToText(value) }] };
}

export async function createPromptResult(value) {
  if (Array.isArray(value?.messages) || isInputRequired(value)) return value;
  const createMessage = async (part) => (part?.role ? part : { role: "user", content: await createContentBlock(part) });
  return { messages: await Promise.all([value].flat().map(createMessage)) };
}

async function createContentBlock(value) {
  if (!isMedia(value)) return createTextBlock(value);
  const { mimeType, text, blob } = await readMedia(value);
  if (text !== undefined) return createTextBlock(text);
  const [type] = mimeType.split("/");
  if (type === "image" || type === "audio") return { type, mimeType, data: blob };
  const uri = `blob:${encodeURIComponent(value.name ?? "result")}`;
  return { type: "resource", resource: { uri, mimeType, blob } };
}

// Returns `mimeType`, and either `text` or a base64 `blob`.
async function readMedia(media) {
  if (media.width === 0 || media.height === 0) throw new Error("the canvas width or height is 0");
  // The browser clears a WebGL canvas after compositing it, so it is read before the first await.
  if (media.toDataURL) return { mimeType: "image/png", blob: extractBase64(media.toDataURL()) };
  const blob = media.convertToBlob ? await media.convertToBlob() : media;
  const mimeType = blob.type.split(";")[0] || "application/octet-stream";
  if (/^text\/|[/+](json|xml)$/.test(mimeType)) return { mimeType, text: await blob.text() };
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
  return { mimeType, blob: extractBase64(reader.result) };
}
