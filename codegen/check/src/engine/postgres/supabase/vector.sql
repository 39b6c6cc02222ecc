-- A stand-in for the dense vectors of pgvector.
DO $$
DECLARE name text; other text; symbol text; result text;
BEGIN
    FOREACH name IN ARRAY ARRAY['vector', 'halfvec'] LOOP
        PERFORM pg_temp.make_type(name);
        FOREACH other IN ARRAY ARRAY['integer[]', 'real[]', 'float8[]', 'numeric[]'] LOOP
            EXECUTE format('CREATE CAST (%s AS %s) WITH INOUT AS ASSIGNMENT', other, name);
        END LOOP;
        FOR other, symbol, result IN VALUES
            ('l2_distance', '<->', 'float8'), ('cosine_distance', '<=>', 'float8'), ('l1_distance', '<+>', 'float8'),
            (name || '_negative_inner_product', '<#>', 'float8'),
            (name || '_add', '+', name), (name || '_sub', '-', name), (name || '_mul', '*', name),
            (name || '_eq', '=', 'boolean'), (name || '_ne', '<>', 'boolean')
        LOOP
            PERFORM pg_temp.make_function(format('%s(%2$s, %2$s)', other, name), result);
            EXECUTE format('CREATE OPERATOR %s (LEFTARG = %2$s, RIGHTARG = %2$s, FUNCTION = %3$s)', symbol, name, other);
        END LOOP;
        PERFORM pg_temp.make_function(format('inner_product(%1$s, %1$s)', name), 'float8');
        PERFORM pg_temp.make_function(format('vector_dims(%s)', name), 'integer');
        PERFORM pg_temp.make_function(format('l2_normalize(%s)', name), name);
        PERFORM pg_temp.make_function(format('subvector(%s, integer, integer)', name), name);
        EXECUTE format('CREATE AGGREGATE avg(%1$s) (SFUNC = %1$s_add, STYPE = %1$s)', name);
    END LOOP;
END $$;
SELECT pg_temp.make_function('vector_norm(vector)', 'float8');
CREATE CAST (vector AS real[]) WITH INOUT AS IMPLICIT;
CREATE CAST (halfvec AS real[]) WITH INOUT AS ASSIGNMENT;
CREATE CAST (vector AS halfvec) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (halfvec AS vector) WITHOUT FUNCTION AS ASSIGNMENT;
