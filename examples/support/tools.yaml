version: "1"
flows: assistant.yaml
tools:
  - type: sql
    name: recent_orders
    description: A customer's three latest orders
    datasource: shop
    sql: |
      SELECT id, product, status FROM orders
      WHERE email = :email ORDER BY id DESC LIMIT 3

  - type: vector
    name: search_help
    description: The help articles nearest to a question
    store: help
    k: 1

  - type: native
    name: triage
    description: Decides whether a person must take over
    module: support
    function: triage
