//! Which columns are options.

use sqlx::{AssertSqlSafe, Row, ValueRef};
use toolwright_tests::database::{Database, Driver, SERVERS};

use crate::{built, claimed};

pub const SCHEMA: &str = "
    CREATE TABLE a (id int PRIMARY KEY, name text NOT NULL, note text, boss int);
    CREATE TABLE b (id int PRIMARY KEY, a_id int NOT NULL);
    CREATE TABLE nothing_yet (id int PRIMARY KEY);
    CREATE VIEW ab AS SELECT a.id, b.id AS b_id FROM a LEFT JOIN b ON b.a_id = a.id;
    INSERT INTO a VALUES (1, 'one', NULL, NULL), (2, 'two', 'x', 1);
    INSERT INTO b VALUES (10, 1), (11, 3);";

/// A statement, and `!` for each column that is never NULL or `?` for an option.
const BOTH: &[(&str, &str)] = &[
    ("SELECT * FROM a", "!!??"),
    ("SELECT 1 n, 'x' y, NULLIF(1, 1) z", "!!?"),
    (
        "SELECT a.name, b.id, note FROM a JOIN b ON b.a_id = a.id",
        "!!?",
    ),
    (
        "SELECT count(*) AS n, count(note) AS m, max(id) AS x, coalesce(sum(id), 0) AS s FROM a WHERE id < 0",
        "!!?!",
    ),
    ("SELECT count(*) + max(id) AS n FROM nothing_yet", "?"),
    (
        "SELECT DISTINCT 1 AS one, row_number() OVER (ORDER BY id) n, a.*, 'x' AS x FROM a",
        "!!!!??!",
    ),
    (
        "SELECT name, b.id, count(b.id) AS n FROM a LEFT JOIN b ON b.a_id = a.id GROUP BY name, b.id",
        "!?!",
    ),
    (
        "SELECT e.name, m.name AS boss FROM a e LEFT OUTER JOIN a AS m ON m.id = e.boss",
        "!?",
    ),
    (
        "SELECT x.id FROM a LEFT JOIN b JOIN a x ON x.id = b.a_id ON b.a_id = a.id",
        "?",
    ),
    (
        "SELECT b.id, x.name FROM a LEFT JOIN b ON b.a_id = a.id JOIN a x ON x.id = a.id",
        "?!",
    ),
    (
        "SELECT x.id FROM a LEFT JOIN (b JOIN a x ON x.id = b.a_id) ON b.a_id = a.id",
        "?",
    ),
    (
        "SELECT n FROM a LEFT JOIN (SELECT a_id, count(*) AS n FROM b GROUP BY a_id) c ON c.a_id = a.id",
        "?",
    ),
    (
        "SELECT b.id FROM (SELECT b.id FROM a LEFT JOIN b ON b.a_id = a.id) b",
        "?",
    ),
    (
        "WITH c AS (SELECT * FROM a WHERE id < 0) SELECT c.name FROM a LEFT JOIN c ON c.id = a.id",
        "?",
    ),
    (
        "WITH b AS (SELECT n.id FROM a LEFT JOIN nothing_yet n ON TRUE) SELECT b.id FROM b",
        "?",
    ),
    ("SELECT b_id FROM ab", "?"),
    ("SELECT b_id, b.id FROM ab, b", "?!"),
    (
        "SELECT id, (SELECT id FROM b WHERE b.a_id = a.id) AS b_id FROM a",
        "!?",
    ),
    ("SELECT id, 1 AS n FROM a UNION ALL SELECT NULL, NULL", "??"),
    (
        "SELECT id FROM (SELECT id FROM a UNION SELECT boss FROM a) a",
        "?",
    ),
    (
        "WITH c AS (SELECT count(*) AS n FROM a) SELECT n FROM c",
        "!",
    ),
    (
        "WITH c (k) AS (SELECT id FROM a), d AS (SELECT k FROM c) SELECT x.k FROM d x",
        "!",
    ),
    (
        "SELECT * FROM (SELECT name, note, count(*) AS n FROM a GROUP BY name, note) x",
        "!?!",
    ),
    (
        "SELECT x.id, y.id AS y FROM (SELECT id FROM a LIMIT 9) x LEFT JOIN (SELECT id FROM b) y ON y.id = x.id",
        "!?",
    ),
    (
        "SELECT id FROM (SELECT id FROM a UNION SELECT a_id FROM b) x",
        "!",
    ),
    (
        "SELECT id FROM a WHERE id IN (SELECT id FROM b UNION SELECT 1)",
        "!",
    ),
    ("DELETE FROM a WHERE id = 1 RETURNING id, note", "!?"),
];

