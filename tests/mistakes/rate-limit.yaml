tools:
  - type: sql
    name: one
    description: One.
    datasource: music
    rate_limit: 10 a minute #~ ERROR 10/minute
    sql: SELECT 1 AS n
