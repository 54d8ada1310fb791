"""The agent's tools over the Model Context Protocol, on standard input and output."""

from importlib.metadata import version
from typing import Any

import msgspec

from waylog.errors import WaylogError, needs_extra
from waylog.queries.agent.requests import Navigate
from waylog.queries.agent.toolbox import TOOL_GUIDANCE, Toolbox, parse_request

with needs_extra("agent", "The MCP server"):
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server


def serve(toolbox: Toolbox) -> None:
    """Serve the tools until the client closes standard input."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name(),
                description=tool.description(),
                input_schema=tool.schema(),
                annotations=types.ToolAnnotations(read_only_hint=tool is not Navigate),
            )
            for tool in toolbox.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            request = parse_request(toolbox.tools, params.name, params.arguments)
            encoded = msgspec.json.encode(await anyio.to_thread.run_sync(toolbox.run, request))
        except WaylogError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        content = types.TextContent(text=encoded.decode())
        return types.CallToolResult(content=[content], structured_content=msgspec.json.decode(encoded))

    async def run() -> None:
        server: Server[Any] = Server(
            "waylog",
            version=version("waylog"),
            instructions=TOOL_GUIDANCE,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    anyio.run(run)
