# Version 1 of tools.yaml. Every later release reads this file as it stands, so it is never edited.
version: "1"
x-api: &api
  type: http
  timeout: 2.5
  headers:
    Accept: application/json
    X-Api-Key: ${API_KEY}
tools:
  - <<: *api
    name: get_weather
    description: The weather in a city
    tags: [weather]
    url: ${WEATHER_URL:-https://weather.example.com}/v1/{city}
    params:
      unit: { type: string, enum: [metric, imperial], default: metric, description: How to measure }
      days: { type: integer, minimum: 1, maximum: 14, required: false }
      X-Tenant: { type: string, in: header, from: baggage.tenant }
    success_condition: $.ok
    error_message: No forecast for that city
    response_path: result.days.0
    output:
      type: object
      properties:
        day: { type: string, format: date }
        high: { type: number, nullable: true }
        hours: { type: array, items: float }
    addressing: regional
    retries: 2
    max_bytes: 65536
  - type: http
    name: create-ticket
    description: Opens a ticket
    url: https://desk.example.com/tickets
    method: POST
    content_type: form
    forward_auth: true
    read_only: false
    params: { subject: str, urgent: bool }
    body: { title: "Ticket: {subject}", source: assistant }
  - type: sql
    name: listOrders
    description: Orders of one user
    datasource: shop
    sql: |
      SELECT id, status, json_extract(details, '$.gift') AS gift FROM orders
      WHERE user_id = :user_id ORDER BY {sort}
    params:
      sort: { choices: { newest: id DESC, oldest: id }, default: newest }
    columns:
      gift: { type: boolean, nullable: true }
    returns: many
    row_limit: none
  - type: sql
    name: ping
    description: Whether the warehouse answers
    url: ${WAREHOUSE_URL}
    sql: SELECT 1 AS up
    returns: one
  - type: vector
    name: search_help
    description: Searches the help pages
    store: help
    k: 3
    search_type: mmr
    filter: { language: "{language}", public: true }
  - type: native
    name: format_report
    description: Formats a report
    module: myapp.formatters
    function: report
    params: { title: string, lines: list, options: dict, extra: any }
