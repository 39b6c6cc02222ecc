//! Finds what the `--` comments of a schema's scripts say about its tables and columns.

use std::collections::HashMap;

use toolwright_plan::Driver;

use super::lexer::Token;
use super::script::statements;
use crate::resources::scripts::Placed;

/// How the lines start that runners and their templates write, which describe no table.
const BOILERPLATE: [&str; 16] = [
    "add migration script",
    "add up migration script",
    "altertable",
    "atlas:",
    "changeset ",
    "create \"",
    "create `",
    "createtable",
    "liquibase ",
    "migrate:",
    "migration sql",
    "noinspection ",
    "redefinetables",
    "write your migrate",
    "xxx ",
    "your sql goes here",
];

/// What starts a part of `CREATE TABLE` or an `ADD` that is no column.
const CONSTRAINTS: &str = "CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK";

/// The comments on each table's columns and, under the empty name, on itself. All names are in lower case.
#[derive(Default)]
pub struct Comments(HashMap<String, HashMap<String, String>>);

impl Comments {
    /// Reads the comments at the end of the line that defines a table or a column, or else on the lines right above it.
    pub fn read(scripts: &[Placed], driver: Driver) -> Self {
        let mut comments = Self::default();
        for placed in scripts.iter().filter(|placed| !placed.is_ours) {
            // A script that cannot be cut up is reported by whoever applies it.
            let statements = statements(placed, driver).unwrap_or_default();
            let tokens = statements.iter().flat_map(|statement| statement.tokens());
            let layout = Layout {
                sql: &placed.script.sql,
                tokens: tokens.copied().collect(),
            };
            for statement in &statements {
                comments.follow(statement.tokens(), &layout);
            }
        }
        comments
    }

    /// The one on a column of `table`, or on the table if `column` is empty.
    pub fn get(&self, table: &str, column: &str) -> Option<&String> {
        self.0
            .get(&table.to_lowercase())?
            .get(&column.to_lowercase())
    }

    fn follow(&mut self, tokens: &[Token], layout: &Layout) {
        let [verb, rest @ ..] = tokens else { return };
        let [kind, rest @ ..] = skip(rest, "OR REPLACE UNLOGGED MATERIALIZED") else {
            return;
        };
        let Some((table, rest)) = table_name(skip(rest, "IF NOT EXISTS ONLY")) else {
            return;
        };
        if !kind.is_any("TABLE VIEW") {
            return;
        }
        if verb.is("DROP") {
            self.0.remove(&table);
        } else if verb.is("CREATE") {
            let mut own = HashMap::new();
            let columns = match rest {
                [open, inside @ ..] if open.is("(") => parts(inside),
                _ => Vec::new(),
            };
            // A comment after a whole table on one line is about the table.
            let is_one_line = layout.is_one_line(verb, &tokens[tokens.len() - 1]);
            let shares_line = columns
                .first()
                .is_some_and(|column| layout.is_one_line(verb, &column[0]));
            let beside = layout.beside(verb).filter(|_| is_one_line || !shares_line);
            own.extend(
                beside
                    .or_else(|| layout.above(verb))
                    .map(|text| (String::new(), text)),
            );
            for column in columns.into_iter().filter(|_| !is_one_line) {
                own.extend(column_comment(column, column, layout));
            }
            self.0.insert(table, own);
        } else if verb.is("ALTER") {
            for action in parts(rest) {
                self.alter(&table, action, layout);
            }
        }
    }

    fn alter(&mut self, table: &str, action: &[Token], layout: &Layout) {
        let (verb, rest) = (action[0], skip(&action[1..], "COLUMN IF NOT EXISTS"));
        let own = self.0.entry(table.to_owned()).or_default();
        match rest {
            _ if verb.is("ADD") => own.extend(column_comment(rest, action, layout)),
            [column, ..] if verb.is("DROP") => drop(own.remove(&name(column))),
            // SQLite changes a table by making another, and giving it the old name.
            [to, new] if verb.is("RENAME") && to.is("TO") => {
                let moved = std::mem::take(own);
                let schema = table
                    .rsplit_once('.')
                    .map(|(schema, _)| format!("{schema}."))
                    .unwrap_or_default();
                self.0.remove(table);
                self.0.insert(schema + &name(new), moved);
            }
            [old, to, new] if verb.is("RENAME") && to.is("TO") => {
                let moved = own.remove(&name(old));
                own.extend(moved.map(|text| (name(new), text)));
            }
            _ => {}
        }
    }
}

