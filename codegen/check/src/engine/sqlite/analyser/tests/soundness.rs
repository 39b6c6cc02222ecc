//! No claim is ever wrong: random statements run on random rows, and each value is held against its column's type.
//!
//! With tame integers every claim holds exactly. With extreme ones there is one exception: a real in an integer
//! column that the inference has marked as able to overflow.
//!
//! `PROPTEST_CASES` sets the number of statements, and `PROPTEST_RNG_SEED` the first seed.

use rusqlite::types::{Value, ValueRef};
use toolwright_plan::{Kind, Type};

use super::queries::{Generator, Integers, SCHEMA};
use super::{Schema, schema};
use crate::engine::analysis::Column;
use crate::engine::sqlite::analyser::connection::GuardedConnection;
use crate::engine::sqlite::analyser::{infer, with_stack_for};

fn fits(value: ValueRef, ty: &Type) -> bool {
    match (value, &ty.kind) {
        (ValueRef::Null, _) => ty.nullable,
        (ValueRef::Integer(integer), Kind::Boolean) => matches!(integer, 0 | 1),
        (ValueRef::Integer(_), Kind::Integer(_) | Kind::Float)
        | (ValueRef::Real(_), Kind::Float)
        | (ValueRef::Text(_), Kind::String)
        | (ValueRef::Blob(_), Kind::Bytes)
        | (_, Kind::Scalar) => true,
        _ => false,
    }
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

#[derive(Debug, Default)]
struct Tally {
    statements: u64,
    columns: u64,
    typed: u64,
    never_null: u64,
    values: u64,
    /// The integer columns that can overflow, the values in them, and the reals among those.
    marked: u64,
    marked_values: u64,
    overflows: u64,
}

/// The schema, and a database for each value that `:p` takes.
struct Trial {
    integers: Integers,
    schema: Schema,
    databases: Vec<(GuardedConnection, Value)>,
    tally: Tally,
    wrong: Vec<String>,
}

impl Trial {
    fn new(integers: Integers) -> Self {
        let arguments = [
            Value::Null,
            Value::Integer(0),
            Value::Real(1.5),
            Value::Text("a".into()),
        ];
        let databases = arguments.map(|argument| {
            let database = GuardedConnection::in_memory().unwrap();
            database.run(SCHEMA).unwrap();
            (database, argument)
        });
        Self {
            integers,
            schema: schema(SCHEMA),
            databases: databases.into(),
            tally: Tally::default(),
            wrong: Vec::new(),
        }
    }

    /// For each column, whether it is an integer that can overflow.
    fn marks(&self, sql: &str, columns: &[Column]) -> Vec<bool> {
        let state = &self.schema.state;
        let marks = with_stack_for(sql.len() / 2, || {
            let (database, catalog) = &*state.lock().unwrap();
            infer::overflows(&database.connection, catalog, sql, columns.len())
        });
        marks
            .unwrap()
            .into_iter()
            .zip(columns)
            .map(|(mark, column)| mark && column.ty.kind == Kind::I64)
            .collect()
    }

    /// Runs `sql` on rows made from `seed`, if it is valid.
    fn run(&mut self, sql: &str, seed: u64) {
        let Ok(analysis) = self.schema.analyze(sql) else {
            return;
        };
        self.tally.statements += 1;
        for column in &analysis.columns {
            self.tally.columns += 1;
            self.tally.typed += u64::from(column.ty.kind != Kind::Scalar);
            self.tally.never_null += u64::from(!column.ty.nullable);
        }
        let marks = self.marks(sql, &analysis.columns);
        self.tally.marked += marks.iter().filter(|mark| **mark).count() as u64;
        let mut generator = Generator::new(!seed, self.integers);
        for (database, argument) in &self.databases {
            let rows = generator.rows();
            database.run(&rows).unwrap();
            let mut statement = database.connection.prepare(sql).unwrap();
            if statement.parameter_count() > 0 {
                statement.raw_bind_parameter(1, argument).unwrap();
            }
            // A statement may fail, on malformed JSON for one. The rows before that still count.
            let mut results = statement.raw_query();
            while let Ok(Some(row)) = results.next() {
                for (at, Column { ty, .. }) in analysis.columns.iter().enumerate() {
                    let value = row.get_ref_unwrap(at);
                    self.tally.values += 1;
                    self.tally.marked_values += u64::from(marks[at]);
                    if self.integers == Integers::Extreme
                        && marks[at]
                        && matches!(value, ValueRef::Real(_))
                    {
                        self.tally.overflows += 1;
                    } else if !fits(value, ty) {
                        let claim = format!("{:?}, nullable: {}", ty.kind, ty.nullable);
                        return self.wrong.push(format!(
                            "{sql}\ncolumn {at} is {value:?}, not {claim}\nseed {seed}: {rows}"
                        ));
                    }
                }
            }
        }
    }

    fn finish(mut self) -> Tally {
        self.wrong.sort_by_key(String::len);
        let shortest = &self.wrong[..self.wrong.len().min(8)];
        assert!(
            shortest.is_empty(),
            "{} wrong claims, such as\n{}",
            self.wrong.len(),
            shortest.join("\n\n")
        );
        self.tally
    }
}

#[test]
fn every_value_fits_the_type_claimed_for_it() {
    random_trial(Integers::Tame);
}

#[test]
fn extreme_integers_only_add_reals_where_overflow_is_foreseen() {
    random_trial(Integers::Extreme);
}

fn random_trial(integers: Integers) {
    let (cases, first) = (
        setting("PROPTEST_CASES", 2_000),
        setting("PROPTEST_RNG_SEED", 0),
    );
    let mut trial = Trial::new(integers);
    for seed in first..first + cases {
        trial.run(&Generator::new(seed, integers).statement(), seed);
    }
    let tally = trial.finish();
    println!("{integers:?}: {tally:?}");
    assert!(
        tally.marked_values * 5 > cases,
        "too few values could have overflowed: {tally:?}"
    );
    assert!(
        tally.statements * 3 > cases * 2 && tally.values > cases * 10,
        "too few statements run: {tally:?}"
    );
    assert!(
        tally.typed * 10 > tally.columns * 9,
        "too many columns are unknown: {tally:?}"
    );
    assert!(
        tally.never_null * 3 > tally.columns,
        "too many columns are nullable: {tally:?}"
    );
}

/// Corners of SQLite that chance seldom reaches.
const CORNERS: &str = "
SELECT i, (SELECT sum(e.i)), (SELECT count(e.i) FROM a) FROM e
SELECT s, row_number() OVER (ORDER BY count(*)) FROM e
SELECT s, rank() OVER w FROM e WINDOW w AS (ORDER BY count(*))
SELECT (SELECT 0 AND count(*) FROM e), (SELECT count(*) IN () FROM e), (SELECT count(*) OR 1 FROM e)
SELECT s, i, min(j) FILTER (WHERE 0), max(t) FROM a GROUP BY f
SELECT s, i, min(j) FILTER (WHERE j > 1) FROM a GROUP BY f
SELECT CASE WHEN j NOT NULL THEN sum(j) OVER (ROWS CURRENT ROW) + j ELSE 0 END FROM a
SELECT * FROM (SELECT 1 AS x EXCEPT SELECT r FROM e), (SELECT 1 EXCEPT SELECT s FROM e) LIMIT 9
SELECT x, x / 2 FROM (SELECT CAST(NULL AS REAL) AS x UNION ALL SELECT 3), a
SELECT * FROM (SELECT CAST(NULL AS TEXT) UNION ALL SELECT i FROM a), (SELECT '5' INTERSECT SELECT 5 UNION SELECT '6')
SELECT x FROM (SELECT j AS x FROM (SELECT nullif(j, j) AS j FROM a) UNION ALL SELECT 1.0), a
SELECT a.*, b.* FROM a FULL JOIN b USING (t) RIGHT JOIN c USING (j)
SELECT *, id, t FROM a NATURAL FULL JOIN b NATURAL FULL JOIN e
SELECT j, a.j FROM a RIGHT JOIN c USING (j) WHERE j > 0
SELECT a.j, b.i FROM a LEFT JOIN b ON a.j = b.id, c RIGHT JOIN v ON v.id = a.id
SELECT a.t, b.t FROM a JOIN b ON a.t = c.s LEFT JOIN c ON c.j = b.id
SELECT -9223372036854775808, -(-9223372036854775808), -i, i / -1, i % -1, 0xffffffffffffffff / 2 FROM a
SELECT sum(r * r), avg(r), total(r * -2), sum(r) - sum(r), r * r * 0, sum(r) OVER (ROWS 1 PRECEDING) FROM a GROUP BY id
SELECT sum(i) OVER w, avg(i) OVER w, group_concat(s) OVER w, group_concat(s, '') OVER w FROM a WINDOW w AS (ROWS 1 PRECEDING)
SELECT group_concat(x), group_concat(x, NULL), hex(x), x || '', lower(x), trim(x), replace(x, x, x), instr(x, x) FROM b GROUP BY rowid
SELECT max(i) OVER w, first_value(s) OVER w, count(*) OVER w / count(*) OVER w FROM a WINDOW w AS (ORDER BY i RANGE BETWEEN 0.5 PRECEDING AND 0.5 FOLLOWING)
SELECT min(s) OVER w, last_value(i) OVER w FROM a WINDOW w AS (ORDER BY r DESC RANGE BETWEEN 9e999 PRECEDING AND 0 FOLLOWING)
SELECT first_value(s) OVER w, sum(f) OVER w FROM a WINDOW w AS (ORDER BY t NULLS LAST RANGE 1 PRECEDING EXCLUDE TIES)
SELECT lag(i, NULL, 0) OVER (), lead(i, -1, 0) OVER (), lag(i, 0.5, 0) OVER (), lag(i, 'x', 0) OVER () FROM a
SELECT 1 / f, 1 % r, 1 / r, ln(r), 1 / round(r), 1 / (r * r) FROM a WHERE r > 0 AND f > 0
SELECT true, (SELECT false) FROM (SELECT NULL AS [true], 'x' AS [false])
SELECT (SELECT \"i + 1\" FROM (SELECT i + 1 FROM b)), \"i:1\" FROM (SELECT s AS \"i + 1\", i, t AS i FROM a)
SELECT (SELECT i FROM (SELECT likely(i) FROM (SELECT NULL AS i))), (SELECT oid FROM (SELECT 1)) FROM a
SELECT (SELECT column1 FROM (SELECT 'x' AS [true])) FROM (VALUES (1))
WITH t AS (SELECT i AS x) SELECT (SELECT x FROM t), (SELECT (SELECT x FROM t) FROM (SELECT 'a' AS i)) FROM a
WITH RECURSIVE t(n) AS (SELECT i FROM a UNION ALL SELECT n + 16 FROM t LIMIT 20) SELECT n FROM t
WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT 2.5 UNION ALL SELECT t.n - 1 FROM a LEFT JOIN e ON 0, t LIMIT 20) SELECT n, 1 / n FROM t
SELECT printf('%s', ''), printf('%z'), printf('%'), printf('%!'), printf(s), concat_ws('', t), char(), substr(s, 9, -99), unistr(s) FROM a
SELECT json_set('1', '$', NULL), json_set('[]', t, 1), json_patch('{}', 'null'), json_quote(t), json_valid('1', 1), json_extract('[]', t, '$') FROM a
SELECT k.id, k.type, k.path, k.fullkey, k.parent, k.rowid FROM a, json_tree(json_array(t, json_object('a', j))) k
SELECT i + 1, i * i, i / j, (i + 1) % 7, abs(i * 2), ceil(i - 1), CAST(i + 1 AS NUMERIC), max(i * i, 0), coalesce(j + 1, f) FROM a
SELECT i + 1 + r, (i + 1) % r, round(i + 1), CAST(i + 1 AS REAL), min(i + 1, r), coalesce(j + 1, 0.5), i + 1 + s FROM a
SELECT abs(coalesce(j + 1, s)), abs(coalesce(j + 1, strftime('%Y', 'now'))), floor(coalesce(j + 1, r)), -coalesce(j + 1, s) FROM a
SELECT sum(i * j), max(i) + 1, avg(i + 1), total(i + 1), sum(coalesce(j + 1, s)), sum(i + 1 + r) FROM a GROUP BY f
SELECT x, x + 1 FROM (SELECT CAST(NULL AS REAL) AS x UNION ALL SELECT i + 1 FROM a), c
SELECT x FROM (SELECT r AS x FROM e UNION ALL SELECT i + 1 FROM a), c WHERE x > 0
WITH RECURSIVE t(x, y, z) AS (SELECT 1, 1, 1 UNION ALL SELECT y + i, z * i, 0.5 FROM t, a LIMIT 30) SELECT * FROM t
SELECT 9223372036854775807 + 1, -9223372036854775807 - 2, 4294967296 * 4294967296 / 2, (-9223372036854775807 - 1) / -1
UPDATE OR REPLACE a SET id = id / 2, r = 2 RETURNING id, r, r / 4, rowid, (SELECT max(a.j))
INSERT INTO c (j, s) SELECT i, s || 'x' FROM a WHERE 1 ON CONFLICT DO NOTHING RETURNING *
";

#[test]
fn claims_hold_in_the_corners() {
    corner_trial(Integers::Tame);
    assert!(corner_trial(Integers::Extreme).overflows > 0);
}

fn corner_trial(integers: Integers) -> Tally {
    let mut trial = Trial::new(integers);
    for sql in CORNERS.trim().lines() {
        trial.schema.analyze(sql).expect(sql);
        let before = trial.wrong.len();
        (0..12).for_each(|seed| trial.run(sql, seed));
        trial.wrong.truncate(before + 1);
    }
    trial.finish()
}