const POSTGRES: &[(&str, &str)] = &[
    ("SELECT id, count(*) AS n FROM a GROUP BY ROLLUP (id)", "?!"),
    (
        "SELECT coalesce(name, 'all') AS name, sum(id) FROM a GROUP BY ROLLUP (name)",
        "!?",
    ),
    (
        "SELECT coalesce(note, '') AS note FROM a GROUP BY ROLLUP (1)",
        "?",
    ),
    (
        "SELECT a.name, b.id FROM a RIGHT JOIN b ON b.a_id = a.id",
        "?!",
    ),
    ("SELECT * FROM ab", "!?"),
    (
        "SELECT b.a_id, note FROM a LEFT JOIN b ON b.a_id = a.id WHERE b.id > 0 AND (note = 'x' OR note > 'y')",
        "!!",
    ),
    (
        "SELECT note FROM a WHERE note <> ALL('{}') OR note IN ('x')",
        "?",
    ),
    (
        "SELECT id + 1 AS n, id::text AS t, upper(name), coalesce(note, '')::text AS c, name || note AS j FROM a",
        "!!!!?",
    ),
    (
        "SELECT sum(id), max(note), min(id) FILTER (WHERE id > 1), array_agg(note) FROM a GROUP BY name",
        "!??!",
    ),
    (
        "SELECT CASE WHEN note IS NULL THEN name ELSE note END AS x, CASE WHEN id = 1 THEN id END AS y FROM a",
        "!?",
    ),
    (
        "SELECT CASE WHEN note IS NULL THEN '' ELSE lag(note, 1, '') OVER (ORDER BY id) END AS x FROM a",
        "?",
    ),
    (
        "SELECT sum(id) OVER (ORDER BY id) AS s, min(id) OVER (ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM a",
        "!?",
    ),
    (
        "SELECT (SELECT count(*) FROM b) AS n, (SELECT count(*) FROM b HAVING false) AS m",
        "!?",
    ),
    (
        "WITH RECURSIVE r (n, m) AS (SELECT 1, 1 UNION ALL SELECT n + 1, NULL FROM r WHERE n < 3) SELECT * FROM r",
        "!?",
    ),
    (
        "WITH RECURSIVE r (a, b, c) AS (SELECT 1, 1, NULL::int UNION SELECT b, c, c FROM r) SELECT a FROM r",
        "?",
    ),
    (
        "SELECT * FROM generate_series(1, 2) g, unnest(ARRAY[1, NULL]) WITH ORDINALITY u",
        "!?!",
    ),
    (
        "SELECT generate_series(1, 2) AS a, generate_series(1, 3) AS b",
        "??",
    ),
    (
        "SELECT '{}'::jsonb ->> 'a' AS a, substring('a' FROM 'b') AS b, to_char('infinity'::date, 'Y') AS c",
        "???",
    ),
    (
        "SELECT extract(year FROM now()) AS y, extract(month FROM 'infinity'::date) AS m",
        "!?",
    ),
    (
        "SELECT lower('empty'::int4range), 'infinity'::timestamp::time AS t, 'null'::jsonb::int AS n",
        "???",
    ),
    (
        "SELECT concat(VARIADIC NULL::text[]) AS c, 1 IN (2, NULL) AS i, array_length('{}'::int[], 1)",
        "???",
    ),
    (
        "UPDATE a SET note = NULL WHERE note IS NOT NULL AND id < 0 RETURNING note, name",
        "?!",
    ),
    ("UPDATE a SET boss = 1 WHERE id < 0 RETURNING old.id", "?"),
    (
        "SELECT id FROM (SELECT id FROM a GROUP BY GROUPING SETS ((id), ())) x",
        "?",
    ),
    (
        "SELECT a.id, b.id AS b_id FROM a FULL JOIN b ON b.a_id = a.id",
        "??",
    ),
    (
        "SELECT x.id FROM b LEFT JOIN LATERAL (SELECT id FROM a WHERE id = b.a_id) x ON TRUE",
        "?",
    ),
    (
        "SELECT count(*) FILTER (WHERE id > 1)::int AS n, EXISTS (SELECT FROM b) AS e FROM b",
        "!!",
    ),
    ("WITH c AS (SELECT id FROM b) SELECT id FROM c", "!"),
];

const MYSQL: &[(&str, &str)] = &[
    (
        "SELECT a.name, b.id FROM a RIGHT JOIN b ON b.a_id = a.id",
        "??",
    ),
    (
        "SELECT id, count(*) AS n FROM b GROUP BY id WITH ROLLUP",
        "??",
    ),
    ("SELECT id, count(*) AS n FROM nothing_yet", "?!"),
    (
        "SELECT id FROM (SELECT id, count(*) AS n FROM nothing_yet) nothing_yet",
        "?",
    ),
    (
        "SELECT x.id FROM b, (SELECT id, count(*) AS n FROM nothing_yet) x",
        "?",
    ),
    ("SELECT id FROM (SELECT NULLIF(id, 10) AS id FROM b) b", "?"),
    (
        "SELECT id FROM (SELECT a_id + NULL AS id FROM b LIMIT 5) b",
        "?",
    ),
];

