datasources:
  ledger:
    url: ${DATABASE_URL:-postgres://localhost/ledger}
    lock: toolwright.lock
