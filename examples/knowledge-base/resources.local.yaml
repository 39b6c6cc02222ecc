vectorstores:
  help:
    provider: memory
    embedding: embedder
    documents: articles.jsonl

models:
  embedder:
    provider: local
    model: sentence-transformers/all-MiniLM-L6-v2
