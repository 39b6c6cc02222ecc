name: large_refund
description: Refunds an order once a manager has agreed
durable: true
inputs: { order: integer }
nodes:
  - { name: order, type: get_order, inputs: { id: "{{ input.order }}" } }
  - { name: notice, type: tell_manager, inputs: { order: "{{ order.id }}" } }
  - name: manager
    type: Approval
    inputs: { question: "Refund {{ order.total }}?", scopes: [refunds:approve] }
    timeout: 172800
  - { name: pay, type: refund_payment, when: "{{ manager.approved }}", inputs: { order: "{{ order.id }}" } }
  - name: settled
    type: get_refund
    inputs: { id: "{{ pay.id }}" }
    repeat: { until: "{{ settled.state != 'pending' }}", every: 1, max: 100 }
edges: [[notice, manager]]
outputs:
  by: "{{ manager.by }}"
  state: "{{ settled.state }}"
