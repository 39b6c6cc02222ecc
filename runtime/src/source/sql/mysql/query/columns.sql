-- Each column that the login may read: its table, `view` or `table`, the table's comment, its name, type, `null` and comment.
SELECT CAST(CONCAT(IF(c.TABLE_SCHEMA = DATABASE(), '', CONCAT(c.TABLE_SCHEMA, '.')),
                   IF(c.TABLE_NAME REGEXP '^[A-Za-z_][A-Za-z0-9_]*$', c.TABLE_NAME, CONCAT('`', REPLACE(c.TABLE_NAME, '`', '``'), '`'))) AS CHAR),
       CAST(IF(t.TABLE_TYPE = 'VIEW', 'view', 'table') AS CHAR),
       CAST(IF(t.TABLE_TYPE = 'VIEW', '', t.TABLE_COMMENT) AS CHAR),
       CAST(IF(c.COLUMN_NAME REGEXP '^[A-Za-z_][A-Za-z0-9_]*$', c.COLUMN_NAME, CONCAT('`', REPLACE(c.COLUMN_NAME, '`', '``'), '`')) AS CHAR),
       CAST(c.COLUMN_TYPE AS CHAR),
       CAST(IF(c.IS_NULLABLE = 'YES', 'null', '') AS CHAR),
       CAST(c.COLUMN_COMMENT AS CHAR)
FROM information_schema.COLUMNS c
JOIN information_schema.TABLES t
  ON CAST(t.TABLE_SCHEMA AS BINARY) = CAST(c.TABLE_SCHEMA AS BINARY) AND CAST(t.TABLE_NAME AS BINARY) = CAST(c.TABLE_NAME AS BINARY)
WHERE c.TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys') AND c.PRIVILEGES LIKE '%select%'
ORDER BY c.TABLE_SCHEMA <> DATABASE(), CAST(c.TABLE_SCHEMA AS BINARY), CAST(c.TABLE_NAME AS BINARY), c.ORDINAL_POSITION
