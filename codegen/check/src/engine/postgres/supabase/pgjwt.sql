-- A stand-in for the extension pgjwt.
CREATE FUNCTION sign(payload json, secret text, algorithm text DEFAULT 'HS256')
    RETURNS text IMMUTABLE LANGUAGE sql AS $$ SELECT '' $$;
CREATE FUNCTION verify(token text, secret text, algorithm text DEFAULT 'HS256')
    RETURNS TABLE (header json, payload json, valid boolean) IMMUTABLE LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION url_encode(data bytea) RETURNS text IMMUTABLE LANGUAGE sql AS $$ SELECT '' $$;
CREATE FUNCTION url_decode(data text) RETURNS bytea IMMUTABLE LANGUAGE sql AS $$ SELECT ''::bytea $$;
