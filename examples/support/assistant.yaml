version: "1"
name: assistant
description: Answers a customer from their orders and the help articles
inputs:
  query: string
  email: string
nodes:
  # These three run at once. Each takes the workflow's input of the name that it needs.
  - { name: orders, type: recent_orders }
  - { name: help, type: search_help }
  - { name: triage, type: triage }

  - name: draft
    type: ChatLLM
    when: "{{ not triage.escalate }}"
    inputs:
      prompt: "{{ input.query }}"
      system: |
        You answer a shop's customer in two sentences, from these facts alone.
        {% for order in orders.rows -%}
        - Order {{ order.id }} ({{ order.product }}) is {{ order.status }}.
        {% endfor -%}
        {% for article in help -%}
        - {{ article.text }}
        {% endfor %}

  - name: reply
    type: Answer
    inputs:
      text: "{{ draft.text or 'Since you mention ' ~ triage.reason ~ ', a colleague will write to you today.' }}"
outputs:
  escalated: "{{ triage.escalate }}"
  articles: "{{ help | map(attribute='id') }}"
