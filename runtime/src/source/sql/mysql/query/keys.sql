-- Each column of each key: its table, the key's id and sort, the column, and the table and column that it refers to.
SELECT CAST(CONCAT(IF(TABLE_SCHEMA = DATABASE(), '', CONCAT(TABLE_SCHEMA, '.')),
                   IF(TABLE_NAME REGEXP '^[A-Za-z_][A-Za-z0-9_]*$', TABLE_NAME, CONCAT('`', REPLACE(TABLE_NAME, '`', '``'), '`'))) AS CHAR),
       CAST(CONCAT(CONSTRAINT_NAME, REFERENCED_TABLE_NAME IS NULL) AS CHAR),
       CAST(CASE WHEN REFERENCED_TABLE_NAME IS NOT NULL THEN 'foreign key'
                 WHEN CONSTRAINT_NAME = 'PRIMARY' THEN 'primary key' ELSE 'unique' END AS CHAR),
       CAST(IF(COLUMN_NAME REGEXP '^[A-Za-z_][A-Za-z0-9_]*$', COLUMN_NAME, CONCAT('`', REPLACE(COLUMN_NAME, '`', '``'), '`')) AS CHAR),
       CAST(CONCAT(IF(REFERENCED_TABLE_SCHEMA = DATABASE(), '', CONCAT(REFERENCED_TABLE_SCHEMA, '.')),
                   IF(REFERENCED_TABLE_NAME REGEXP '^[A-Za-z_][A-Za-z0-9_]*$', REFERENCED_TABLE_NAME, CONCAT('`', REPLACE(REFERENCED_TABLE_NAME, '`', '``'), '`'))) AS CHAR),
       CAST(IF(REFERENCED_COLUMN_NAME REGEXP '^[A-Za-z_][A-Za-z0-9_]*$', REFERENCED_COLUMN_NAME, CONCAT('`', REPLACE(REFERENCED_COLUMN_NAME, '`', '``'), '`')) AS CHAR)
FROM information_schema.KEY_COLUMN_USAGE
WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
ORDER BY ORDINAL_POSITION
