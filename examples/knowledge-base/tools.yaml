version: "1"
tools:
  - type: vector
    name: search_help
    description: Finds the help articles that answer a question.
    store: help
    k: 2
    params:
      # Filled from the context, so a model can neither see nor choose it.
      tenant: {type: string, from: baggage.tenant}
    filter:
      owner: [everyone, "{tenant}"]
