//! Follows a schema's scripts to the tables and columns that they leave: where each is defined, and with what comment.

use std::collections::BTreeMap;

use toolwright_plan::Driver;

use super::comments::Layout;
use super::lexer::{Class, Token};
use super::outline::{extent, inside, items, outermost, same, skipping};
use super::script::statements;
use super::syntax::Syntax;
use crate::Span;
use crate::resources::scripts::Placed;

/// What starts a part of `CREATE TABLE` or an `ADD` that is no column.
const CONSTRAINTS: &str = "CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK LIKE";
/// The same for MySQL alone. Elsewhere a column may be called `key`.
const MYSQL_INDEXES: &str = "KEY INDEX FULLTEXT SPATIAL";
/// What ends a column's type.
const AFTER_TYPE: &str = "NOT NULL PRIMARY UNIQUE DEFAULT REFERENCES CHECK CONSTRAINT GENERATED COLLATE COMMENT \
    AUTO_INCREMENT AS ON USING FIRST AFTER";

/// The tables and views, by their names in lower case and without a default schema.
#[derive(Default)]
pub struct Definitions(pub(crate) BTreeMap<String, TableDefinition>);

pub(crate) struct TableDefinition {
    pub name: String,
    /// Where it got that name.
    pub span: Span,
    /// What a `--` comment says of it.
    pub comment: Option<String>,
    /// Those that the scripts spell out. A view has none.
    pub columns: Vec<ColumnDefinition>,
}

pub(crate) struct ColumnDefinition {
    pub name: String,
    /// Where it got that name.
    pub span: Span,
    /// Its type, as it is written.
    pub declared: String,
    pub is_not_null: bool,
    /// What a `--` comment says of it.
    pub comment: Option<String>,
    /// What MySQL's `COMMENT` says of it.
    pub stored_comment: Option<String>,
}

impl Definitions {
    /// A comment counts if it ends the line that defines a table or a column, or else is on the lines right above it.
    pub fn read(scripts: &[Placed], driver: Driver) -> Self {
        let mut definitions = Self::default();
        for placed in scripts.iter().filter(|placed| !placed.is_ours) {
            // A script that cannot be cut up is reported by whoever applies it.
            let statements = statements(placed, driver).unwrap_or_default();
            let tokens = statements.iter().flat_map(|statement| statement.tokens());
            let script = ScriptReader {
                placed,
                is_mysql: Syntax::of(Some(driver)).mysql_forms,
                layout: Layout {
                    sql: &placed.script.sql,
                    tokens: tokens.copied().collect(),
                },
            };
            for statement in &statements {
                definitions.follow(statement.tokens(), &script);
            }
        }
        definitions
    }

    /// The `--` comment on a column of `table`, or on the table if `column` is empty.
    pub fn comment(&self, table: &str, column: &str) -> Option<&String> {
        let table = self.0.get(&table.to_lowercase())?;
        if column.is_empty() {
            table.comment.as_ref()
        } else {
            table.column(column)?.comment.as_ref()
        }
    }

    fn follow(&mut self, tokens: &[Token], script: &ScriptReader) {
        let [verb, rest @ ..] = tokens else { return };
        let [kind, rest @ ..] = skipping(rest, "OR REPLACE UNLOGGED MATERIALIZED") else {
            return;
        };
        let Some((name, last, rest)) = table_name(skipping(rest, "IF NOT EXISTS ONLY")) else {
            return;
        };
        if !kind.is_any("TABLE VIEW") {
            return;
        }
        let key = name.to_lowercase();
        let new = || TableDefinition {
            name: name.clone(),
            span: script.placed.span(last.range()),
            comment: None,
            columns: Vec::new(),
        };
        if verb.is("DROP") {
            self.0.remove(&key);
        } else if verb.is("CREATE") {
            let parts = parts(inside(rest));
            let mut table = new();
            table.comment = script
                .layout
                .on_table(tokens, parts.first().map(|part| &part[0]));
            let is_one_line = script.layout.is_one_line(verb, &tokens[tokens.len() - 1]);
            for part in parts {
                let comment = script.layout.on_column(part).filter(|_| !is_one_line);
                table.add(part, comment, script);
            }
            self.0.insert(key, table);
        } else if verb.is("ALTER") {
            let mut table = self.0.remove(&key).unwrap_or_else(new);
            for action in parts(rest) {
                table.alter(action, script);
            }
            self.0.insert(table.name.to_lowercase(), table);
        } else if verb.is("RENAME")
            && let Some(mut table) = self.0.remove(&key)
        {
            table.rename(rest, script);
            self.0.insert(table.name.to_lowercase(), table);
        }
    }
}

impl TableDefinition {
    pub fn column(&self, name: &str) -> Option<&ColumnDefinition> {
        self.columns.iter().find(|column| same(&column.name, name))
    }

    fn column_mut(&mut self, name: &Token) -> Option<&mut ColumnDefinition> {
        self.columns
            .iter_mut()
            .find(|column| same(&column.name, name.name()))
    }

