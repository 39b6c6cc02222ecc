-- What the login can do besides reading, and the schemas that a fit login would need.
-- A statement can set its own role, so each role that the login is a member of counts, inherited or not.
WITH reachable AS (
    SELECT oid, rolname::text, rolsuper, rolcreaterole, rolreplication, rolcanlogin, rolname = session_user AS is_login
    FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')
), users_tables AS (
    SELECT c.oid, c.relowner, n.oid AS schema_id, n.nspname, n.nspowner
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend
                      WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid AND deptype = 'e')
), powers (weight, is_login, rolname, power) AS (
    SELECT 1, is_login, rolname, 'is a superuser' FROM reachable WHERE rolsuper
    UNION ALL
    SELECT 2, is_login, rolname,
           CASE WHEN rolcreaterole THEN 'can create roles and take their rights'
                WHEN rolreplication THEN 'can replicate the whole server'
                WHEN rolname IN ('pg_read_server_files', 'pg_write_server_files') THEN 'can use the server''s files'
                WHEN rolname = 'pg_execute_server_program' THEN 'can run programs on the server'
                WHEN rolname = 'pg_write_all_data' THEN 'can write to every table'
                WHEN rolname ~ '^pg_signal_' THEN 'can signal the sessions of other roles'
                WHEN rolcanlogin AND NOT is_login THEN 'is another login, whose sessions it could end'
           END
    FROM reachable
    UNION ALL
    SELECT 3, is_login, rolname,
           (SELECT 'can write to ' || t.oid::regclass::text
                   || CASE WHEN pg_catalog.has_table_privilege('public', t.oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
                           THEN ', as every role can until you revoke that from PUBLIC' ELSE '' END
            FROM users_tables t
            WHERE r.oid IN (t.relowner, t.nspowner)
               OR (pg_catalog.has_schema_privilege(r.oid, t.schema_id, 'USAGE')
                   AND (pg_catalog.has_table_privilege(r.oid, t.oid, 'DELETE, TRUNCATE')
                        OR pg_catalog.has_any_column_privilege(r.oid, t.oid, 'INSERT, UPDATE')))
            LIMIT 1)
    FROM reachable r
    UNION ALL
    -- A function that has no list of grants is an old one, which itself refuses all but superusers.
    SELECT 4, is_login, rolname,
           (SELECT 'can reach the server''s files or other databases with ' || proname || '()' FROM pg_catalog.pg_proc
            WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'pg_stat_file', 'lo_import', 'lo_export',
                              'pg_file_write', 'pg_file_rename', 'pg_file_unlink', 'dblink_connect_u')
              AND proacl IS NOT NULL AND prolang IN (SELECT oid FROM pg_catalog.pg_language WHERE lanname IN ('internal', 'c'))
              AND pg_catalog.has_function_privilege(r.oid, oid, 'EXECUTE')
            LIMIT 1)
    FROM reachable r
)
SELECT ARRAY(SELECT CASE WHEN is_login THEN power ELSE 'can become ' || rolname || ', which ' || power END
             FROM powers
             WHERE power IS NOT NULL AND (weight = 1 AND is_login OR NOT EXISTS (SELECT FROM reachable WHERE is_login AND rolsuper))
             ORDER BY NOT is_login, weight, rolname LIMIT 3),
       coalesce((SELECT string_agg(DISTINCT pg_catalog.quote_ident(nspname), ', ') FROM users_tables
                 WHERE nspname = ANY (pg_catalog.current_schemas(false))),
                (SELECT string_agg(DISTINCT pg_catalog.quote_ident(nspname), ', ') FROM users_tables),
                'public')
