datasources:
  ledger:
    url: ${DATABASE_URL:-postgres://localhost/ledger}
    schema: migrations
    lock: toolwright.lock
  postgres:
    driver: postgresql
    url: ${POSTGRES_URL}
    lock: toolwright.lock
  mysql:
    driver: mysql
    url: ${MYSQL_URL}
    lock: toolwright.lock
mcp_servers:
  files:
    command: ${PYTHON:-python3}
    args: [files.py, notes]
    lock: toolwright.lock
