// Calls every tool with the TypeScript SDK, and prints each result's content type and `isError`.
// Run with `node -e` in the directory that contains node_modules.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(1);
const client = new Client({ name: "typescript", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const outcomes = {};
for (const { name } of (await client.listTools()).tools) {
  if (name.startsWith("relay_")) continue;
  const result = await client.callTool({ name, arguments: {} });
  outcomes[name] = [result.content[0].type, result.isError ?? false];
}
await client.close();
console.log(JSON.stringify(outcomes));