pub fn marks<R: Row>(rows: Vec<R>) -> Vec<String>
where
    usize: sqlx::ColumnIndex<R>,
{
    let mark = |row: &R, at| {
        if row.try_get_raw(at).unwrap().is_null() {
            '?'
        } else {
            '!'
        }
    };
    rows.iter()
        .map(|row| (0..row.len()).map(|at| mark(row, at)).collect())
        .collect()
}

/// What is claimed of each statement's columns, once its rows have borne that out.
async fn claims(driver: Driver, statements: &[impl AsRef<str>]) -> Vec<String> {
    let database = Database::create(driver, SCHEMA).await;
    let mut claims = Vec::new();
    for (tool, sql) in built(&database, statements)
        .iter()
        .zip(statements.iter().map(AsRef::as_ref))
    {
        let claimed = claimed(tool);
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        let rows = match driver {
            Driver::Postgres => marks(
                query
                    .fetch_all(&mut database.postgres().await)
                    .await
                    .unwrap(),
            ),
            _ => marks(query.fetch_all(&mut database.mysql().await).await.unwrap()),
        };
        for row in rows {
            let breaks = claimed
                .chars()
                .zip(row.chars())
                .any(|pair| pair == ('!', '?'));
            assert!(
                !breaks,
                "{driver}: {sql}: claimed {claimed}, but a row is {row}"
            );
        }
        claims.push(claimed);
    }
    claims
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_column_is_an_option_wherever_null_can_come() {
    for (driver, own) in [(Driver::Postgres, POSTGRES), (Driver::Mysql, MYSQL)] {
        let (statements, expected): (Vec<_>, Vec<_>) = [own, BOTH].concat().into_iter().unzip();
        for ((claimed, expected), sql) in claims(driver, &statements)
            .await
            .iter()
            .zip(expected)
            .zip(&statements)
        {
            assert_eq!(claimed, expected, "{driver}: {sql}");
        }
    }
}

/// Joined tables that each have a column `id`, with the names that they get.
pub fn joined(random: &mut fastrand::Rng, depth: u32, names: &mut Vec<String>) -> String {
    if depth == 0 || random.u8(..4) == 0 {
        let table = random
            .choice(["a", "b", "b", "nothing_yet", "ab", "c"])
            .unwrap();
        // A subquery may take a table's name.
        let name = random.choice(["a", "b", "x", "y"]).unwrap();
        let name = if names.iter().any(|taken| taken == name) {
            format!("t{}", names.len())
        } else {
            name.into()
        };
        let source = if depth > 0 && random.bool() {
            format!("({})", query(random, depth, true))
        } else {
            table.into()
        };
        names.push(name.clone());
        return if source == name {
            source
        } else {
            format!("{source} {name}")
        };
    }
    let left = (
        joined(random, depth - 1, names),
        names.last().unwrap().clone(),
    );
    let right = (
        joined(random, depth - 1, names),
        names.last().unwrap().clone(),
    );
    let join = random
        .choice(["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"])
        .unwrap();
    let tables = if right.0.contains(" ON ") && !right.0.ends_with(&format!(" {}", right.1)) {
        format!("({})", right.0)
    } else {
        right.0
    };
    let on = if join == "JOIN" {
        "<>"
    } else {
        random.choice(["=", ">"]).unwrap()
    };
    format!(
        "{} {join} {tables} ON {}.id {on} {}.id",
        left.0, left.1, right.1
    )
}

fn query(random: &mut fastrand::Rng, depth: u32, inner: bool) -> String {
    let mut names = Vec::new();
    let from = joined(random, depth - u32::from(inner), &mut names);
    let list = if inner {
        format!("{}.id", random.choice(&names).unwrap())
    } else {
        names
            .iter()
            .map(|name| format!("{name}.id AS {name}_id"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    format!("SELECT {list} FROM {from}")
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn no_generated_join_gives_null_where_none_is_claimed() {
    let mut random = fastrand::Rng::with_seed(3);
    let with = "WITH c AS (SELECT n.id FROM b LEFT JOIN nothing_yet n ON TRUE)";
    let statements = (0..90).map(|n| query(&mut random, 1 + n % 3, false));
    let statements: Vec<_> = statements
        .map(|sql| {
            if sql.contains("c ") {
                format!("{with} {sql}")
            } else {
                sql
            }
        })
        .collect();
    for driver in SERVERS {
        let certain = claims(driver, &statements)
            .await
            .concat()
            .matches('!')
            .count();
        assert!(certain > 30, "{driver}: only {certain} columns are claimed");
    }
}
