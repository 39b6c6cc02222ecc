-- A stand-in for the part of PostGIS that places and distances need.
SELECT pg_temp.make_type(name) FROM unnest(ARRAY['geometry', 'geography', 'box2d']) AS name;
CREATE CAST (geometry AS geography) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (geography AS geometry) WITHOUT FUNCTION;
CREATE CAST (box2d AS geometry) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (text AS geometry) WITHOUT FUNCTION AS IMPLICIT;

SELECT pg_temp.make_function(signature, result) FROM (VALUES
    ('st_point(float8, float8)', 'geometry'),
    ('st_point(float8, float8, srid integer)', 'geometry'),
    ('st_makepoint(float8, float8)', 'geometry'),
    ('st_makebox2d(geom1 geometry, geom2 geometry)', 'box2d'),
    ('st_makeenvelope(float8, float8, float8, float8, integer DEFAULT 0)', 'geometry'),
    ('st_geomfromtext(text)', 'geometry'),
    ('st_geomfromtext(text, integer)', 'geometry'),
    ('st_geomfromgeojson(text)', 'geometry'),
    ('st_geogfromtext(text)', 'geography'),
    ('st_setsrid(geom geometry, srid integer)', 'geometry'),
    ('st_transform(geometry, integer)', 'geometry'),
    ('st_centroid(geometry)', 'geometry'),
    ('st_x(geometry)', 'float8'),
    ('st_y(geometry)', 'float8'),
    ('st_astext(geometry)', 'text'),
    ('st_astext(geography)', 'text'),
    ('st_asgeojson(geom geometry, maxdecimaldigits integer DEFAULT 9, options integer DEFAULT 8)', 'text'),
    ('st_asgeojson(geog geography, maxdecimaldigits integer DEFAULT 9, options integer DEFAULT 0)', 'text'),
    ('st_area(geometry)', 'float8'),
    ('st_area(geog geography, use_spheroid boolean DEFAULT true)', 'float8'),
    ('st_distance(geom1 geometry, geom2 geometry)', 'float8'),
    ('st_distance(geog1 geography, geog2 geography, use_spheroid boolean DEFAULT true)', 'float8'),
    ('st_dwithin(geom1 geometry, geom2 geometry, float8)', 'boolean'),
    ('st_dwithin(geog1 geography, geog2 geography, tolerance float8, use_spheroid boolean DEFAULT true)', 'boolean'),
    ('st_intersects(geom1 geometry, geom2 geometry)', 'boolean'),
    ('st_intersects(geog1 geography, geog2 geography)', 'boolean'),
    ('st_contains(geom1 geometry, geom2 geometry)', 'boolean'),
    ('st_within(geom1 geometry, geom2 geometry)', 'boolean'),
    ('geography_distance_knn(geography, geography)', 'float8')
) AS functions (signature, result);

CREATE OPERATOR <-> (LEFTARG = geometry, RIGHTARG = geometry, FUNCTION = st_distance);
CREATE OPERATOR <-> (LEFTARG = geography, RIGHTARG = geography, FUNCTION = geography_distance_knn);
CREATE OPERATOR && (LEFTARG = geometry, RIGHTARG = geometry, FUNCTION = st_intersects);
CREATE OPERATOR && (LEFTARG = geography, RIGHTARG = geography, FUNCTION = st_intersects);
