tools:
  - type: query
    name: ask
    description: Anything.
    datasource: music
    tables: [Trak] #~ ERROR did you mean
  - type: query
    name: ask_all
    description: Anything.
    datasource: music
    tables: #~ ERROR is empty
  - {type: query, name: taken, description: Anything., datasource: music}
  - {type: query, name: taken_schema, description: Anything., datasource: music} #~ ERROR two tools
