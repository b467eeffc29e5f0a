// Error types, JSON-RPC error codes and error handling helpers.

export const RESOURCE_NOT_FOUND = -32002;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

// Page code throws this to respond with a JSON-RPC error instead of an error result.
export class RpcError extends Error {
  constructor(code, message, data) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

// Returns the result of `callback`, or undefined if it throws.
export function ignoreErrors(callback) {
  try {
    return callback();
  } catch {
    return undefined;
  }
}
