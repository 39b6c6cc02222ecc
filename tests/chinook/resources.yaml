datasources:
  chinook:
    url: "sqlite::memory:"
    schema: chinook.sql
