datasources:
  music:
    url: "sqlite::memory:"
    schema: schema.sql
  archive:
    url: "sqlite::memory:"
    schema: schema.sql
    read_only: true
vectorstores:
  manuals:
    provider: chroma
    collection: manuals
