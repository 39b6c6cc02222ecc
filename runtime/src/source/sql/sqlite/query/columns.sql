-- Each column: its table, `view` or `table`, the table's comment, its name, type, `null` and comment. SQLite has no comments.
-- A view that is broken, and a virtual table whose module is missing, have no columns in the list of tables.
SELECT iif(t.name GLOB '[A-Za-z_]*' AND t.name NOT GLOB '*[^A-Za-z0-9_]*', t.name, printf('"%w"', t.name)), t.type, NULL,
       iif(c.name GLOB '[A-Za-z_]*' AND c.name NOT GLOB '*[^A-Za-z0-9_]*', c.name, printf('"%w"', c.name)), c.type,
       iif(c."notnull" OR c.pk OR t.type <> 'table', '', 'null'), NULL
FROM (SELECT name, type FROM pragma_table_list
      WHERE schema = 'main' AND type <> 'shadow' AND ncol > 0 AND name NOT LIKE 'sqlite!_%' ESCAPE '!' LIMIT -1) t
CROSS JOIN pragma_table_xinfo(t.name) c
WHERE c.hidden <> 1
ORDER BY t.name, c.cid
