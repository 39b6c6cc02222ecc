//! What is there before the first migration: the runner's own table, the datasource's schema, and Supabase.

use toolwright_plan::{Driver, Script};

use super::Migrations;
use crate::Source;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::Placed;

/// Names that only Supabase supplies, each with the thing that a project of another kind would make for it.
const SUPABASE_NAMES: [(&str, (&str, &str)); 10] = [
    ("auth.users", ("schema", "auth")),
    ("auth.uid(", ("schema", "auth")),
    ("auth.jwt(", ("schema", "auth")),
    ("auth.role(", ("schema", "auth")),
    ("auth.email(", ("schema", "auth")),
    ("storage.objects", ("schema", "storage")),
    ("storage.buckets", ("schema", "storage")),
    ("schema extensions", ("schema", "extensions")),
    ("extensions.uuid_generate_v4(", ("schema", "extensions")),
    ("supabase_realtime", ("publication", "supabase_realtime")),
];

const SUPABASE: &str = "stand-ins for Supabase";

impl DatasourceEntry {
    /// Whether its `scripts` were found to be a Supabase project's.
    pub fn has_supabase_stand_ins(&self) -> bool {
        self.scripts
            .iter()
            .any(|placed| placed.is_ours && placed.script.name == SUPABASE)
    }
}

/// The scripts that make it, where the migrations do not.
pub fn scripts(migrations: &Migrations, entry: &DatasourceEntry, driver: Driver) -> Vec<Placed> {
    if driver != Driver::Postgres
        && migrations
            .runners
            .iter()
            .all(|runner| runner.history.is_none())
    {
        return Vec::new();
    }
    let text = ScriptWords::of(&migrations.scripts);
    let mut made = Vec::new();
    if driver == Driver::Postgres {
        // A project's own `auth.users` can be in a schema that its runner has made.
        let is_own = |name: &str| {
            ["create table", "create function", "replace function"]
                .iter()
                .any(|verb| text.has(&format!("{verb} {name}")))
        };
        let is_used = |(name, (kind, thing)): &(&str, (&str, &str))| {
            text.has(name) && !text.makes(kind, thing) && !is_own(name)
        };
        if migrations
            .runners
            .iter()
            .any(|runner| runner.name == "supabase")
            || SUPABASE_NAMES.iter().any(is_used)
        {
            made.push(ours(SUPABASE, include_str!("supabase.sql")));
        }
        let is_missing = |schema: &String| schema != "public" && !text.makes("schema", schema);
        if let Some(schema) = entry.first_schema().filter(is_missing) {
            let sql = format!(
                "CREATE SCHEMA IF NOT EXISTS \"{}\"",
                schema.replace('"', "\"\"")
            );
            made.push(ours(&format!("the schema `{schema}`"), &sql));
        }
    }
    let mut tables = Vec::new();
    for (path, columns) in migrations
        .runners
        .iter()
        .filter_map(|runner| runner.history)
    {
        let (schema, table) = path
            .split_once('.')
            .map_or((None, path), |(schema, table)| (Some(schema), table));
        // A runner can be told another name for its table, so one that was only recognised may not have this.
        let is_there = entry.migrations.is_some() || text.uses_table(table);
        // A table of the same name in another schema is not the runner's.
        let home = schema
            .map(str::to_owned)
            .or(entry.first_schema())
            .unwrap_or("public".to_owned());
        let is_it = |path: &str| {
            let (own_schema, own_name) = path.rsplit_once('.').unwrap_or((home.as_str(), path));
            let is_at_home = own_schema.eq_ignore_ascii_case(&home) || own_schema == "public";
            own_name == table && (is_at_home || driver != Driver::Postgres)
        };
        let is_made = text.made("table").chain(text.made("view")).any(is_it)
            || schema.is_some_and(|schema| text.makes("schema", schema));
        if is_there && !is_made && !tables.contains(&table) {
            tables.push(table);
            made.push(ours(
                &format!("the table `{table}`"),
                &history(schema, table, columns, driver),
            ));
        }
    }
    made
}

