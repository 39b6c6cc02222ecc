-- A stand-in for the extension pg_jsonschema. Everything matches.
CREATE FUNCTION json_matches_schema(schema json, instance json) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION jsonb_matches_schema(schema json, instance jsonb) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION jsonschema_is_valid(schema json) RETURNS boolean IMMUTABLE STRICT LANGUAGE sql AS 'SELECT true';
