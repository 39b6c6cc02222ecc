vectorstores:
  help:
    provider: memory
    embedding: embedder
    documents: articles.jsonl

models:
  embedder:
    provider: openai
    base_url: ${EMBEDDINGS_URL}
    model: ${EMBEDDINGS_MODEL:-text-embedding-3-small}
    api_key: ${EMBEDDINGS_KEY:-}
