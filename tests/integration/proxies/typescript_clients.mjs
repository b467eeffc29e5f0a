// Runs one scenario with each TypeScript client. Run with `node -e` in the directory that contains
// node_modules, and pass a URL (with TOKEN in the environment) or a command.
import * as v2 from "@modelcontextprotocol/client";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import * as v1 from "@modelcontextprotocol/sdk/client/index.js";
import * as v1Stdio from "@modelcontextprotocol/sdk/client/stdio.js";
import * as v1Http from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [target, ...args] = process.argv.slice(1);
const sdkV1 = { ...v1, ...v1Stdio, ...v1Http };
const sdkV2 = { ...v2, ...v2Stdio };

function createTransport(sdk) {
  if (!target.startsWith("http")) {
    return new sdk.StdioClientTransport({ command: target, args, env: process.env });
  }
  const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}` } };
  return new sdk.StreamableHTTPClientTransport(new URL(target), { requestInit });
}

async function runScenario(name, sdk, options) {
  let resolveToolAdded;
  const toolAdded = new Promise((resolve) => (resolveToolAdded = resolve));
  const onChanged = (error, tools) =>
    tools?.some((tool) => tool.name === name) && resolveToolAdded();
  const client = new sdk.Client(
    { name, version: "1" },
    {
      capabilities: { elicitation: {} },
      listChanged: { tools: { onChanged, debounceMs: 0 } },
      ...options,
    },
  );
  const handleElicitation = () => ({ action: "accept", content: { name } });
  const elicitationKey = sdk === sdkV1 ? ElicitRequestSchema : "elicitation/create";
  client.setRequestHandler(elicitationKey, handleElicitation);
  await client.connect(createTransport(sdk));
  const callTool = (params, callOptions) =>
    client.callTool(params, ...(sdk === sdkV1 ? [undefined] : []), callOptions);

  await callTool({ name: "grow", arguments: { name } });
  await toolAdded;

  const controller = new AbortController();
  let progress;
  const onprogress = (notification) => {
    progress = notification;
    controller.abort();
  };
  await callTool({ name: "slow" }, { onprogress, signal: controller.signal }).catch(() => {});

  const getResultText = async (tool) => (await callTool({ name: tool })).content[0].text;
  const outcome = {
    progress: [progress.progress, progress.total],
    elicited: await getResultText("ask"),
    cancelled: await getResultText("cancelled"),
  };
  await client.close();
  return outcome;
}

console.log(
  JSON.stringify({
    one: await runScenario("one", sdkV1, {}),
    two: await runScenario("two", sdkV2, {}),
    modern: await runScenario("modern", sdkV2, { versionNegotiation: { mode: "auto" } }),
  }),
);
