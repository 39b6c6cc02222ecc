"""Lists and calls tools with the official Python client, and prints what it got.

Usage: client.py MODE CALLS (URL | COMMAND..), where CALLS is a JSON list of {name, arguments}.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main(mode: str, calls: str, target: str, *args: str) -> None:
    server = target if target.startswith("http://") else StdioServerParameters(command=target, args=list(args))
    async with Client(server, mode=mode) as client:
        # Once it has the list, the client checks each result against its output schema.
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(**call) for call in json.loads(calls)]
        shown = ["error" if result.is_error else result.structured_content for result in results]
        print(json.dumps({"version": client.protocol_version, "tools": tools, "results": shown}))


asyncio.run(main(*sys.argv[1:]))
