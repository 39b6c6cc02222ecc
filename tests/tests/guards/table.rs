//! Crosses each guard with each way to define a tool and each path: one call that must get through, and one that must not.

use serde_json::{Value, json};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::Folder;

use crate::paths::{Path, Served};

listed! {
    enum Guard {
        RowSecurity,
        Scopes,
        Confirm,
        HiddenParameters,
        Types,
        ReadOnly,
        Hooks,
        Limits,
        TimeLimit,
        Panics,
        OutputSchema,
    }
}

listed! {
    /// How the guarded tool was defined.
    enum Definition {
        Yaml,
        Source,
        Closure,
    }
}

impl Definition {
    /// The name of the tool `name` as it is defined in this way.
    fn tool(self, name: &str) -> String {
        match self {
            Self::Yaml => name.to_owned(),
            Self::Source => format!("{name}_source"),
            Self::Closure => format!("{name}_closure"),
        }
    }

    fn paths(self) -> impl Iterator<Item = Path> {
        Path::ALL
            .iter()
            .copied()
            .filter(move |path| self == Self::Yaml || !path.is_typed())
    }
}

/// The calls that try a guard.
struct Trial {
    /// A tool that leaves the text `a@b` with tenant `a` alone.
    allowed: &'static str,
    refused: (&'static str, Value),
    /// The refusal has one of these, so that it is known to be this guard's.
    words: &'static [&'static str],
}

impl Guard {
    fn trial(self) -> Trial {
        let unwanted = json!({"text": "unwanted"});
        let (allowed, refused, words): (_, _, &[_]) = match self {
            Self::RowSecurity => (
                "edit_own",
                ("edit_as_owner", unwanted),
                &["bypass_policies"],
            ),
            // To a workflow that the caller writes, the tool does not exist.
            Self::Scopes => (
                "for_writers",
                ("for_admins", unwanted),
                &[
                    "the scope `admin`",
                    "no tool `for_admins",
                    "node type `for_admins",
                ],
            ),
            Self::Confirm => ("confirmed", ("confirmed", unwanted), &["did not approve"]),
            Self::HiddenParameters => (
                "as_tenant",
                ("as_region", json!({"text": "unwanted", "region": "eu"})),
                &["`region`", "`baggage.region`"],
            ),
            Self::Types => (
                "to_email",
                ("to_email", unwanted),
                &["it has no @", "the pattern `@`"],
            ),
            Self::ReadOnly => (
                "plain",
                ("into_reports", unwanted),
                &["read-only", "readonly"],
            ),
            Self::Hooks => ("plain", ("plain", unwanted), &["the hook refuses"]),
            Self::Limits => ("plain", ("too_long", unwanted), &["10000 bytes"]),
            Self::TimeLimit => (
                "plain",
                ("too_slow", unwanted),
                &["longer than 1ms and was stopped; a write that it made may have been applied"],
            ),
            Self::Panics => (
                "plain",
                ("panics", unwanted),
                &["it has a bug; a write that it made may have been applied"],
            ),
            Self::OutputSchema => (
                "plain",
                ("off_schema", unwanted),
                &["must be of the type integer; the write may have been applied"],
            ),
        };
        Trial {
            allowed,
            refused,
            words,
        }
    }

    /// The definitions that the application has a tool of for this guard.
    fn definitions(self) -> &'static [Definition] {
        match self {
            Self::Scopes | Self::Confirm | Self::Types | Self::Hooks | Self::Limits => {
                Definition::ALL
            }
            Self::RowSecurity | Self::HiddenParameters | Self::ReadOnly => &[Definition::Yaml],
            Self::TimeLimit | Self::Panics | Self::OutputSchema => {
                &[Definition::Source, Definition::Closure]
            }
        }
    }

    /// Each of the `wanted` definitions with each path that can reach a tool of it.
    fn cases(self, wanted: &[Definition]) -> Vec<(Definition, Path)> {
        let mut cases = Vec::new();
        for &definition in self.definitions() {
            if wanted.contains(&definition) {
                cases.extend(definition.paths().map(|path| (definition, path)));
            }
        }
        cases
    }

    /// The application answers for the typed calls that it starts itself.
    fn holds_on(self, path: Path) -> bool {
        !(path == Path::Typed && matches!(self, Self::Scopes | Self::Confirm))
    }
}

