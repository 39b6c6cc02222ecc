DO $$ BEGIN CREATE ROLE reach_app; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;

CREATE TABLE notes (tenant text NOT NULL);
CREATE TABLE plain (tenant text NOT NULL, definer text);
CREATE TABLE events (tenant text NOT NULL, day int) PARTITION BY RANGE (day);
CREATE TABLE events_early PARTITION OF events FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (day);
CREATE TABLE events_first PARTITION OF events_early FOR VALUES FROM (0) TO (5);
CREATE TABLE events_late PARTITION OF events FOR VALUES FROM (10) TO (20);
CREATE TABLE animals (tenant text NOT NULL);
CREATE TABLE cats () INHERITS (animals);
CREATE TABLE owners (id int PRIMARY KEY);
CREATE TABLE pets (tenant text NOT NULL, owner int REFERENCES owners);
INSERT INTO notes VALUES ('a'), ('b');
INSERT INTO plain VALUES ('a');
INSERT INTO events VALUES ('a', 1), ('b', 1), ('a', 11), ('b', 11);
INSERT INTO cats VALUES ('a'), ('b');
DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY ARRAY['notes', 'events', 'events_late', 'cats', 'pets'] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own ON %I USING (tenant = current_setting(''app.tenant''))', name);
    END LOOP;
END $$;

CREATE VIEW definer AS SELECT tenant FROM notes;
CREATE VIEW "Odd ""view""" AS SELECT tenant FROM notes;
CREATE VIEW "two words" AS SELECT tenant FROM notes;
CREATE VIEW over_definer AS SELECT tenant FROM definer;
CREATE VIEW invoker WITH (security_invoker = on, check_option = cascaded) AS SELECT tenant FROM notes;
CREATE VIEW invoker_over_definer WITH (security_invoker) AS SELECT tenant FROM over_definer;
CREATE VIEW invoker_over_invoker WITH (security_invoker) AS SELECT tenant FROM invoker;
CREATE VIEW invoker_over_partition WITH (security_invoker) AS SELECT tenant FROM events_first;
CREATE VIEW over_plain AS SELECT tenant FROM plain;
CREATE MATERIALIZED VIEW stored AS SELECT tenant FROM invoker;

CREATE FUNCTION own_notes() RETURNS SETOF text LANGUAGE sql STABLE AS 'SELECT tenant FROM public.notes';
CREATE FUNCTION viewed_notes() RETURNS SETOF text LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT tenant FROM Definer; END';
CREATE FUNCTION quoted_notes() RETURNS SETOF text LANGUAGE sql AS 'SELECT tenant FROM "two words"';
CREATE FUNCTION nested_notes() RETURNS SETOF text LANGUAGE sql AS 'SELECT viewed_notes()';
CREATE FUNCTION parsed_notes() RETURNS SETOF text LANGUAGE sql BEGIN ATOMIC SELECT tenant FROM definer; END;
CREATE FUNCTION built_notes() RETURNS SETOF text LANGUAGE plpgsql
    AS $$ BEGIN RETURN QUERY EXECUTE 'SELECT tenant FROM defi' || 'ner'; END $$;
CREATE FUNCTION endless(n int) RETURNS text LANGUAGE plpgsql
    AS $$ BEGIN RETURN CASE n WHEN 0 THEN 'a' ELSE endless(n - 1) END; END $$;
CREATE FUNCTION last_tenant(plain) RETURNS text LANGUAGE sql AS 'SELECT max(tenant) FROM definer';
CREATE FUNCTION trusted_notes() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER AS 'SELECT tenant FROM notes';
CREATE VIEW over_function AS SELECT own_notes() AS tenant;
CREATE MATERIALIZED VIEW stored_function AS SELECT own_notes() AS tenant;

CREATE TABLE triggered (tenant text);
CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.tenant := (SELECT max(tenant) FROM definer); RETURN NEW; END';
CREATE TRIGGER fill BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION fill();
CREATE TABLE stamped (tenant text);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.tenant := (SELECT max(tenant) FROM notes); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE INSERT ON stamped FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TABLE remarked (tenant text, definer text);
CREATE FUNCTION remark() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    -- Execute this before each write; it doesn't use definer.
    IF NEW.tenant IS NULL THEN RAISE EXCEPTION 'cannot execute this, see ''stored'' first'; END IF; /* execute */
    NEW.definer := 'a';
    RETURN NEW;
END $$;
CREATE TRIGGER remark BEFORE INSERT ON remarked FOR EACH ROW EXECUTE FUNCTION remark();
CREATE FUNCTION after_remarks() RETURNS SETOF text LANGUAGE sql
    AS $$ SELECT /* ' /* ' */ ' */ tenant FROM definer WHERE tenant <> '--' $$;
CREATE FUNCTION after_quotes() RETURNS SETOF text LANGUAGE sql
    AS $$ SELECT rtrim(tenant, $q$'$q$) FROM definer WHERE tenant <> $q$'$q$ $$;
CREATE TABLE ruled (tenant text);
CREATE RULE touch AS ON UPDATE TO ruled DO INSTEAD UPDATE notes SET tenant = notes.tenant RETURNING notes.tenant;
INSERT INTO triggered VALUES ('a');
INSERT INTO ruled VALUES ('a');
UPDATE triggered SET tenant = 'a';

CREATE FUNCTION or_last(text, int) RETURNS text LANGUAGE sql AS 'SELECT max(tenant) FROM definer';
CREATE PROCEDURE last_note(INOUT tenant text) LANGUAGE plpgsql
    AS 'BEGIN tenant := (SELECT max(d.tenant) FROM definer d); END';

-- The role may read the copy, and not what it was made from.
CREATE SCHEMA hidden;
CREATE TABLE hidden.secrets AS TABLE notes;
ALTER TABLE hidden.secrets ENABLE ROW LEVEL SECURITY;
CREATE FUNCTION secret_notes() RETURNS SETOF text LANGUAGE sql AS 'SELECT tenant FROM hidden.secrets';
CREATE MATERIALIZED VIEW stored_secrets AS SELECT secret_notes() AS tenant;

GRANT ALL ON ALL TABLES IN SCHEMA public TO reach_app;
