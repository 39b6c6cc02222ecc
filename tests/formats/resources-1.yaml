# Version 1 of resources.yaml. Every later release reads this file as it stands, so it is never edited.
version: "1"
datasources:
  shop:
    url: "${SHOP_URL:-sqlite::memory:}"
    driver: sqlite
    schema: [shop/schema.sql]
    seed: shop/seed.sql
    read_only: true
    max_connections: 4
  registered_later:
vectorstores:
  help:
    provider: memory
    embedding: small
    documents: shop/help.jsonl
  archive:
    provider: chroma
    url: ${CHROMA_URL:-http://localhost:8000}
    collection: tickets
    embedding: local
    options: { tenant: shop }
  catalogue:
    provider: pgvector
    url: postgresql://shop:${PG_PASSWORD}@db.example.com/shop
models:
  small:
    provider: openai
    model: text-embedding-3-small
    base_url: https://models.example.com/v1
    api_key: ${MODELS_KEY}
  local:
    provider: local
    model: sentence-transformers/all-MiniLM-L6-v2
mcp_servers:
  remote:
    url: https://mcp.example.com/mcp
    headers:
      Authorization: Bearer ${MCP_TOKEN}
  spawned:
    command: inventory-server
    args: [--stdio]
    env: { LOG: warn }