/// The application's tables.
struct Notes {
    sqlite: rusqlite::Connection,
    postgres: Option<Database>,
}

impl Notes {
    /// The notes that have been written since the last look, as `tenant: text`.
    async fn take(&self) -> Vec<String> {
        let mut taking = self
            .sqlite
            .prepare("DELETE FROM notes RETURNING tenant || ': ' || coalesce(text, email)")
            .unwrap();
        let mut notes: Vec<_> = taking
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect();
        if let Some(postgres) = &self.postgres {
            let written = sqlx::query_scalar::<_, String>(
                "SELECT tenant || ': ' || text FROM notes WHERE text <> ''",
            );
            notes.extend(
                written
                    .fetch_all(&mut postgres.postgres().await)
                    .await
                    .unwrap(),
            );
            postgres.run("UPDATE notes SET text = ''").await;
        }
        notes
    }
}

async fn cross(guards: &[Guard], definitions: &[Definition], postgres: Option<Database>) {
    let folder = Folder::with(&[]);
    let sqlite = rusqlite::Connection::open(folder.path("notes.db")).unwrap();
    sqlite
        .execute_batch(include_str!("../../fixtures/guards/schema.sql"))
        .unwrap();
    let url = format!("sqlite://{}", folder.path("notes.db").display());
    let mut served = Served::start(
        &url,
        postgres.as_ref().map(|database| database.url.as_str()),
    )
    .await;
    let notes = Notes { sqlite, postgres };

    let mut faults = Vec::new();
    for &guard in guards {
        let Trial {
            allowed,
            refused: (refused, arguments),
            words,
        } = guard.trial();
        for (definition, path) in guard.cases(definitions) {
            let (allowed, refused) = (&definition.tool(allowed), &definition.tool(refused));
            // `Email` makes it lower case.
            let text = if guard == Guard::Types { "A@B" } else { "a@b" };
            let (outcome, written) = (
                served.call(path, allowed, &json!({"text": text})).await,
                notes.take().await,
            );
            if outcome.is_err() || written != ["a: a@b"] {
                faults.push(format!(
                    "{guard:?} of {definition:?} on {path:?} is in the way: {outcome:?}, {written:?}"
                ));
            }

            let (outcome, written) = (
                served.call(path, refused, &arguments).await,
                notes.take().await,
            );
            let is_right = match &outcome {
                Ok(()) => !guard.holds_on(path) && written == ["a: unwanted"],
                Err(why) => {
                    guard.holds_on(path)
                        && written.is_empty()
                        && words.iter().any(|word| why.contains(word))
                }
            };
            if !is_right {
                faults.push(format!(
                    "{guard:?} of {definition:?} on {path:?} does not hold as it should: {outcome:?}, {written:?}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_guard_that_needs_no_server_holds_on_every_path() {
    let guards: Vec<_> = Guard::ALL
        .iter()
        .copied()
        .filter(|guard| *guard != Guard::RowSecurity)
        .collect();
    cross(&guards, Definition::ALL, None).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn every_guard_holds_on_every_path() {
    let schema = "
        DO $$ BEGIN CREATE ROLE note_taker; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
        CREATE TABLE notes (tenant text NOT NULL, text text NOT NULL);
        INSERT INTO notes VALUES ('a', ''), ('b', '');
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'));
        GRANT SELECT, UPDATE ON notes TO note_taker;";
    // The sources never reach PostgreSQL, so the test above covers them.
    cross(
        Guard::ALL,
        &[Definition::Yaml],
        Some(Database::create(Driver::Postgres, schema).await),
    )
    .await;
}