    /// Takes in a column's definition, or a constraint.
    fn add(&mut self, part: &[Token], comment: Option<String>, script: &ScriptReader) {
        if let Some(column) = script.column(part) {
            self.columns
                .retain(|other| !same(&other.name, &column.name));
            self.columns.push(ColumnDefinition { comment, ..column });
        } else if let Some(key) = after(part, "PRIMARY", "KEY") {
            for name in parts(inside(key)) {
                if let Some(column) = self.column_mut(&name[0]) {
                    column.is_not_null = true;
                }
            }
        }
    }

    fn alter(&mut self, action: &[Token], script: &ScriptReader) {
        let (verb, rest) = (action[0], skipping(&action[1..], "COLUMN IF NOT EXISTS"));
        let Some((first, others)) = rest.split_first() else {
            return;
        };
        if verb.is("ADD") {
            self.add(rest, script.layout.on_column(action), script);
        } else if verb.is("DROP") {
            self.columns
                .retain(|column| !same(&column.name, first.name()));
        } else if verb.is("RENAME") && first.is("TO") {
            self.rename(rest, script);
        } else if let Some(column) = self.column_mut(first) {
            column.alter(verb, rest, others, script);
        }
    }

    /// `target` is `TO name`. SQLite changes a table by making another, and giving it the old name.
    fn rename(&mut self, target: &[Token], script: &ScriptReader) {
        let Some(new) = target.get(1) else { return };
        let schema = self.name.rfind('.').map_or(0, |dot| dot + 1);
        self.name.replace_range(schema.., new.name());
        self.span = script.placed.span(new.range());
    }
}

impl ColumnDefinition {
    /// `whole` starts with its name, and `rest` is what follows that.
    fn alter(&mut self, verb: Token, whole: &[Token], rest: &[Token], script: &ScriptReader) {
        match rest {
            [to, new] if verb.is("RENAME") && to.is("TO") => {
                self.name = new.name().to_owned();
                self.span = script.placed.span(new.range());
            }
            [change, not, _null] if verb.is("ALTER") && not.is("NOT") => {
                self.is_not_null = change.is("SET")
            }
            _ if verb.is("ALTER") => {
                if let [word, ty @ ..] = skipping(rest, "SET DATA")
                    && word.is("TYPE")
                {
                    self.declared = script.type_at(ty);
                }
            }
            _ if verb.is_any("MODIFY CHANGE") => {
                if let Some(new) = script.column(if verb.is("MODIFY") { whole } else { rest }) {
                    *self = Self {
                        comment: self.comment.take(),
                        ..new
                    };
                }
            }
            _ => {}
        }
    }
}

struct ScriptReader<'a> {
    placed: &'a Placed,
    is_mysql: bool,
    layout: Layout<'a>,
}

impl ScriptReader<'_> {
    /// The column that `part` defines, if it defines one.
    fn column(&self, part: &[Token]) -> Option<ColumnDefinition> {
        let (name, rest) = part.split_first()?;
        let is_other = name.is_any(CONSTRAINTS) || (self.is_mysql && name.is_any(MYSQL_INDEXES));
        let mut pairs = rest.windows(2);
        let stored = pairs.find(|pair| pair[0].is("COMMENT") && pair[1].class == Class::String);
        (name.is_name() && !is_other).then(|| ColumnDefinition {
            name: name.name().to_owned(),
            span: self.placed.span(name.range()),
            declared: self.type_at(rest),
            is_not_null: after(rest, "NOT", "NULL")
                .or(after(rest, "PRIMARY", "KEY"))
                .is_some(),
            comment: None,
            stored_comment: stored
                .map(|pair| pair[1].text.trim_matches(['\'', '"']).replace("''", "'")),
        })
    }

    /// The type with which `tokens` start, as it is written.
    fn type_at(&self, tokens: &[Token]) -> String {
        let end = outermost(tokens).find(|(_, token)| token.is_any(AFTER_TYPE));
        let bytes = extent(&tokens[..end.map_or(tokens.len(), |(at, _)| at)]);
        self.layout.sql[bytes.unwrap_or_default()].to_owned()
    }
}

/// What follows these two words, where no parenthesis encloses them.
fn after<'t, 'a>(tokens: &'t [Token<'a>], first: &str, second: &str) -> Option<&'t [Token<'a>]> {
    let is_pair =
        |at: usize| tokens[at].is(first) && tokens.get(at + 1).is_some_and(|next| next.is(second));
    let (at, _) = outermost(tokens).find(|(at, _)| is_pair(*at))?;
    Some(&tokens[at + 2..])
}

/// The name that `tokens` start with, without a default schema; its last token; and what follows it.
fn table_name<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(String, &'t Token<'a>, &'t [Token<'a>])> {
    match tokens {
        [schema, dot, table, rest @ ..] if dot.is(".") => {
            let name = match schema.name().to_lowercase().as_str() {
                "public" | "main" => table.name().to_owned(),
                _ => format!("{}.{}", schema.name(), table.name()),
            };
            Some((name, table, rest))
        }
        [table, rest @ ..] => Some((table.name().to_owned(), table, rest)),
        [] => None,
    }
}

/// What the outermost commas separate. No part is empty.
fn parts<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut parts = items(tokens);
    parts.retain(|part| !part.is_empty());
    parts
}
