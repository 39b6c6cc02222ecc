//! Fills a migration's placeholders from the datasource's `placeholders`.

use std::ops::Range;

use super::folder::Folder;
use super::runners::Runner;
use super::template::{self, Test};
use crate::Diagnostic;
use crate::input::files::DATA_BYTES;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::Placed;

/// The most includes and conditions of one migration's templates, counting each time.
const MOST_EXPANSIONS: usize = 1000;
/// How many of those may lie within each other.
const DEEPEST: usize = 16;
/// The longest placeholder, in bytes.
pub const LONGEST: usize = 256;

/// How a placeholder is written.
#[derive(Clone, Copy, PartialEq)]
pub enum PlaceholderSyntax {
    /// `${name}`, or `${name:-default}`.
    Dollar,
    /// Go's `{{ .name }}`, and its other actions.
    Template,
    /// A name in capitals after this character, as in `:NAME` and `$NAME`.
    Sigil(char),
}

/// What a placeholder asks for.
pub enum PlaceholderRef<'a> {
    Value {
        name: &'a str,
        default: Option<&'a str>,
    },
    /// Another file of the folder.
    Include(String),
    /// One of the branches that follow.
    If { name: &'a str, test: Test<'a> },
    /// A template's comment.
    Nothing,
    /// An action that only Go can carry out.
    Action,
}

/// Fills `placed`, and notes in it the placeholders that have no value.
pub fn fill(placed: &mut Placed, runners: &[&Runner], folder: &Folder, entry: &DatasourceEntry) {
    let syntaxes: Vec<_> = runners
        .iter()
        .flat_map(|runner| runner.placeholders)
        .copied()
        .collect();
    if syntaxes.is_empty() {
        return;
    }
    let mut filler = Filler {
        syntaxes,
        runners,
        folder,
        entry,
        expansions: 0,
        depth: 0,
        left: Vec::new(),
    };
    let written = std::mem::take(&mut placed.script.sql);
    placed.filled = filler.append(&written, &mut placed.script.sql);
    placed.unfilled = filler.left;
}

struct Filler<'a> {
    syntaxes: Vec<PlaceholderSyntax>,
    runners: &'a [&'a Runner],
    folder: &'a Folder,
    entry: &'a DatasourceEntry,
    expansions: usize,
    depth: usize,
    /// Each placeholder that stays in the result, and the error if it matters.
    left: Vec<(Range<usize>, Diagnostic)>,
}

