-- Each column of each key: its table, the key's id and sort, the column, and the table and column that it refers to.
SELECT k.conrelid::regclass::text,
       k.conname::text,
       CASE k.contype WHEN 'p' THEN 'primary key' WHEN 'u' THEN 'unique' ELSE 'foreign key' END,
       pg_catalog.quote_ident(own.attname),
       NULLIF(k.confrelid, 0)::regclass::text,
       pg_catalog.quote_ident(other.attname)
FROM pg_catalog.pg_constraint k
CROSS JOIN LATERAL pg_catalog.generate_subscripts(k.conkey, 1) AS place
JOIN pg_catalog.pg_attribute own ON own.attrelid = k.conrelid AND own.attnum = k.conkey[place]
LEFT JOIN pg_catalog.pg_attribute other ON other.attrelid = k.confrelid AND other.attnum = k.confkey[place]
WHERE k.contype IN ('p', 'u', 'f') AND pg_catalog.has_any_column_privilege(k.conrelid, 'SELECT')
ORDER BY k.oid, place
