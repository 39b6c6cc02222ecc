"""Lists and calls tools with the official Python client, and prints what it got.

Usage: client.py MODE CALLS (URL | COMMAND..), where CALLS is a JSON list of {name, arguments}.
With ANSWERS, such as "accept,decline", it answers questions in turn.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types

questions: list[str] = []


async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    action = os.environ["ANSWERS"].split(",")[len(questions)]
    questions.append(params.message)
    return types.ElicitResult.model_validate({"action": action, "content": {} if action == "accept" else None})


async def main(mode: str, calls: str, target: str, *args: str) -> None:
    server = target if target.startswith("http://") else StdioServerParameters(command=target, args=list(args))
    async with Client(server, mode=mode, elicitation_callback=answer if "ANSWERS" in os.environ else None) as client:
        # Once it has the list, the client checks each result against its output schema.
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(**call) for call in json.loads(calls)]
        shown = ["error" if result.is_error else result.structured_content for result in results]
        version = client.protocol_version
        print(json.dumps({"version": version, "tools": tools, "results": shown, "questions": questions}))


asyncio.run(main(*sys.argv[1:]))
