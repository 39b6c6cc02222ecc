version: "1"
tools:
  # The description and the parameters come from toolwright.lock. The server has no output schema.
  - type: mcp
    name: fs_read_file
    server: files
    tool: read_file
    read_only: true
    output: string
