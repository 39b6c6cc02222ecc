# Every key of version 1 of the workflow document. Later releases must still run it.
version: "1"
name: countdown
description: Counts down, and says whether the start was high
tags: [demo]
inputs:
  from: { type: integer, minimum: 1, default: 3 }
  text: string
nodes:
  - name: opening
    description: Its text comes from the workflow's input of that name
    type: Answer
  - name: count
    type: Answer
    for_each: "{{ range(input.from, 0, -1) }}"
    inputs: { text: " {{ item }}" }
  - name: remark
    type: Answer
    when: "{{ input.from > 2 }}"
    output: false
    inputs: { text: "{% if input.from > 9 %}very {% endif %}high" }
edges:
  - [opening, count]
outputs:
  remark: "{{ remark.text }}"
  steps: "{{ count | length }}"
