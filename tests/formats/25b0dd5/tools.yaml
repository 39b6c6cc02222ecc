version: "1"
tools:
  - type: sql
    name: open_account
    description: Opens an account, or finds the one that has this name
    datasource: ledger
    sql: |
      INSERT INTO accounts (owner, name, kind) VALUES (:owner, :name, :kind)
      ON CONFLICT (owner, name) DO UPDATE SET name = excluded.name
      RETURNING id, kind
    returns: one
    params:
      owner: &owner {from: baggage.user}

  - type: sql
    name: transfer
    description: Moves money between two of the user's accounts
    datasource: ledger
    sql: |
      INSERT INTO transfers (source, target, amount, day, memo)
      SELECT s.id, t.id, :amount, :day, :memo
      FROM accounts s JOIN accounts t USING (owner)
      WHERE owner = :owner AND s.id = :source AND t.id = :target
      RETURNING id
    returns: one
    params:
      owner: *owner
      memo: {required: false}

  - type: sql
    name: balances
    description: What has gone into each of the user's accounts, less what has come out
    datasource: ledger
    sql: |
      SELECT a.name, a.kind, count(t.id) AS transfers, max(t.day) AS last_used,
             coalesce(sum(CASE a.id WHEN t.target THEN t.amount ELSE -t.amount END), 0.00) AS balance
      FROM accounts a
      LEFT JOIN transfers t ON a.id IN (t.source, t.target) AND (:until IS NULL OR t.day <= :until)
      WHERE a.owner = :owner
      GROUP BY a.id
      ORDER BY {sort}
    params:
      owner: *owner
      until: {description: The last day that counts}
      sort:
        choices: {name: a.name, largest: "balance DESC, a.name"}
        default: name

  - type: sql
    name: pg_put
    description: Stores a row with a column of each type
    datasource: postgres
    sql: |
      INSERT INTO sample VALUES (
        :flag, :small, :medium, :big, :single, :wide, :exact, :words, :bytes, :id, :plain, :document,
        :day, :clock, :zoned, :wall, :instant, :span, :mood, :age, :moods, :ages, :exacts, :lines, :instants)

  - type: sql
    name: pg_take
    description: Removes the row and returns it
    datasource: postgres
    returns: one
    sql: DELETE FROM sample RETURNING *

  - type: sql
    name: my_put
    description: Stores a row with a column of each type
    datasource: mysql
    sql: |
      INSERT INTO sample VALUES (
        :flag, :tiny, :small, :medium, :big, :utiny, :uint, :ubig, :bits, :yr, :single, :wide, :exact,
        :words, :bytes, :id, :document, :day, :clock, :wall, :instant, :mood, :tags)

  - type: sql
    name: my_get
    description: Returns the row
    datasource: mysql
    returns: one
    sql: SELECT * FROM sample

  - type: sql
    name: my_count
    description: Counts the rows that have exactly this decimal
    datasource: mysql
    returns: one
    sql: SELECT count(*) AS n FROM sample WHERE exact = :exact

  # The description and the parameters come from toolwright.lock. The server has no output schema.
  - type: mcp
    name: fs_read_file
    server: files
    tool: read_file
    read_only: true
    output: string
