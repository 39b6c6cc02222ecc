-- Makes an extension of a script, as `CREATE EXTENSION` would if the server had its files.
-- With a row in the catalog, `IF NOT EXISTS`, `ALTER EXTENSION` and `DROP EXTENSION` then work as on the real one.
CREATE OR REPLACE FUNCTION pg_temp.stand_in(name text, version text, wanted_schema text, script text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('search_path');
    home text := coalesce(nullif(wanted_schema, ''), current_schema(), 'extensions');
    extension oid := pg_nextoid('pg_extension', 'oid', 'pg_extension_oid_index');
    namespace oid;
BEGIN
    -- A dump leaves out the schemas that extensions make for themselves.
    IF to_regnamespace(quote_ident(home)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', home);
    END IF;
    namespace := to_regnamespace(quote_ident(home));
    PERFORM set_config('search_path', quote_ident(home), true);
    EXECUTE script;
    PERFORM set_config('search_path', path, true);

    INSERT INTO pg_extension (oid, extname, extowner, extnamespace, extrelocatable, extversion)
    VALUES (extension, name, to_regrole(quote_ident(current_user)), namespace, true, version);
    -- Its members are what has got a higher number since.
    INSERT INTO pg_depend
    SELECT classid, objid, 0, 'pg_extension'::regclass, extension, 0, 'e' FROM (
        SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = namespace
        UNION SELECT tableoid, oid FROM pg_cast
    ) AS members WHERE objid > extension;
    INSERT INTO pg_depend VALUES ('pg_extension'::regclass, extension, 0, 'pg_namespace'::regclass, namespace, 0, 'n');
END $$;

-- A type that holds any text, and takes any modifiers, as in `vector(3)` or `geography(point, 4326)`.
CREATE OR REPLACE FUNCTION pg_temp.make_type(name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        CREATE TYPE %1$s;
        CREATE FUNCTION %1$s_in(cstring) RETURNS %1$s IMMUTABLE STRICT LANGUAGE internal AS 'textin';
        CREATE FUNCTION %1$s_out(%1$s) RETURNS cstring IMMUTABLE STRICT LANGUAGE internal AS 'textout';
        CREATE FUNCTION %1$s_typmod_in(cstring[]) RETURNS integer IMMUTABLE STRICT LANGUAGE internal AS 'array_ndims';
        CREATE TYPE %1$s (INPUT = %1$s_in, OUTPUT = %1$s_out, TYPMOD_IN = %1$s_typmod_in, LIKE = text)
    $sql$, name);
END $$;

-- A function that gives zero, which is a value of each type that the scripts use.
CREATE OR REPLACE FUNCTION pg_temp.make_function(signature text, result text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION %s RETURNS %s IMMUTABLE STRICT LANGUAGE plpgsql AS %L', signature, result, 'BEGIN RETURN 0; END');
END $$;
