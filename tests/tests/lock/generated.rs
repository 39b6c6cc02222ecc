//! No generated query gives NULL in a column that PostgreSQL's tree was taken to rule it out of.

use fastrand::Rng;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::run;

use crate::nulls::marks;
use crate::{built, built_in, claimed, majors, migrated, nested, tools};

/// Every relation has the integers `k` and `v`. Small values make conditions both hold and fail.
const SCHEMA: &str = "
    CREATE TABLE whole (k int PRIMARY KEY, v int NOT NULL);
    CREATE TABLE holed (k int NOT NULL, v int);
    CREATE TABLE empty (k int NOT NULL, v int NOT NULL);
    CREATE TABLE parent (k int NOT NULL, v int);
    CREATE VIEW joined AS SELECT w.k, h.k AS v FROM whole w LEFT JOIN holed h ON h.k = w.k;
    INSERT INTO whole VALUES (0, 1), (1, 1), (2, 0);
    INSERT INTO holed VALUES (1, NULL), (1, 2), (3, NULL), (0, 0);
    INSERT INTO parent VALUES (1, NULL);
    CREATE MATERIALIZED VIEW stale AS SELECT k, v FROM parent;
    UPDATE parent SET v = 1;
    ALTER TABLE parent ALTER v SET NOT NULL;";

struct Generator {
    random: Rng,
    aliases: usize,
    common_tables: Vec<String>,
}

impl Generator {
    fn pick(&mut self, forms: &[&str]) -> String {
        forms[self.random.usize(..forms.len())].to_owned()
    }

    /// Fills each `@` of `form` with a value, each `?` with a condition, each `#` with a column and each `$` with a query.
    fn fill(&mut self, form: &str, columns: &[String], depth: u32) -> String {
        let part = |c: char| match c {
            '@' => self.value(columns, depth),
            '?' => self.condition(columns, depth),
            '#' => self.value(columns, 0),
            '$' => self.query(columns, depth.min(1)),
            other => other.to_string(),
        };
        form.chars().map(part).collect()
    }

    fn value(&mut self, columns: &[String], depth: u32) -> String {
        if depth == 0 || self.random.u8(..5) < 2 {
            return match self.random.u8(..12) {
                0 => "NULL::int".to_owned(),
                n if n == 1 || columns.is_empty() => format!("{}::int", self.random.u8(..3)),
                _ => columns[self.random.usize(..columns.len())].clone(),
            };
        }
        let form = self.pick(&[
            "(@ + @)",
            "abs(@)",
            "coalesce(@, @)",
            "nullif(@, @)",
            "greatest(@, @)",
            "(@)::text::int",
            "length(concat(@, 'x'))",
            "(?)::int",
            "CASE WHEN ? THEN @ ELSE @ END",
            "CASE WHEN ? THEN # WHEN ? THEN # ELSE # END",
            "CASE WHEN ? THEN @ END",
            "CASE # WHEN 1 THEN @ ELSE @ END",
            "(SELECT max(k) FROM ($) s)",
            "(SELECT count(*)::int FROM ($) s)",
            "(SELECT k FROM ($) s LIMIT 1)",
            "(SELECT @)",
            "(ARRAY[@])[#]",
        ]);
        self.fill(&form, columns, depth - 1)
    }

    fn condition(&mut self, columns: &[String], depth: u32) -> String {
        let simple = [
            "# IS NULL",
            "# IS NOT NULL",
            "# IS NOT NULL",
            "# <= #",
            "# <> #",
            "# IN (#, 1)",
        ];
        let nested = [
            "(? AND ?)",
            "(? OR ?)",
            "(NOT ?)",
            "((?) IS NOT TRUE)",
            "((?) IS FALSE)",
            "((?) IS NULL)",
            "@ >= @",
            "@ IS NOT NULL",
            "@ IS DISTINCT FROM @",
            "# NOT IN (SELECT v FROM ($) s)",
            "# IN (SELECT k FROM ($) s)",
            "# <> ALL('{}'::int[])",
            "NOT (# = ANY('{}'::int[]))",
            "(#, #) IN (SELECT k, v FROM whole)",
            "EXISTS ($)",
        ];
        let form = if depth == 0 || self.random.bool() {
            self.pick(&simple)
        } else {
            self.pick(&nested)
        };
        format!("({})", self.fill(&form, columns, depth.saturating_sub(1)))
    }