impl Filler<'_> {
    /// Adds `text` to `sql`, and gives each filled placeholder's bytes in `sql` and in `text`.
    fn append(&mut self, text: &str, sql: &mut String) -> Vec<(Range<usize>, Range<usize>)> {
        let (mut filled, mut copied) = (Vec::new(), 0);
        for (start, _) in text.match_indices(['$', '{', ':']) {
            let found = self
                .syntaxes
                .iter()
                .find_map(|syntax| syntax.at(text, start));
            let Some((length, wanted)) = found.filter(|_| start >= copied) else {
                continue;
            };
            sql.push_str(&text[copied..start]);
            copied = start + length;
            let before = sql.len();
            match self.supply(wanted, &text[copied..], sql) {
                Ok(more) => {
                    copied += more;
                    filled.push((before..sql.len(), start..copied));
                }
                Err(fault) => {
                    sql.push_str(&text[start..copied]);
                    self.left.push((before..sql.len(), fault));
                }
            }
        }
        sql.push_str(&text[copied..]);
        filled
    }

    /// Adds what is `wanted` to `sql`, and gives how many bytes of the text `after` it belong to it.
    fn supply(
        &mut self,
        wanted: PlaceholderRef,
        after: &str,
        sql: &mut String,
    ) -> Result<usize, Diagnostic> {
        match wanted {
            PlaceholderRef::Nothing => {}
            PlaceholderRef::Value { name, default } => {
                let value = self.value(name).or(default.map(str::to_owned));
                sql.push_str(&value.ok_or_else(|| self.no_value(name))?);
            }
            PlaceholderRef::Include(path) => {
                let missing =
                    || Diagnostic::error(format!("there is no template `{path}` in the folder"));
                let source = self
                    .folder
                    .file(&path)
                    .ok_or_else(missing)?
                    .source
                    .clone()?;
                self.count_expansion(sql)?;
                self.append_inner(source.text(), sql);
            }
            PlaceholderRef::If { name, test } => {
                let value = self.value(name).ok_or_else(|| self.no_value(name))?;
                self.count_expansion(sql)?;
                let branches = template::branches(after).ok_or_else(unknown_action)?;
                self.append_inner(
                    if test.holds(&value) {
                        branches.then
                    } else {
                        branches.otherwise
                    },
                    sql,
                );
                return Ok(branches.length);
            }
            PlaceholderRef::Action => return Err(unknown_action()),
        }
        Ok(0)
    }

    fn append_inner(&mut self, text: &str, sql: &mut String) {
        self.depth += 1;
        self.append(text, sql);
        self.depth -= 1;
    }

    /// Keeps templates from growing without end.
    fn count_expansion(&mut self, sql: &str) -> Result<(), Diagnostic> {
        self.expansions += 1;
        let limit = if self.depth >= DEEPEST {
            format!("lie {DEEPEST} deep")
        } else if self.expansions > MOST_EXPANSIONS {
            format!("have {MOST_EXPANSIONS} includes and conditions")
        } else if sql.len() as u64 > DATA_BYTES {
            format!("make {} MiB", DATA_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(
            Diagnostic::error(format!("a migration's templates may {limit} at most"))
                .help("see whether one includes itself"),
        )
    }

    fn no_value(&self, name: &str) -> Diagnostic {
        let known = self
            .entry
            .placeholders
            .iter()
            .map(|(known, _)| known.as_str());
        Diagnostic::error(format!("the placeholder `{name}` has no value"))
            .help(format!(
                "add `placeholders: {{{name}: VALUE}}` to the datasource"
            ))
            .suggest(name, known)
    }

    /// What the datasource gives, or else what the runner itself does. Flyway's names have no case.
    fn value(&self, name: &str) -> Option<String> {
        let given = || {
            self.entry
                .placeholders
                .iter()
                .map(|(key, value)| (key.trim_start_matches(':'), value))
        };
        let given = given()
            .find(|(key, _)| *key == name)
            .or(given().find(|(key, _)| key.eq_ignore_ascii_case(name)));
        if let Some((_, value)) = given {
            return Some(value.to_string());
        }
        let is_run_by = |runner: &str| self.runners.iter().any(|own| own.name == runner);
        let own = match name.to_ascii_lowercase().as_str() {
            "flyway:defaultschema" => {
                return Some(self.entry.first_schema().unwrap_or("public".to_owned()));
            }
            "flyway:table" => "flyway_schema_history",
            "flyway:user" | "flyway:database" => "postgres",
            "database_owner" | "database_name" if is_run_by("graphile-migrate") => "postgres",
            "changelog" if is_run_by("mybatis") => "CHANGELOG",
            _ => return None,
        };
        Some(own.to_owned())
    }
}

impl PlaceholderSyntax {
    /// The placeholder at the byte `start` of `text`, with its length.
    fn at(self, text: &str, start: usize) -> Option<(usize, PlaceholderRef<'_>)> {
        let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        match self {
            Self::Dollar => {
                let (inner, _) = rest.strip_prefix("${")?.split_once('}')?;
                let (name, default) = inner
                    .split_once(":-")
                    .map_or((inner, None), |(a, b)| (a, Some(b)));
                let is_name = name.starts_with(is_in_name)
                    && name.chars().all(|c| is_in_name(c) || ".-:".contains(c));
                is_name.then_some((inner.len() + 3, PlaceholderRef::Value { name, default }))
            }
            Self::Template => template::action(rest),
            Self::Sigil(sigil) => {
                let name = rest.strip_prefix(sigil)?.split(|c| !is_in_name(c)).next()?;
                // `a::TEXT` is a cast, `a[1:N]` a slice, and `$BODY$` a quote.
                let stands_alone = !text[..start].ends_with(|c| c == sigil || is_in_name(c))
                    && !rest[name.len() + 1..].starts_with('$');
                let is_upper = name.starts_with(|c: char| c.is_ascii_uppercase())
                    && name == name.to_uppercase();
                (stands_alone && is_upper).then_some((
                    name.len() + 1,
                    PlaceholderRef::Value {
                        name,
                        default: None,
                    },
                ))
            }
        }
    }
}

fn unknown_action() -> Diagnostic {
    Diagnostic::error("this template action can be carried out only by its runner").help(
        "`.name`, `env`, `template` and a simple `if` are read; for more, give `schema` the output of `pg_dump`",
    )
}