/// The column that `definition` defines, and the comment on `part`, which is that or the action that holds it.
fn column_comment(
    definition: &[Token],
    part: &[Token],
    layout: &Layout,
) -> Option<(String, String)> {
    let column = definition
        .first()
        .filter(|first| first.is_name() && !first.is_any(CONSTRAINTS))?;
    let last = &part[part.len() - 1];
    // Of several columns on a line, none can be told to be the one meant.
    let beside = layout.beside(last).filter(|_| layout.ends_line(last));
    Some((name(column), beside.or_else(|| layout.above(&part[0]))?))
}

fn name(token: &Token) -> String {
    token.name().to_lowercase()
}

fn skip<'t, 'a>(tokens: &'t [Token<'a>], words: &str) -> &'t [Token<'a>] {
    &tokens[tokens
        .iter()
        .take_while(|token| token.is_any(words))
        .count()..]
}

/// The name that `tokens` start with, without a default schema, and what follows it.
fn table_name<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(String, &'t [Token<'a>])> {
    match tokens {
        [schema, dot, table, rest @ ..] if dot.is(".") => match name(schema).as_str() {
            "public" | "main" => Some((name(table), rest)),
            schema => Some((format!("{schema}.{}", name(table)), rest)),
        },
        [table, rest @ ..] => Some((name(table), rest)),
        [] => None,
    }
}

/// What the commas separate, up to the end or a parenthesis that closes none. No part is empty.
fn parts<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut parts, mut start, mut end, mut depth) = (Vec::new(), 0, tokens.len(), 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth < 0 {
            end = at;
            break;
        }
        if depth == 0 && token.is(",") {
            parts.push(&tokens[start..at]);
            start = at + 1;
        }
    }
    parts.push(&tokens[start..end]);
    parts.retain(|part| !part.is_empty());
    parts
}

/// A script and its tokens. Between those are only blanks, comments and semicolons.
struct Layout<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
}

impl Layout<'_> {
    fn is_one_line(&self, first: &Token, last: &Token) -> bool {
        !self.sql[first.start..last.range().end].contains('\n')
    }

    fn index(&self, token: &Token) -> usize {
        self.tokens
            .partition_point(|other| other.start < token.start)
    }

    /// Whether only punctuation follows `token` on its line.
    fn ends_line(&self, token: &Token) -> bool {
        let later = self.tokens[self.index(token) + 1..].iter();
        later
            .take_while(|next| self.is_one_line(token, next))
            .all(|next| next.is_any(", )"))
    }

    /// The comment at the end of the line that `token` is on.
    fn beside(&self, token: &Token) -> Option<String> {
        let start = token.range().end;
        let line_end = self.sql[start..]
            .find('\n')
            .map_or(self.sql.len(), |length| start + length);
        let last = self.tokens[self.tokens.partition_point(|other| other.start < line_end) - 1];
        let (_, comment) = self.sql.get(last.range().end..line_end)?.split_once("--")?;
        prose(comment).map(str::to_owned)
    }

    /// The comments on the lines right above `token`, if it starts its line.
    fn above(&self, token: &Token) -> Option<String> {
        let previous = self
            .index(token)
            .checked_sub(1)
            .map(|index| self.tokens[index]);
        let gap = &self.sql[previous.map_or(0, |previous| previous.range().end)..token.start];
        // The first line of the gap is the end of the previous token's, and the last is the start of this one's.
        let mut lines: Vec<_> = gap
            .split('\n')
            .skip(usize::from(previous.is_some()))
            .collect();
        lines.pop();
        let comments = lines
            .iter()
            .rev()
            .map_while(|line| line.trim().strip_prefix("--"));
        let mut said: Vec<_> = comments.filter_map(prose).collect();
        said.reverse();
        (!said.is_empty()).then(|| said.join(" "))
    }
}

/// The text of a comment, unless it is a ruler, a runner's marker, or code that was commented out.
fn prose(comment: &str) -> Option<&str> {
    let text = comment.trim();
    let lower = text.to_lowercase();
    let is_marker = matches!(lower.as_str(), "up" | "up migration")
        || BOILERPLATE.iter().any(|start| lower.starts_with(start));
    let is_code = text.ends_with(';') || (text.ends_with(',') && text.contains(" NULL"));
    let starts_as_words = text.starts_with(|c: char| c.is_alphanumeric() || "'\"`(".contains(c));
    (starts_as_words && !is_marker && !is_code).then_some(text)
}