    /// A `FROM`, and its columns.
    fn tables(&mut self, outer: &[String], depth: u32) -> (String, Vec<String>) {
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        let own = vec![format!("{alias}.k"), format!("{alias}.v")];
        match self.random.u8(..if depth == 0 { 3 } else { 9 }) {
            0 if !self.common_tables.is_empty() => (
                format!(
                    "{} {alias}",
                    self.random.choice(&self.common_tables).unwrap()
                ),
                own,
            ),
            0..3 => {
                let table = self.pick(&[
                    "whole", "whole", "holed", "holed", "empty", "joined", "stale",
                ]);
                (format!("{table} {alias}"), own)
            }
            3 => (format!("({}) {alias}", self.query(outer, depth - 1)), own),
            4 => (
                format!(
                    "(VALUES {}) {alias} (k, v)",
                    self.fill("(#, #), (1, #)", outer, 0)
                ),
                own,
            ),
            5 => {
                let (left, columns) = self.tables(outer, depth - 1);
                let join = self.pick(&["JOIN", "LEFT JOIN"]);
                let right = self.query(&columns, depth - 1);
                (
                    format!("({left} {join} LATERAL ({right}) {alias} ON true)"),
                    [columns, own].concat(),
                )
            }
            form => {
                let join =
                    self.pick(&["JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
                if form == 6 {
                    return (format!("(whole {join} holed USING (k, v)) {alias}"), own);
                }
                let ((left, ours), (right, theirs)) =
                    (self.tables(outer, depth - 1), self.tables(outer, depth - 1));
                let on = format!(
                    "{} = {}",
                    self.random.choice(&ours).unwrap(),
                    self.random.choice(&theirs).unwrap()
                );
                (
                    format!("({left} {join} {right} ON {on})"),
                    [ours, theirs].concat(),
                )
            }
        }
    }

    /// A query that gives the integers `k` and `v`.
    fn query(&mut self, outer: &[String], depth: u32) -> String {
        match self.random.u8(..if depth == 0 { 1 } else { 10 }) {
            8 => {
                let operation = self.pick(&["UNION", "UNION ALL", "INTERSECT", "EXCEPT"]);
                format!(
                    "({}) {operation} ({})",
                    self.query(outer, depth - 1),
                    self.query(outer, depth - 1)
                )
            }
            9 => {
                let (name, inner) = (
                    format!("c{}", self.common_tables.len()),
                    self.query(outer, depth - 1),
                );
                self.common_tables.push(name.clone());
                let main = self.select(outer, depth);
                self.common_tables.pop();
                format!("WITH {name} AS ({inner}) {main}")
            }
            _ => self.select(outer, depth),
        }
    }

    /// A query whose one column, `n`, is JSON that it builds.
    fn nested(&mut self, outer: &[String], depth: u32) -> String {
        let (from, own) = self.tables(outer, 1);
        let visible = [&own[..], outer].concat();
        let key = self.random.choice(&own).unwrap().clone();
        let inner = match depth.checked_sub(1) {
            Some(depth) => format!("({} LIMIT 1)", self.nested(&visible, depth)),
            None => key.clone(),
        };
        // The whole row of a join, of `VALUES` or under other names is not followed.
        let table = key.split('.').next().unwrap();
        let has_row = !from.contains("USING") && !from.contains("VALUES");
        let row = if has_row { table } else { &key };
        let object = self.fill("json_build_object('a', @, 'b', #", &visible, 1)
            + &format!(", 'row', {row}, 'key', {key}, 'inner', {inner})");
        let condition = self.condition(&own, 0);
        let (json, rest) = match self.random.u8(..7) {
            0 => (object, format!(" WHERE {condition}")),
            1 => (
                format!("CASE WHEN {condition} THEN {object} END"),
                String::new(),
            ),
            2 => (format!("json_agg({object})"), String::new()),
            3 if outer.is_empty() => (format!("json_agg({object}) OVER ()"), String::new()),
            4 => (
                format!("json_build_object('key', {key}, 'all', json_agg({object}))"),
                format!(" GROUP BY ROLLUP ({key})"),
            ),
            _ => (
                format!("json_agg({object}) FILTER (WHERE {condition})"),
                format!(" GROUP BY {key}"),
            ),
        };
        let select = format!("SELECT {json} AS n FROM {from}{rest}");
        if self.random.u8(..4) == 0 {
            return format!("SELECT s.n FROM whole w LEFT JOIN ({select}) s ON w.k = 1");
        }
        select
    }

    fn select(&mut self, outer: &[String], depth: u32) -> String {
        let (from, own) = self.tables(outer, depth);
        let visible = [&own[..], &own[..], outer].concat();
        let filter = if self.random.bool() {
            self.fill(" WHERE ?", &visible, depth)
        } else {
            String::new()
        };
        let key = self.random.choice(&own).unwrap().clone();
        let argument = self.fill("coalesce(#, #)", &own, 0) + " + 0 * " + &key;
        let call = format!("{}({argument})", self.pick(&["sum", "min", "count", "max"]));
        let (list, rest) = match self.random.u8(..10) {
            0 => (format!("{call}::int AS k, 1 AS v"), String::new()),
            1 => (
                format!("{key} AS k, {call}::int AS v"),
                format!(" GROUP BY {key}"),
            ),
            2 => (
                format!("{key} AS k, {call}::int AS v"),
                format!(" GROUP BY {key} HAVING {call} >= 0"),
            ),
            3 => {
                let group = self.pick(&[&key, &format!("coalesce({key}, 0)")]);
                (
                    format!("{group} AS k, coalesce({key} * 0, {call}::int) AS v"),
                    format!(" GROUP BY ROLLUP (1, {key})"),
                )
            }
            4 => {
                let frame = self.pick(&[
                    "",
                    "ROWS 1 PRECEDING",
                    "ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
                ]);
                let window = format!("({call} OVER (ORDER BY {key} {frame}))::int");
                (
                    format!("{window} AS k, lag({key}, 1, 0) OVER () AS v"),
                    String::new(),
                )
            }
            _ => (self.fill("@ AS k, @ AS v", &visible, depth), String::new()),
        };
        format!("SELECT {list} FROM {from}{filter}{rest}")
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn generator() -> Generator {
    Generator {
        random: Rng::with_seed(setting("PROPTEST_RNG_SEED", 1)),
        aliases: 0,
        common_tables: Vec::new(),
    }
}

/// A new database, and a connection on which to run the generated statements.
async fn database() -> (Database, sqlx::PgConnection) {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    let mut connection = database.postgres().await;
    sqlx::raw_sql("SET jit = off")
        .execute(&mut connection)
        .await
        .unwrap();
    (database, connection)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_claim_is_wrong_on_any_major() {
    let mut generator = generator();
    let (database, mut connection) = database().await;
    let (mut statements, mut results) = (Vec::new(), Vec::new());
    for case in 0..setting("PROPTEST_CASES", 400) {
        let sql = generator.query(&[], 1 + case as u32 % 2);
        // A few are not valid, such as one that has an outer query's column in the place of its own.
        if let Ok(rows) = sqlx::raw_sql(AssertSqlSafe(&*sql))
            .fetch_all(&mut connection)
            .await
        {
            results.push(marks(rows));
            statements.push(sql);
        }
    }
    assert!(
        statements.len() > 300,
        "only {} are valid",
        statements.len()
    );

    let mut judged = vec![(
        "a function's body".to_owned(),
        built(&database, &statements),
    )];
    for major in majors() {
        let folder = migrated("postgresql", SCHEMA, &statements);
        let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_POSTGRES_BIN", &major));
        assert_eq!(locked.code, 0, "{major}: {}", locked.stderr);
        judged.push((major, built_in(&folder)));
    }
    for (source, tools) in judged {
        let mut borne_out = 0;
        for ((tool, sql), rows) in tools.iter().zip(&statements).zip(&results) {
            let claims = claimed(tool);
            for row in rows {
                let breaks = claims
                    .chars()
                    .zip(row.chars())
                    .any(|pair| pair == ('!', '?'));
                assert!(
                    !breaks,
                    "{source}: {sql}: claimed {claims}, but a row is {row}"
                );
            }
            borne_out += if rows.is_empty() {
                0
            } else {
                claims.matches('!').count()
            };
        }
        assert!(
            borne_out > statements.len() / 2,
            "{source}: only {borne_out} claims met a row"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_claim_about_nested_rows_is_wrong_on_any_major() {
    let mut generator = generator();
    let (database, mut connection) = database().await;
    let (mut statements, mut results) = (Vec::new(), Vec::new());
    for case in 0..setting("PROPTEST_CASES", 100) {
        let sql = generator.nested(&[], case as u32 % 2);
        // Version 9.5 takes no window in a subquery of an aggregate.
        if sql.contains("OVER (ORDER") {
            continue;
        }
        let as_text = format!("SELECT coalesce(n::text, 'null') FROM ({sql}) q");
        let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(as_text));
        if let Ok(rows) = query.fetch_all(&mut connection).await {
            let rows = rows.iter().map(|row| serde_json::from_str(row).unwrap());
            results.push(rows.collect::<Vec<Value>>());
            statements.push(sql);
        }
    }
    assert!(statements.len() > 50, "only {} are valid", statements.len());

    let mut judged = vec![nested::built(&database, &statements)];
    for major in majors() {
        let folder = nested::with_nested(migrated("postgresql", SCHEMA, &statements), &statements);
        let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_POSTGRES_BIN", &major));
        assert_eq!(locked.code, 0, "{major}: {}", locked.stderr);
        judged.push(built_in(&folder));
    }
    for tools in judged {
        let mut borne_out = 0;
        for ((tool, sql), rows) in tools.iter().zip(&statements).zip(&results) {
            borne_out += nested::bear_out(tool, sql, rows);
        }
        assert!(
            borne_out > statements.len(),
            "only {borne_out} claims met a row"
        );
    }
}
