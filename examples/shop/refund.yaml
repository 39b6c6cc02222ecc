version: "1"
name: refund_order
description: Refunds a delivered order. If the money is not paid, the order stays as it was
inputs:
  id: integer
nodes:
  - name: mark
    type: mark_refunded
    inputs: { id: "{{ input.id }}" }
  - name: pay
    type: refund_payment
    inputs: { order: "{{ input.id }}", amount: "{{ mark.amount }}" }
    timeout: 5
    retry: { times: 2, delay: 0.01 }
    on_error: continue
  # An attempt that got no answer may have been paid, or may still be on its way.
  - name: close
    type: close_refund
    when: "{{ (pay | error).may_have_been_applied }}"
    inputs: { order: "{{ input.id }}" }
    timeout: 5
    retry: { times: 20, delay: 0.01 }
  - name: undo
    type: cancel_refund
    when: "{{ pay is failed and not close.paid }}"
    inputs: { id: "{{ input.id }}" }
outputs:
  refunded: "{{ undo is null }}"