fn history(schema: Option<&str>, table: &str, columns: &str, driver: Driver) -> String {
    match (driver, schema) {
        (Driver::Postgres, Some(schema)) => format!(
            "CREATE SCHEMA IF NOT EXISTS {schema}; CREATE TABLE IF NOT EXISTS {schema}.{table} ({columns})"
        ),
        (Driver::Postgres, None) => format!("CREATE TABLE {table} ({columns})"),
        _ => {
            let others = [
                ("timestamptz", "timestamp"),
                ("bytea", "blob"),
                ("jsonb", "json"),
                ("text[]", "json"),
                ("serial", "integer"),
                ("varchar ", "varchar(255) "),
                ("text PRIMARY", "varchar(255) PRIMARY"),
            ];
            let columns = others
                .iter()
                .fold(columns.to_owned(), |columns, (old, new)| {
                    columns.replace(old, new)
                });
            format!("CREATE TABLE {table} ({columns})")
        }
    }
}

fn ours(what: &str, sql: &str) -> Placed {
    let script = Script {
        name: what.to_owned(),
        sql: sql.to_owned(),
    };
    Placed {
        is_ours: true,
        ..Placed::new(script, Source::new(format!("<{what}>"), sql))
    }
}

/// All the scripts' code in lower case, without quotes, and with one space between words.
///
/// Strings stay in it, since the body of a `DO` block is one.
struct ScriptWords(String);

impl ScriptWords {
    fn of(scripts: &[Placed]) -> Self {
        let mut words = String::new();
        for line in scripts.iter().flat_map(|placed| placed.script.sql.lines()) {
            for word in line
                .split_whitespace()
                .take_while(|word| !word.starts_with("--"))
            {
                words.push(' ');
                words.push_str(word);
            }
        }
        words.make_ascii_lowercase();
        Self(
            words
                .replace(['"', '`'], "")
                .replace(" if not exists ", " ")
                .replace(" if exists ", " "),
        )
    }

    /// Whether it has `name`, and not only as a part of a longer one.
    fn has(&self, name: &str) -> bool {
        self.0.match_indices(name).any(|(start, _)| {
            let goes_on =
                name.ends_with(is_in_name) && self.0[start + name.len()..].starts_with(is_in_name);
            !goes_on && !self.0[..start].ends_with(is_in_name)
        })
    }

    /// Whether it creates the `kind` of thing that has this name, or gives a thing that name.
    fn makes(&self, kind: &str, name: &str) -> bool {
        self.made(kind).any(|path| ends_in(path, name))
    }

    /// The name of each such thing that it creates, and each new name that it gives.
    fn made(&self, kind: &str) -> impl Iterator<Item = &str> {
        let verbs = [
            format!("create {kind}"),
            format!("replace {kind}"),
            "rename to".to_owned(),
        ];
        verbs.into_iter().flat_map(|words| self.names_after(&words))
    }

    fn uses_table(&self, name: &str) -> bool {
        let words = [
            "from",
            "into",
            "join",
            "like",
            "on",
            "references",
            "table",
            "truncate",
            "update",
        ];
        self.has(name)
            && words
                .iter()
                .flat_map(|word| self.names_after(word))
                .any(|path| ends_in(path, name))
    }

    /// Each name that follows these words, with its schema if that is written.
    fn names_after(&self, words: &str) -> Vec<&str> {
        let lead = format!("{words} ");
        let rests = self.0.split(&lead).skip(1);
        rests
            .filter_map(|rest| rest.split(|c| !is_in_name(c) && c != '.').next())
            .collect()
    }
}

/// Whether `path` is `name`, in any schema.
fn ends_in(path: &str, name: &str) -> bool {
    path.rsplit('.')
        .next()
        .is_some_and(|last| last.eq_ignore_ascii_case(name))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
