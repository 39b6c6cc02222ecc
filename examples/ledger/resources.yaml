datasources:
  ledger:
    url: ${DATABASE_URL:-postgres://localhost/ledger}
    schema: migrations
    lock: toolwright.lock
