//! What a database has against a statement, as a diagnostic that a model can act on.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::Schema;
use crate::value::nearest;
use crate::{Error, ErrorKind};

/// A database's message may quote a value of any length.
const MESSAGE_BYTES: usize = 1000;
/// How many names the help lists.
const LISTED_NAMES: usize = 40;

/// The help for a statement that is no single query.
pub(crate) const ONLY_QUERIES: &str = "send one query, which starts with SELECT or WITH and has no `;`; nothing can be changed or set here";

pub(crate) struct Complaint {
    pub error: Error,
    /// The byte of the statement at which the mistake starts.
    pub offset: Option<usize>,
    pub unknown: Option<Unknown>,
    pub help: Option<String>,
}

/// A name that the statement has and the database does not, as it is written, with any qualifier.
pub(crate) enum Unknown {
    Table(String),
    Column(String),
}

impl From<Error> for Complaint {
    fn from(error: Error) -> Self {
        Self {
            error,
            offset: None,
            unknown: None,
            help: None,
        }
    }
}

impl Complaint {
    /// The same complaint, as one about the statement's own text.
    pub fn of_text(self) -> Self {
        Self {
            error: self.error.with_kind(ErrorKind::InvalidArguments),
            ..self
        }
    }

    /// The same complaint, with help that says what can be run here.
    pub fn not_a_query(self) -> Self {
        Self {
            help: Some(ONLY_QUERIES.to_owned()),
            ..self
        }
    }

    /// The error with the line of `sql` that it is about, and help from the `schema`.
    pub(super) fn explain(self, sql: &str, schema: Option<&Schema>, schema_tool: &str) -> Error {
        let message = self.error.message();
        let message = &message[..message.floor_char_boundary(MESSAGE_BYTES)];
        let help = match (&self.unknown, schema) {
            (Some(unknown), Some(schema)) => Some(help_for(unknown, sql, schema, schema_tool)),
            _ => self.help,
        };
        let place = match (self.offset, &self.unknown) {
            (Some(offset), _) => Some(word_at(sql, offset)),
            (None, Some(Unknown::Table(name) | Unknown::Column(name))) => {
                find_word(sql, name).or_else(|| find_word(sql, unqualified(name)))
            }
            (None, None) => None,
        };
        if place.is_none() && help.is_none() {
            return self.error.reworded(message);
        }
        let mut group = Group::with_title(Level::ERROR.no_name().primary_title(message));
        if let Some(place) = place {
            let mistake = AnnotationKind::Primary.span(place);
            group = group.element(Snippet::source(sql).path("sql").annotation(mistake));
        }
        let group = group.elements(help.map(|help| Level::HELP.message(help)));
        self.error.reworded(Renderer::plain().render(&[group]))
    }
}

fn help_for(unknown: &Unknown, sql: &str, schema: &Schema, schema_tool: &str) -> String {
    let look_up = format!("`{schema_tool}` gives the tables and columns that can be read");
    let name = match unknown {
        Unknown::Table(name) => {
            let names: Vec<_> = schema.tables.iter().map(|table| &*table.name).collect();
            return did_you_mean(name, &names).unwrap_or(look_up);
        }
        Unknown::Column(name) => name,
    };
    let mut named = Vec::new();
    for table in &schema.tables {
        if find_word(sql, bare(&table.name)).is_some() {
            named.push(table);
        }
    }
    let columns = named.iter().flat_map(|table| &table.columns);
    let columns: Vec<_> = columns.map(|column| &*column.name).collect();
    // A column of that very name is there, but not where the statement looks for it.
    if !columns.contains(&unqualified(name))
        && let Some(help) = did_you_mean(name, &columns)
    {
        return help;
    }
    if columns.is_empty() || columns.len() > LISTED_NAMES {
        return look_up;
    }
    let mut lists = Vec::new();
    for table in named {
        let names: Vec<_> = table.columns.iter().map(|column| &*column.name).collect();
        lists.push(format!("`{}` has {}", table.name, names.join(", ")));
    }
    lists.join("; ")
}

/// Suggests one of `candidates`, with the schema and the quotes that it needs.
fn did_you_mean(name: &str, candidates: &[&str]) -> Option<String> {
    let meant = nearest(bare(name), candidates.iter().map(|one| bare(one)))?;
    let written = candidates.iter().find(|one| bare(one) == meant)?;
    Some(format!("did you mean `{written}`?"))
}

fn unqualified(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// A name without its qualifier and its quotes.
pub(super) fn bare(name: &str) -> &str {
    unqualified(name).trim_matches(['"', '`'])
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The name that starts at `offset`, with its qualifier, or else the one character there.
fn word_at(sql: &str, offset: usize) -> Range<usize> {
    let start = sql.floor_char_boundary(offset.min(sql.len() - 1));
    let rest = &sql[start..];
    let length = rest
        .find(|c| !is_in_word(c) && c != '.' && c != '"')
        .unwrap_or(rest.len());
    start..sql.ceil_char_boundary(start + length.max(1))
}

/// Where `sql` first has `word` as a whole word, in any letter case.
fn find_word(sql: &str, word: &str) -> Option<Range<usize>> {
    let (text, word) = (sql.to_ascii_lowercase(), word.to_ascii_lowercase());
    let mut places = text.match_indices(&word).map(|(at, _)| at..at + word.len());
    places.find(|place| {
        !place.is_empty()
            && !text[..place.start].ends_with(is_in_word)
            && !text[place.end..].starts_with(is_in_word)
    })
}
