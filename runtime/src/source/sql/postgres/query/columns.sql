-- Each column that the login may read: its table, `view` or `table`, the table's comment, its name, type, `null` and comment.
-- A partition is left out if its parent can be read, and so is what an extension keeps for itself.
SELECT c.oid::regclass::text,
       CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END,
       (SELECT description FROM pg_catalog.pg_description
        WHERE objoid = c.oid AND classoid = 'pg_catalog.pg_class'::regclass AND objsubid = 0),
       pg_catalog.quote_ident(a.attname),
       CASE WHEN t.typtype = 'e'
            THEN (SELECT 'enum(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
                  FROM pg_catalog.pg_enum WHERE enumtypid = t.oid)
            ELSE replace(replace(replace(pg_catalog.format_type(a.atttypid, a.atttypmod),
                 'character varying', 'varchar'), ' without time zone', ''), 'timestamp with time zone', 'timestamptz')
       END,
       CASE WHEN a.attnotnull OR c.relkind IN ('v', 'm') THEN '' ELSE 'null' END,
       d.description
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_catalog.pg_description d
       ON d.objoid = c.oid AND d.classoid = 'pg_catalog.pg_class'::regclass AND d.objsubid = a.attnum
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')
  AND pg_catalog.has_column_privilege(c.oid, a.attnum, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend
                  WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_inherits i JOIN pg_catalog.pg_class parent ON parent.oid = i.inhparent
                  WHERE i.inhrelid = c.oid AND parent.relkind = 'p'
                    AND pg_catalog.has_table_privilege(parent.oid, 'SELECT'))
ORDER BY NOT pg_catalog.pg_table_is_visible(c.oid), n.nspname, c.relname, a.attnum
