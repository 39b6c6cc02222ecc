//! Finds what the `--` comments of a schema's scripts say about its tables and columns.

use super::lexer::Token;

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

/// A script and its tokens. Between those are only blanks, comments and semicolons.
pub(super) struct Layout<'a> {
    pub sql: &'a str,
    pub tokens: Vec<Token<'a>>,
}

impl Layout<'_> {
    /// The comment on a table. `statement` creates it, and its first column starts with `first_column`.
    pub fn on_table(&self, statement: &[Token], first_column: Option<&Token>) -> Option<String> {
        let verb = &statement[0];
        // A comment after a whole table on one line is about the table.
        let is_one_line = self.is_one_line(verb, &statement[statement.len() - 1]);
        let shares_line = first_column.is_some_and(|column| self.is_one_line(verb, column));
        let beside = self.beside(verb).filter(|_| is_one_line || !shares_line);
        beside.or_else(|| self.above(verb))
    }

    /// The comment on `part`, which is a column's definition or the action that holds that.
    pub fn on_column(&self, part: &[Token]) -> Option<String> {
        let last = part.last()?;
        // Of several columns on a line, none can be told to be the one meant.
        let beside = self.beside(last).filter(|_| self.ends_line(last));
        beside.or_else(|| self.above(&part[0]))
    }

    pub fn is_one_line(&self, first: &Token, last: &Token) -> bool {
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
