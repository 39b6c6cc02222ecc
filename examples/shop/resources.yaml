datasources:
  main_db:
    url: ${SHOP_DATABASE_URL:-sqlite::memory:}
    schema: db/schema.sql
    seed: db/seed.sql
