openapi: 3.1.0
info: {title: Tracker, version: "1"}
servers: [{url: "http://tracker.example.com"}]
paths:
  /orgs/{org}/issues:
    parameters:
      - {name: org, in: path, required: true, schema: {type: string}}
    get:
      operationId: listIssues
      summary: Lists an organisation's issues.
      parameters:
        - {name: page, in: query, schema: {type: integer, default: 1}}
      responses:
        "200":
          description: Two issues a page.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Issue"}}
    post:
      operationId: createIssue
      summary: Opens an issue.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Issue"}
      responses:
        "200":
          description: The new issue.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Issue"}
components:
  schemas:
    Issue:
      type: object
      required: [title, priority]
      properties:
        number: {type: integer, readOnly: true}
        title: {type: string, maxLength: 80}
        priority: {type: string, enum: [low, high]}
        body: {type: [string, "null"]}
