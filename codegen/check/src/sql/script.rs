//! Cuts a migration or a dump into the statements that a server is sent one by one.

use std::ops::Range;

use toolwright_plan::{Driver, Script};

use super::SqlFault;
use super::lexer::{self, Class, Lexer, Token};
use super::syntax::Syntax;
use crate::Diagnostic;
use crate::resources::scripts::Placed;

/// One statement of a script.
pub struct ScriptStatement<'a> {
    placed: &'a Placed,
    tokens: Vec<Token<'a>>,
    /// The rows that follow a `COPY .. FROM stdin`.
    pub data: Option<&'a str>,
}

impl<'a> ScriptStatement<'a> {
    fn range(&self) -> Range<usize> {
        self.tokens[0].start..self.tokens[self.tokens.len() - 1].range().end
    }

    /// Its tokens, placed in the whole script.
    pub(crate) fn tokens(&self) -> &[Token<'a>] {
        &self.tokens
    }

    /// Its text, without what ends it.
    pub fn text(&self) -> &'a str {
        &self.placed.script.sql[self.range()]
    }

    /// Its words in upper case, with a space after each. Those in MySQL's `/*!50001 .. */` are among them.
    fn words(&self) -> String {
        let mut words = String::new();
        for token in self.tokens.iter().take(32) {
            let text = match token.class {
                Class::Symbol if token.text.starts_with("/*") => token.text,
                Class::Word => token.text,
                _ => continue,
            };
            let parts = text.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
            words.extend(
                parts
                    .filter(|part| !matches!(*part, "" | "M"))
                    .map(|part| part.to_uppercase() + " "),
            );
        }
        words
    }

    /// Whether it starts with one of these phrases, which commas separate.
    pub fn starts_with(&self, phrases: &str) -> bool {
        let words = self.words();
        phrases.split(", ").any(|phrase| {
            words
                .strip_prefix(phrase)
                .is_some_and(|rest| rest.starts_with(' '))
        })
    }

    /// Whether it has these words, one after the other, near its start.
    pub fn has(&self, phrase: &str) -> bool {
        self.words().contains(&format!(" {phrase} "))
    }

    /// Its text with `name` in place of its token number `index`, from 0.
    pub fn renamed(&self, index: usize, name: &str) -> String {
        let (sql, whole) = (&self.placed.script.sql, self.range());
        let old = self
            .tokens
            .get(index)
            .map_or(whole.end..whole.end, Token::range);
        format!(
            "{}{name}{}",
            &sql[whole.start..old.start],
            &sql[old.end..whole.end]
        )
    }

    /// The names that stand before a dot, each with its byte in the text.
    pub fn qualifiers(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let pairs = self
            .tokens
            .windows(2)
            .filter(|pair| pair[0].is_name() && pair[1].is("."));
        pairs.map(|pair| (pair[0].start - self.tokens[0].start, pair[0].name()))
    }

    /// An error at the token that has the byte `offset` of its text, or else at a name that the message quotes.
    pub fn fault(
        &self,
        message: String,
        offset: Option<usize>,
        help: Option<String>,
    ) -> Diagnostic {
        let whole = self.range();
        // A placeholder in the body of a function or a `DO` block is found only now.
        let unfilled = self
            .placed
            .unfilled_in(whole.clone())
            .map(|(_, fault)| fault);
        let help = unfilled
            .and_then(|fault| Some(format!("{}: {}", fault.message(), fault.help_text()?)))
            .or(help);
        let quoted = message
            .split(['"', '\'', '`'])
            .nth(1)
            .and_then(|path| path.rsplit('.').next());
        let token = match offset {
            Some(offset) => self
                .tokens
                .iter()
                .find(|token| token.range().end > whole.start + offset)
                .or(self.tokens.last()),
            None => self
                .tokens
                .iter()
                .find(|token| quoted.is_some_and(|name| token.name().eq_ignore_ascii_case(name))),
        };
        let first_line = whole.start..whole.start + self.text().lines().next().map_or(0, str::len);
        let span = self.placed.span(token.map_or(first_line, Token::range));
        Diagnostic::error(message).at(&span).maybe_help(help)
    }
}

/// The statements of a script, without the commands that are for `psql` or `mysql` themselves.
pub fn statements(placed: &Placed, driver: Driver) -> Result<Vec<ScriptStatement<'_>>, Diagnostic> {
    let (sql, syntax) = (placed.script.sql.as_str(), Syntax::of(Some(driver)));
    let placed_fault = |fault: SqlFault| {
        let span = placed.span(fault.range.unwrap_or_default());
        Diagnostic::error(fault.message)
            .at(&span)
            .maybe_help(fault.help)
    };
    let line_end = |at: usize| sql[at..].find('\n').map_or(sql.len(), |length| at + length);
    let (mut statements, mut at, mut delimiter) = (Vec::new(), 0, ";");
    while let Some(first) = Lexer::new(sql, at, syntax)
        .next()
        .transpose()
        .map_err(placed_fault)?
    {
        let mut line = sql[first.start..line_end(first.start)].split_whitespace();
        let command = line.next().unwrap_or_default().to_lowercase();
        if matches!(
            command.as_str(),
            "\\i" | "\\ir" | "\\include" | "\\include_relative" | "\\." | "source"
        ) {
            let fault = Diagnostic::error(format!(
                "a script cannot read another file with `{command}`"
            ));
            let span = placed.span(first.start..first.start + command.len());
            return Err(fault.at(&span).help("list each SQL file under `schema`"));
        }
        if first.is("\\") || (syntax.mysql_forms && command == "delimiter") {
            delimiter = line
                .next()
                .filter(|_| command == "delimiter")
                .unwrap_or(delimiter);
            at = line_end(first.start);
            continue;
        }
        let (tokens, end) = one_statement(Lexer::new(sql, first.start, syntax), sql, delimiter)
            .map_err(placed_fault)?;
        at = end;
        if tokens.is_empty() {
            continue;
        }
        let mut data = None;
        if first.is("COPY")
            && tokens
                .windows(2)
                .any(|pair| pair[0].is("FROM") && pair[1].is("STDIN"))
        {
            let start = line_end(at);
            let stop = sql[start..]
                .match_indices("\n\\.")
                .map(|(length, _)| start + length + 1);
            let stop = stop
                .into_iter()
                .find(|stop| line_end(*stop) == stop + 2)
                .unwrap_or(sql.len());
            (data, at) = (sql.get(start + 1..stop).or(Some("")), line_end(stop));
        }
        statements.push(ScriptStatement {
            placed,
            tokens,
            data,
        });
    }
    Ok(statements)
}

