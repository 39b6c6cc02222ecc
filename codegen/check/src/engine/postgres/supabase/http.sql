-- A stand-in for the extension http. Nothing is sent.
CREATE DOMAIN http_method AS text;
CREATE TYPE http_header AS (field varchar, value varchar);
CREATE TYPE http_request AS (method http_method, uri varchar, headers http_header[], content_type varchar, content varchar);
CREATE TYPE http_response AS (status integer, content_type varchar, headers http_header[], content varchar);
CREATE FUNCTION http_header(field varchar, value varchar) RETURNS http_header LANGUAGE sql AS 'SELECT $1, $2';
CREATE FUNCTION http_set_curlopt(curlopt varchar, value varchar) RETURNS boolean LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION urlencode(string varchar) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION urlencode(data jsonb) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1::text';
DO $$
DECLARE signature text;
BEGIN
    FOREACH signature IN ARRAY ARRAY[
        'http(request http_request)', 'http_head(uri varchar)', 'http_delete(uri varchar)',
        'http_get(uri varchar)', 'http_get(uri varchar, data jsonb)', 'http_post(uri varchar, data jsonb)',
        'http_post(uri varchar, content varchar, content_type varchar)',
        'http_put(uri varchar, content varchar, content_type varchar)',
        'http_patch(uri varchar, content varchar, content_type varchar)'
    ] LOOP
        EXECUTE format('CREATE FUNCTION %s RETURNS http_response LANGUAGE plpgsql AS %L', signature, 'BEGIN RETURN NULL; END');
    END LOOP;
END $$;
