//! The inference is as exact as users expect. A `?` marks what can be NULL.

use toolwright_plan::{Kind, Type};

use super::{SHOP, schema};

fn short(ty: &Type) -> String {
    let name = match ty.kind {
        Kind::Scalar => return "unknown".into(),
        Kind::Integer(_) => "int",
        Kind::Float => "float",
        Kind::String => "text",
        Kind::Boolean => "bool",
        Kind::Bytes => "bytes",
        Kind::Any => "json",
        ref other => panic!("SQLite has no {other:?}"),
    };
    format!("{name}{}", if ty.nullable { "?" } else { "" })
}

/// Each line of `table` is a statement, `=>` and what `describe` must say of it.
fn check(table: &str, describe: impl Fn(crate::engine::analysis::Analysis) -> Vec<String>) {
    let schema = schema(SHOP);
    let mut wrong = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (sql, expected) = line.split_once(" => ").unwrap();
        let found = schema.analyze(sql).map_or_else(
            |fault| fault.message,
            |analysis| describe(analysis).join(" "),
        );
        if found != expected {
            wrong.push(format!("{sql}\n  expected {expected}\n     found {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn columns(table: &str) {
    check(table, |analysis| {
        analysis
            .columns
            .iter()
            .map(|column| short(&column.ty))
            .collect()
    });
}

/// An optional parameter is in brackets.
fn params(table: &str) {
    check(table, |analysis| {
        let described = analysis.params.iter().map(|(name, found)| {
            let text = format!(
                "{name}:{}",
                found.ty.as_ref().map_or("unknown".into(), short)
            );
            if found.optional {
                format!("[{text}]")
            } else {
                text
            }
        });
        described.collect()
    });
}

#[test]
fn a_column_has_its_declared_type() {
    columns(
        r#"
        SELECT * FROM users => int text text? bool int? text? bytes? unknown json?
        SELECT * FROM orders => int int text float int float? text
        SELECT *, rowid FROM tags => text? int unknown int
        SELECT code, id FROM codes, backwards => text int?
        SELECT * FROM boxes => float float? text float? float
        SELECT "NAME", [Users].`id`, main.users.email FROM users => text int text?
        SELECT * FROM spending => text float?
        SELECT * FROM legacy => int
        SELECT title, user_id, rowid, rank, snippet(notes, 1, '[', ']', '..', 9) FROM notes('a') => text? unknown int float? text?
        SELECT j.value, j.type FROM users, json_each(settings) j => unknown text
        "#,
    );
}

#[test]
fn outer_joins_make_columns_nullable() {
    columns(
        "
        SELECT u.id, o.id FROM users u LEFT JOIN orders o ON o.user_id = u.id => int int?
        SELECT u.id, o.id FROM users u RIGHT JOIN orders o ON o.user_id = u.id => int? int
        SELECT u.id, o.id FROM users u FULL JOIN orders o ON o.user_id = u.id => int? int?
        SELECT id, users.id FROM users FULL JOIN orders USING (id) => int int?
        SELECT * FROM codes, tags NATURAL RIGHT JOIN (SELECT 'a' AS name, 1 AS n) => text? text int? unknown int
        SELECT a.id, b.id, o.id FROM users a LEFT JOIN (users b JOIN orders o ON o.user_id = b.id) ON a.boss = b.id => int int? int?
        SELECT x.one FROM users LEFT JOIN (SELECT 1 AS one) x ON 0 => int?
        ",
    );
}

#[test]
fn conditions_rule_out_null() {
    columns(
        "
        SELECT email, boss FROM users WHERE email IS NOT NULL AND boss > :n => text int
        SELECT email FROM users WHERE :e IS NULL OR email = :e => text?
        SELECT email FROM users WHERE lower(email) LIKE :e OR email IN ('a') => text
        SELECT boss FROM users WHERE boss NOT IN (:ids) => int?
        SELECT o.id, o.weight FROM users u LEFT JOIN orders o ON o.user_id = u.id WHERE o.status = 'x' => int float?
        SELECT a.boss FROM users a JOIN users b ON a.boss = b.id => int
        SELECT a.boss FROM users a LEFT JOIN users b ON a.boss = b.id => int?
        SELECT CASE WHEN email IS NULL THEN '' ELSE email END FROM users => text
        SELECT x FROM (SELECT nullif(random() % 2, 0) AS x FROM users) WHERE x NOT NULL => int?
        SELECT email FROM users WHERE email NOT NULL ORDER BY random() => text
        SELECT amount / qty FROM orders WHERE qty > 0 => float
        ",
    );
}

#[test]
fn aggregates_are_null_when_there_may_be_no_row() {
    columns(
        "
        SELECT count(*), sum(qty), avg(qty), total(qty), max(status), id FROM orders => int int? float? float text? int?
        SELECT status, sum(qty), avg(qty), min(placed), group_concat(id), max(weight) FROM orders GROUP BY 1 => text int float text text float?
        SELECT round(sum(amount * qty), 2), sum(qty) / count(*), 100.0 * sum(qty > 1) / count(*) FROM orders GROUP BY status => float int float
        SELECT sum(qty) FILTER (WHERE qty > 1), count(*) FILTER (WHERE qty > 1) FROM orders GROUP BY status => int? int
        SELECT coalesce(sum(amount), 0), json_group_array(id) FROM orders => float text
        SELECT (SELECT count(*) FROM orders), (SELECT id FROM orders), (SELECT count(*) FROM orders GROUP BY id) => int int? int?
        SELECT id, (SELECT max(u.id)) FROM users u => int? int?
        SELECT row_number() OVER w, sum(qty) OVER w, lag(qty) OVER w, lag(qty, 1, 0) OVER w, cume_dist() OVER w FROM orders WINDOW w AS (ORDER BY id) => int int int? int float
        SELECT first_value(id) OVER (ROWS 1 PRECEDING), max(id) OVER (ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM orders => int int?
        ",
    );
}

#[test]
fn arithmetic_on_integers_is_an_integer_unless_it_must_overflow() {
    columns(
        "
        SELECT qty / 2, qty % 7, length(status) + 1, qty & 1, abs(qty) FROM orders => int int int int int
        SELECT qty + 1, qty * qty, CAST(qty * qty AS INTEGER), amount * 2, qty / 2.0 FROM orders => int int int float float
        SELECT qty / id, -qty, (qty + 1) % 7, abs(qty - id), floor(qty * 2), coalesce(qty / id, 0), max(qty + 1, 0) FROM orders => int? int int int int int int
        SELECT max(id) + 1, sum(qty * id), min(qty - 1), avg(qty + 1), total(qty + 1), sum(qty * amount) FROM orders => int? int? int? float? float float?
        SELECT qty + 1 + 0.5, round(qty + 1), CAST(qty + 1 AS REAL), iif(id, qty + 1, amount), qty + status FROM orders => float float float float float
        SELECT qty + 1, qty + 1 FROM orders UNION SELECT id, weight FROM orders => int float?
        SELECT -9223372036854775807 - 2, 4294967296 * 4294967296 / 2, 9223372036854775806 + 1 => float float int
        SELECT 1 / qty, qty % id, amount / qty, amount * :rate, 1 / 0 FROM orders => int? int? float? float? int?
        SELECT count(*) * 100, 9223372036854775807 + 1, 9e999 - 9e999 FROM orders => int float float?
        SELECT strftime('%Y', 'now') - strftime('%Y', born) FROM users => int?
        ",
    );
}

#[test]
fn expressions_and_functions_have_types() {
    columns(
        "
        SELECT id > 1, boss > 1, email IS NULL, EXISTS (SELECT 1), coalesce(boss > 1, 0), TRUE FROM users => bool bool? bool bool bool bool
        SELECT name || '!', name || email, coalesce(email, name), nullif(id, 1), iif(active, 1, 2.5) FROM users => text text? text int? float
        SELECT CASE id WHEN 1 THEN 'a' END, CASE WHEN active THEN name ELSE id END, NULL, :x FROM users => text? unknown unknown unknown
        SELECT CAST(extra AS TEXT), CAST(name AS REAL), CAST(name AS DATE), CAST(:x AS INTEGER) FROM users => text? float float int?
        SELECT upper(name), substr(name, 2), length(email), printf('%d', boss), concat(email, 1) FROM users => text text int? text text
        SELECT date('now', '-1 day'), date('never'), date(placed), julianday('now'), unixepoch() FROM orders => text text? text? float int
        SELECT sqrt(qty), sqrt(abs(qty)), ceil(qty), floor(amount), pow(2, qty), round(amount) FROM orders => float? float int float float? float
        SELECT json_object('a', email), settings -> 'a', settings ->> 'a', json_array_length(name) FROM users => text text? unknown int
        ",
    );
}

#[test]
fn compounds_and_common_tables_join_their_arms() {
    columns(
        "
        SELECT id, name, 1 FROM users UNION SELECT NULL, status, amount FROM orders => int? text float
        SELECT boss FROM users INTERSECT SELECT id FROM users => int
        SELECT id FROM users EXCEPT SELECT boss FROM users => int
        VALUES (1, 'a'), (2, NULL) => int text?
        WITH b AS (SELECT x FROM a), a(x) AS (SELECT name FROM users) SELECT * FROM b => text
        WITH users AS (SELECT 1.5 AS id) SELECT a.id, b.id FROM users a, main.users b => float int
        WITH RECURSIVE t(id, depth, path) AS (SELECT id, 0, name FROM users UNION ALL SELECT u.id, depth + 1, path || u.name FROM t JOIN users u ON u.boss = t.id) SELECT * FROM t => int int text
        WITH RECURSIVE t(a, b, c) AS (SELECT 1, 1, 1 UNION ALL SELECT b, c, NULL FROM t LIMIT 9) SELECT * FROM t => int? int? int?
        WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n * 2 FROM t LIMIT 99) SELECT n FROM t => int
        WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n * 2 FROM t WHERE n < 99) SELECT n FROM t => int
        INSERT INTO users (name, active) VALUES (:n, 1) RETURNING id, email, upper(name) => int text? text
        UPDATE users SET email = NULL WHERE email NOT NULL RETURNING email => text?
        DELETE FROM tags RETURNING * => text? int unknown
        ",
    );
}

#[test]
fn a_parameter_takes_its_type_from_its_place() {
    params(
        "
        SELECT 1 FROM orders WHERE :u = user_id AND amount BETWEEN :a AND :b LIMIT :l OFFSET :o => a:float b:float l:int o:int u:int
        SELECT 1 FROM users WHERE id IN (:ids) AND name LIKE '%' || :q || '%' AND active = :on AND born < :d => d:text ids:int on:bool q:text
        SELECT 1 FROM users WHERE (:n IS NULL OR name = :n) AND id = coalesce(:i, id) AND boss IS :b => b:int? [i:int] [n:text]
        SELECT 1 FROM users WHERE (name, id) > (:n, :i) AND :x IN (SELECT weight FROM orders) => i:int n:text x:float
        SELECT status, count(*) AS n FROM orders GROUP BY 1 HAVING n > :n AND sum(amount) > :s AND sum(qty * 2) > :q => n:int q:int s:float
        SELECT substr(name, :from), round(1.5, :digits), date(:day), lower(:s), sqrt(:x) FROM users => day:text digits:int from:int s:text x:float
        SELECT amount * :rate FROM orders WHERE qty > :dozens * 12 LIMIT :size OFFSET (:page - 1) * :size => dozens:float page:int rate:float size:int
        SELECT qty * :a, qty / :b, coalesce(qty * :c, qty), qty + :d FROM orders WHERE qty * :e > :f => a:float b:float c:float d:int e:float f:float
        UPDATE orders SET qty = qty * :a + 1, user_id = round(user_id * :b), weight = qty * :c => a:int b:float c:float
        SELECT 1 FROM orders LIMIT :a * :b + 1 => a:int b:int
        SELECT CASE :by WHEN 'a' THEN :name ELSE name END, iif(:flag, 1, 2) FROM users => by:text flag:bool name:text
        SELECT 1 FROM users WHERE id = :q OR name = :q OR extra = :e => e:unknown q:unknown
        SELECT 1 FROM orders WHERE :min = 0 OR amount > :min => min:float
        SELECT coalesce(amount * :rate, 0), ntile(:n) OVER (ROWS :back PRECEDING) FROM orders => back:int n:int rate:float
        WITH given AS (SELECT :id AS id) SELECT 1 FROM users JOIN given ON users.id = given.id => id:int
        SELECT 1 FROM notes WHERE notes MATCH :q UNION SELECT 1 FROM notes(:r), json_each(:j) => j:text q:text r:text
        INSERT INTO users (id, name, email, photo, active) VALUES (:i, :n, :e, :p, 1) => e:text? i:int n:text p:bytes?
        INSERT INTO boxes SELECT :w, :h => h:float? w:float
        INSERT INTO tags (name, uses) VALUES ('a', :n) ON CONFLICT DO UPDATE SET uses = uses + :more WHERE excluded.uses < :max => max:int more:int n:int
        UPDATE users SET email = :e, name = coalesce(:n, name), (boss, active) = (:b, :a) WHERE email <> :e => a:bool b:int? e:text [n:text]
        UPDATE orders SET status = :s FROM users u WHERE u.id = user_id AND u.name = :n => n:text s:text
        ",
    );
}

#[test]
fn a_parameter_names_the_column_that_typed_it() {
    let analysis = schema(SHOP)
        .analyze("SELECT 1 FROM spending WHERE who = :who AND total > :sum")
        .unwrap();
    assert_eq!(analysis.params["who"].column.as_deref(), Some("users.name"));
    assert_eq!(analysis.params["sum"].column, None);
}

#[test]
fn each_column_knows_the_text_that_selects_it() {
    let sql =
        "WITH a AS (SELECT 1, 2) SELECT DISTINCT max(1, 2) x, a.*, 1 IS DISTINCT FROM 2 FROM a";
    let columns = schema("").analyze(sql).unwrap().columns;
    let texts: Vec<_> = columns
        .iter()
        .map(|column| &sql[column.range.clone().unwrap()])
        .collect();
    assert_eq!(texts, ["max(1, 2) x", "a.*", "a.*", "1 IS DISTINCT FROM 2"]);
}

#[test]
fn only_a_query_is_read_only() {
    check(
        "SELECT * FROM notes => true\n WITH a AS (SELECT 1) DELETE FROM tags => false\n REPLACE INTO codes VALUES ('a') => false",
        |analysis| vec![analysis.read_only.to_string()],
    );
}

#[test]
fn deep_statements_overflow_no_stack() {
    let chain = |count: usize| {
        let links: String = (1..count)
            .map(|n| format!(", t{n} AS (SELECT a FROM t{})", n - 1))
            .collect();
        format!(
            "WITH t0 AS (SELECT 1 AS a){links} SELECT a FROM t{}",
            count - 1
        )
    };
    let nest = |open: &str, close: &str, depth| {
        format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth))
    };
    let schema = schema("");
    let check = || {
        for sql in [
            nest("~", "", 195),
            nest("(", ")", 900),
            nest("1 + ", "", 990),
            nest("abs(", ")", 300),
            chain(200),
        ] {
            assert_eq!(
                schema.analyze(&sql).unwrap().columns[0].ty,
                Kind::I64.into()
            );
        }
        for sql in [
            nest("(", ")", 100_000),
            nest("1 + ", "", 100_000),
            nest("(SELECT ", ")", 100_000),
        ] {
            assert!(schema.analyze(&sql).unwrap_err().range.is_some());
        }
        // SQLite may or may not take these; either answer will do, so long as there is one.
        for sql in [chain(3_000), nest("", " COLLATE nocase", 20_000)] {
            assert!(
                schema
                    .analyze(&sql)
                    .map_or(true, |analysis| analysis.columns.len() == 1)
            );
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(1 << 20)
            .spawn_scoped(scope, check)
            .unwrap()
            .join()
            .unwrap()
    });
}
