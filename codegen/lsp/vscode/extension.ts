// Starts `toolwright lsp`. The server finds the projects, and decides which files are theirs.

import { type ExtensionContext, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

export async function activate(context: ExtensionContext): Promise<void> {
  const command = workspace.getConfiguration("toolwright").get("path", "toolwright");
  const client = new LanguageClient(
    "toolwright",
    { command, args: ["lsp"] },
    // By name and not by language, since other extensions give SQL and YAML files languages of their own.
    { documentSelector: [{ scheme: "file", pattern: "**/*.{yaml,yml,json,jsonl,sql,pgsql,psql}" }] },
  );
  context.subscriptions.push(client);
  await client.start();
}
