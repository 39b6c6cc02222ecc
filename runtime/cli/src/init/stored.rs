//! Looks at the values in a column, where its declared type does not tell enough to write a tool that works.

use rusqlite::Connection;
use toolwright_plan::Kind;

/// How many of a table's rows are looked at.
pub const SAMPLE: u32 = 10_000;

/// The largest integer that a JavaScript client reads and writes exactly.
pub const LARGEST_SAFE: i64 = (1 << 53) - 1;

/// How a tool gets at values that are not what their column says.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    AsDeclared,
    /// SQLite's binary form of JSON.
    BinaryJson,
    /// Sixteen bytes in a column of text, as sqlx stores a UUID.
    BinaryUuid,
    /// Other bytes there.
    Bytes,
    /// Empty text for no value, as `.import` leaves it.
    EmptyForNull,
    /// Values that only text can stand for, such as `'t'` in a boolean column.
    Text,
    /// Values that only text can stand for, with bytes among them.
    Mixed,
}

/// The sorts of value that a column of SQLite's holds.
pub struct Sample(Vec<String>);

impl Sample {
    /// From the first rows and, where the column `is_key` and they are quick to find, from the least and the greatest.
    pub fn take(connection: &mut Connection, table: &str, column: &str, is_key: bool) -> Self {
        let column = format!("\"{}\"", column.replace('"', "\"\""));
        let ends = format!(
            "UNION ALL SELECT min({column}) FROM {table} UNION ALL SELECT max({column}) FROM {table}"
        );
        let query = format!(
            "SELECT group_concat(DISTINCT CASE
                 WHEN typeof(v) = 'integer' AND v IN (0, 1) THEN 'flag'
                 WHEN typeof(v) = 'integer' AND v NOT BETWEEN -{LARGEST_SAFE} AND {LARGEST_SAFE} THEN 'large'
                 WHEN typeof(v) = 'text' AND length(v) = 0 THEN 'empty'
                 WHEN typeof(v) = 'blob' AND length(v) = 16 THEN 'uuid'
                 WHEN v IS NOT NULL THEN typeof(v) END)
             FROM (SELECT * FROM (SELECT {column} AS v FROM {table} LIMIT {SAMPLE}) {})",
            if is_key { &ends } else { "" }
        );
        // A view may take any time to give its rows. One that takes too many steps is taken to be as declared.
        let mut steps = 0..200;
        let _ = connection.progress_handler(100_000, Some(move || steps.next().is_none()));
        let sorts: String = connection
            .query_row(&query, [], |row| row.get(0))
            .unwrap_or_default();
        Self(sorts.split_terminator(',').map(str::to_owned).collect())
    }

    fn has(&self, sorts: &[&str]) -> bool {
        self.0.iter().any(|sort| sorts.contains(&sort.as_str()))
    }

    fn only(&self, sorts: &[&str]) -> bool {
        self.0.iter().all(|sort| sorts.contains(&sort.as_str()))
    }

    pub fn has_large_integers(&self) -> bool {
        self.has(&["large"])
    }

    /// The type of a date column's values, if it has any. Prisma, for one, stores dates as integers.
    pub fn date_type(&self) -> Option<&'static str> {
        let types = [
            (&["text"][..], "string"),
            (&["real"], "number"),
            (&["flag", "integer", "large"], "integer"),
        ];
        types
            .into_iter()
            .find(|(sorts, _)| self.has(sorts))
            .map(|(_, ty)| ty)
    }

    /// How a column that is read as `kind` must be selected.
    pub fn stored(&self, kind: &Kind) -> Stored {
        let has_bytes = self.has(&["blob", "uuid"]);
        let fitting: &[&str] = match kind {
            Kind::Any if has_bytes => return Stored::BinaryJson,
            Kind::Boolean => &["flag"],
            Kind::Integer(_) => &["flag", "integer", "large"],
            Kind::Float => &["flag", "integer", "real"],
            Kind::String => &["empty", "text"],
            Kind::Bytes => &["blob", "uuid"],
            _ => return Stored::AsDeclared,
        };
        if self.only(fitting) {
            Stored::AsDeclared
        } else if self.only(&[fitting, &["empty"]].concat()) {
            Stored::EmptyForNull
        } else if *kind == Kind::String && self.only(&["uuid"]) {
            Stored::BinaryUuid
        } else if self.only(&["blob", "uuid"]) {
            Stored::Bytes
        } else if has_bytes {
            Stored::Mixed
        } else {
            Stored::Text
        }
    }
}
