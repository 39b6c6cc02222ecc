// Lists and calls tools with the official TypeScript client, and prints what it got.
// Usage: client.cjs MODE CALLS (URL | COMMAND..), where CALLS is a JSON list of {name, arguments}.
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(mode, calls, target, ...args) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    target.startsWith("http://")
      ? new StreamableHTTPClientTransport(new URL(target))
      : new StdioClientTransport({ command: target, args }),
  );
  // Once it has the list, the client checks each result against its output schema.
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const results = [];
  for (const call of JSON.parse(calls)) {
    const result = await client.callTool(call);
    results.push(result.isError ? "error" : result.structuredContent);
  }
  console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, results }));
  await client.close();
}

main(...process.argv.slice(2));
