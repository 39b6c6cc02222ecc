"""Serves LangChain's FileManagementToolkit over MCP on stdio, for the folder in the first argument.

Only `toolkit` is specific to it: any LangChain toolkit can be served this way.
"""

import asyncio
import sys

from langchain_community.agent_toolkits.file_management.toolkit import FileManagementToolkit
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

toolkit = FileManagementToolkit(root_dir=sys.argv[1])
tools = {tool.name: tool for tool in toolkit.get_tools()}


async def list_tools(_context: object, _page: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=name, description=tool.description, input_schema=tool.get_input_jsonschema())
            for name, tool in tools.items()
        ]
    )


async def call_tool(_context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
    text = await tools[call.name].ainvoke(call.arguments or {})
    return types.CallToolResult(content=[types.TextContent(text=str(text))])


async def main() -> None:
    server = Server("files", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


asyncio.run(main())
