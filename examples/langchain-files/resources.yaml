version: "1"
mcp_servers:
  files:
    command: ${PYTHON:-python3}
    args: [files.py, notes]
    lock: toolwright.lock