/// The tokens up to the next `delimiter` that is in no parentheses and no routine's body, and the byte after it.
fn one_statement<'a>(
    lexer: Lexer<'a>,
    sql: &'a str,
    delimiter: &str,
) -> Result<(Vec<Token<'a>>, usize), SqlFault> {
    let (mut tokens, mut parentheses, mut blocks, mut is_routine) =
        (Vec::<Token>::new(), 0_usize, 0, false);
    for token in lexer {
        let mut token = token?;
        let is_nested = delimiter == ";" && (parentheses > 0 || blocks > 0);
        // The `$$` of `END$$` is read as a part of the word.
        let within = if token.class == Class::Word {
            token.text.find(delimiter)
        } else {
            None
        };
        if let Some(length) = within
            .or(sql[token.start..].starts_with(delimiter).then_some(0))
            .filter(|_| !is_nested)
        {
            token.text = &token.text[..length];
            tokens.extend((length > 0).then_some(token));
            return Ok((tokens, token.start + length + delimiter.len()));
        }
        parentheses =
            (parentheses + usize::from(token.is("("))).saturating_sub(usize::from(token.is(")")));
        let follows = |words: &str| tokens.last().is_some_and(|last| last.is_any(words));
        if tokens.first().is_some_and(|first| first.is("CREATE"))
            && tokens.len() < 12
            && parentheses == 0
        {
            is_routine |= token.is_any("FUNCTION PROCEDURE TRIGGER EVENT")
                && !follows("TABLE VIEW EXISTS ON AS .");
        }
        if is_routine && parentheses == 0 && !follows(".") {
            // Only `BEGIN` and `CASE` are counted as openers, so the `END` of any other block is taken back.
            let ends_other_block = follows("END") && token.is_any("IF LOOP WHILE REPEAT");
            if ends_other_block || (token.is_any("BEGIN CASE") && !follows("END")) {
                blocks += 1;
            } else if token.is("END") {
                blocks -= 1;
            }
        }
        tokens.push(token);
    }
    Ok((tokens, sql.len()))
}

/// Whether two lists of SQLite scripts differ only in layout, comments, the case of words, and how they are split into files.
pub fn mean_the_same(old: &[Script], new: &[Script]) -> bool {
    let (Some(old), Some(new)) = (sqlite_statements(old), sqlite_statements(new)) else {
        return old == new;
    };
    let is_same_token = |(old, new): (&Token, &Token)| {
        if old.class == Class::Word {
            new.is(old.text)
        } else {
            old.text == new.text
        }
    };
    let is_same_statement = |(old, new): (&Vec<Token>, &Vec<Token>)| {
        old.len() == new.len() && old.iter().zip(new).all(is_same_token)
    };
    old.len() == new.len() && old.iter().zip(&new).all(is_same_statement)
}

/// The tokens between the semicolons of SQLite scripts.
fn sqlite_statements(scripts: &[Script]) -> Option<Vec<Vec<Token<'_>>>> {
    let mut all = Vec::new();
    for script in scripts {
        let tokens = lexer::tokens(&script.sql, Some(Driver::Sqlite)).ok()?;
        all.extend(
            tokens
                .split(|token| token.is(";"))
                .filter(|tokens| !tokens.is_empty())
                .map(<[_]>::to_vec),
        );
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use toolwright_plan::Script;

    use super::*;
    use crate::Source;

    fn cut(sql: &str, driver: Driver) -> Vec<String> {
        let placed = Placed::new(
            Script {
                name: String::new(),
                sql: sql.to_owned(),
            },
            Source::new("a", sql),
        );
        let shown = |statement: &ScriptStatement| {
            format!("{}{}", statement.text(), statement.data.unwrap_or_default())
        };
        statements(&placed, driver)
            .unwrap()
            .iter()
            .map(shown)
            .collect()
    }

    #[test]
    fn a_dump_keeps_its_bodies_and_rows_and_loses_the_commands_of_psql() {
        let function =
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END";
        let sql = format!(
            "\\restrict it's\n{function};;\nCOPY t FROM stdin;\nit's;\n\\.\nDO $$ ; $$ -- end"
        );
        assert_eq!(
            cut(&sql, Driver::Postgres),
            [function, "COPY t FROM stdinit's;\n", "DO $$ ; $$"]
        );
    }

    #[test]
    fn a_mysql_routine_is_whole_with_or_without_a_delimiter() {
        let trigger = "CREATE TRIGGER t BEFORE INSERT ON a FOR EACH ROW BEGIN IF 1 THEN SET @a = 1; END IF; END";
        for sql in [
            format!("{trigger}; SELECT 1;"),
            format!("DELIMITER $$\n{trigger}$$\nDELIMITER ;\nSELECT 1;"),
        ] {
            assert_eq!(cut(&sql, Driver::Mysql), [trigger, "SELECT 1"]);
        }
    }
}
