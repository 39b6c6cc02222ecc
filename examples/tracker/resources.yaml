apis:
  tracker:
    openapi: openapi.yaml
