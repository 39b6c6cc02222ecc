-- Each column of each key: its table, the key's id and sort, the column, and the table and column that it refers to.
WITH tables AS MATERIALIZED (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'),
keys (owner, id, sort, place, own, target, other) AS (
    SELECT t.name, 'a', 'primary key', c.pk, c.name, NULL, NULL
    FROM tables t, pragma_table_info(t.name) c WHERE c.pk > 0
    UNION ALL
    SELECT t.name, 'b' || i.name, 'unique', c.seqno, c.name, NULL, NULL
    FROM tables t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
    WHERE i."unique" AND i.origin <> 'pk' AND NOT i.partial
    UNION ALL
    SELECT t.name, 'c' || k.id, 'foreign key', k.seq, k."from", target.name, k."to"
    FROM tables t, pragma_foreign_key_list(t.name) k, tables target WHERE target.name = k."table" COLLATE NOCASE
)
SELECT iif(owner GLOB '[A-Za-z_]*' AND owner NOT GLOB '*[^A-Za-z0-9_]*', owner, printf('"%w"', owner)), id, sort,
       iif(own GLOB '[A-Za-z_]*' AND own NOT GLOB '*[^A-Za-z0-9_]*', own, printf('"%w"', own)),
       iif(target IS NULL, NULL, iif(target GLOB '[A-Za-z_]*' AND target NOT GLOB '*[^A-Za-z0-9_]*', target, printf('"%w"', target))),
       iif(other IS NULL, NULL, iif(other GLOB '[A-Za-z_]*' AND other NOT GLOB '*[^A-Za-z0-9_]*', other, printf('"%w"', other)))
FROM keys ORDER BY place
