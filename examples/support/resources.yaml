version: "1"
datasources:
  shop:
    url: "sqlite::memory:"
    schema: data/schema.sql
    seed: data/seed.sql
vectorstores:
  help:
    documents: data/help.jsonl
    embedding: embedder
models:
  chat:
    base_url: ${MODEL_URL}
    model: ${MODEL:-gpt-4o-mini}
    api_key: ${MODEL_API_KEY:-}
  embedder:
    base_url: ${EMBEDDING_URL}
    model: ${EMBEDDING_MODEL:-text-embedding-3-small}
    api_key: ${EMBEDDING_API_KEY:-}
