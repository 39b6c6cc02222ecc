"""Drives the server in the working directory's project, with the capabilities of real editors. `clients.rs` runs it."""

from collections.abc import AsyncIterator
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities


@pytest_lsp.fixture(  # type: ignore[untyped-decorator]
    params=["visual-studio-code", "neovim", "emacs"],
    config=ClientServerConfig(server_command=["toolwright", "lsp"]),
)
async def client(request: pytest.FixtureRequest, lsp_client: LanguageClient) -> AsyncIterator[None]:
    capabilities = client_capabilities(request.param)
    await lsp_client.initialize_session(types.InitializeParams(capabilities, root_uri=Path.cwd().as_uri()))
    yield
    await lsp_client.shutdown_session()


@pytest.mark.asyncio
async def test_each_request(client: LanguageClient) -> None:
    path = Path.cwd() / "tools.yaml"
    uri, text = path.as_uri(), path.read_text().replace("status", "stauts")
    document = types.TextDocumentIdentifier(uri)
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "yaml", 1, text)))
    await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    [mistake] = client.diagnostics[uri]
    assert mistake.range == types.Range(types.Position(6, 20), types.Position(6, 26))

    context = types.CodeActionContext([mistake])
    actions = await client.text_document_code_action_async(types.CodeActionParams(document, mistake.range, context))
    assert [action.title for action in actions or []] == ["Change to `status`"]

    items = await client.text_document_completion_async(types.CompletionParams(document, mistake.range.start))
    assert not isinstance(items, types.CompletionList)
    assert "status" in [item.label for item in items or []]

    operation = types.Position(10, 17)
    hover = await client.text_document_hover_async(types.HoverParams(document, operation))
    assert hover and isinstance(hover.contents, types.MarkupContent)
    assert "Where an order's parcel is" in hover.contents.value

    definition = await client.text_document_definition_async(types.DefinitionParams(document, operation))
    assert isinstance(definition, types.Location)
    assert definition.uri == (Path.cwd() / "carrier.yaml").as_uri()

    symbols = await client.text_document_document_symbol_async(types.DocumentSymbolParams(document))
    assert [symbol.name for symbol in symbols or []] == ["list_orders", "track"]
