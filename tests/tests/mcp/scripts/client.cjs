// Lists and calls tools with the official TypeScript client, and prints what it got.
// Usage: client.cjs MODE CALLS (URL | COMMAND..), where CALLS is a JSON list of {name, arguments}.
// With ANSWERS, such as "accept,decline", it answers questions in turn. With CLIENT_ID and CLIENT_SECRET it logs in.
const { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(mode, calls, target, ...args) {
  const { ANSWERS, CLIENT_ID: clientId, CLIENT_SECRET: clientSecret } = process.env;
  const capabilities = ANSWERS ? { elicitation: { form: {} } } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  const questions = [];
  if (ANSWERS) {
    client.setRequestHandler("elicitation/create", ({ params }) => {
      const action = ANSWERS.split(",")[questions.push(params.message) - 1];
      return action === "accept" ? { action, content: {} } : { action };
    });
  }
  const authProvider = clientId && new ClientCredentialsProvider({ clientId, clientSecret });
  await client.connect(
    target.startsWith("http://")
      ? new StreamableHTTPClientTransport(new URL(target), { authProvider })
      : new StdioClientTransport({ command: target, args }),
  );
  // Once it has the list, the client checks each result against its output schema.
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const results = [];
  for (const call of JSON.parse(calls)) {
    const result = await client.callTool(call);
    results.push(result.isError ? "error" : result.structuredContent);
  }
  console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, results, questions }));
  await client.close();
}

main(...process.argv.slice(2));
