version: "1"
flows: large_refund.yaml
tools:
  - type: http
    name: get_order
    description: An order and its total
    url: ${SHOP_URL:-http://127.0.0.1:8391}/orders/{id}
    params: { id: integer }
    output: { properties: { id: integer, total: { type: string, format: decimal } } }

  - type: http
    name: refund_payment
    description: Pays an order's money back
    method: POST
    url: ${SHOP_URL:-http://127.0.0.1:8391}/refunds
    params: { order: integer }
    idempotency_key: true
    output: { properties: { id: integer } }

  - type: http
    name: get_refund
    description: Whether a refund has settled
    url: ${SHOP_URL:-http://127.0.0.1:8391}/refunds/{id}
    params: { id: integer }
    output: { properties: { state: string } }

  - type: native
    name: tell_manager
    description: Tells the managers that a refund waits for them
    module: refunds
    function: tell_manager
