//! Cuts SQL into tokens, far enough to tell code from strings, comments and quoted names.

use std::ops::Range;

use toolwright_plan::Driver;

use super::SqlFault;
use super::syntax::Syntax;

/// What sort of text a [`Token`] is. Spaces and comments give no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A keyword or a bare name.
    Word,
    /// A name in quotes.
    Quoted,
    /// A string.
    String,
    /// A number, or one side of its decimal point.
    Number,
    /// `:name`, or in a step `:name.field`.
    Param,
    /// `{name}`.
    Choice,
    /// `?`, `$1` and the like.
    Positional,
    /// `::`, or any other single character.
    Symbol,
}

/// A piece of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    /// What it is.
    pub class: Class,
    /// As written.
    pub text: &'a str,
    /// Its first byte.
    pub start: usize,
}

/// Tokens that follow each other in one text.
pub type Tokens<'t, 'a> = &'t [Token<'a>];

impl<'a> Token<'a> {
    /// Its bytes.
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.class, Class::Word | Class::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    /// Whether it is one of these keywords or symbols, which spaces separate.
    pub fn is_any(&self, texts: &str) -> bool {
        texts.split(' ').any(|text| self.is(text))
    }

    /// Whether it can be the name of a table or a column.
    pub fn is_name(&self) -> bool {
        matches!(self.class, Class::Word | Class::Quoted)
    }

    /// The text without a parameter's colon, a choice's braces or a name's quotes.
    pub fn name(&self) -> &'a str {
        match self.class {
            Class::Param => &self.text[1..],
            Class::Choice | Class::Quoted => &self.text[1..self.text.len() - 1],
            _ => self.text,
        }
    }
}

/// The tokens of `text`.
pub fn tokens(text: &str, driver: Option<Driver>) -> Result<Vec<Token<'_>>, SqlFault> {
    Lexer::new(text, 0, Syntax::of(driver)).collect()
}

/// Whether two statements differ only in their layout and comments.
pub fn same_statement(a: &str, b: &str, driver: Driver) -> bool {
    let spelling = |text| {
        let tokens = tokens(text, Some(driver)).ok()?;
        // `< >` is not `<>`, and `E 'a'` is not `E'a'`.
        let joined = |pair: &[Token]| {
            pair[0].range().end == pair[1].start
                && !pair.iter().any(|token| token.is_any("( ) ,"))
                && (pair[0].class == Class::Symbol) == (pair[1].class == Class::Symbol)
        };
        let joints: Vec<_> = tokens.windows(2).map(joined).collect();
        Some((
            tokens.iter().map(|token| token.text).collect::<Vec<_>>(),
            joints,
        ))
    };
    a == b || spelling(a).is_some_and(|a| Some(a) == spelling(b))
}

/// Gives tokens one by one. After a fault it stays where it is.
pub struct Lexer<'a> {
    text: &'a str,
    syntax: Syntax,
    at: usize,
    brackets: usize,
    last: Option<Token<'a>>,
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Result<Token<'a>, SqlFault>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.at < self.text.len() {
            match self.scan() {
                Ok((None, length)) => self.at += length,
                Ok((Some(class), length)) => return Some(Ok(self.take_as(class, length))),
                Err(fault) => return Some(Err(fault)),
            }
        }
        None
    }
}

fn starts_name(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
}

fn name_length(text: &str) -> usize {
    text.find(|c: char| !(starts_name(c) || c.is_ascii_digit() || c == '$'))
        .unwrap_or(text.len())
}

fn parameter_length(text: &str) -> usize {
    let length = 1 + name_length(&text[1..]);
    match text[length..].strip_prefix('.') {
        Some(field) if field.starts_with(starts_name) => length + 1 + name_length(field),
        _ => length,
    }
}

impl<'a> Lexer<'a> {
    /// Starts at the byte `at` of `text`.
    pub fn new(text: &'a str, at: usize, syntax: Syntax) -> Self {
        Self {
            text,
            syntax,
            at,
            brackets: 0,
            last: None,
        }
    }

    /// What has not been read yet.
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Makes a token of the next so many bytes.
    pub fn take_as(&mut self, class: Class, length: usize) -> Token<'a> {
        let token = Token {
            class,
            text: &self.rest()[..length],
            start: self.at,
        };
        self.at += length;
        *self.last.insert(token)
    }

    /// The class and length of what starts here. Blanks and comments have no class.
    fn scan(&mut self) -> Result<(Option<Class>, usize), SqlFault> {
        let rest = self.rest();
        let Syntax {
            postgres_forms: postgres,
            mysql_forms: mysql,
            sqlite_forms: sqlite,
            ..
        } = self.syntax;
        let mut chars = rest.chars();
        let (first, second) = (chars.next().unwrap_or(' '), chars.next().unwrap_or(' '));
        let line = || {
            rest.find(|c| c == '\n' || (postgres && c == '\r'))
                .unwrap_or(rest.len())
        };
        let (class, length) = match first {
            '\0' => return Err(self.fault(1, "SQL cannot hold a NUL character")),
            c if c.is_ascii_whitespace() => return Ok((None, 1)),
            c @ ('\u{feff}' | '\x0b') if sqlite => return Ok((None, c.len_utf8())),
            '-' if second == '-' && (!mysql || chars.next().is_none_or(|c| c <= ' ')) => {
                return Ok((None, line()));
            }
            '#' if mysql => return Ok((None, line())),
            // MySQL runs what is in such a comment, so it is a part of the statement.
            '/' if mysql && (rest.starts_with("/*!") || rest.starts_with("/*M!")) => {
                (Class::Symbol, self.comment(false)?)
            }
            '/' if second == '*' => return Ok((None, self.comment(self.syntax.nested_comments)?)),
            '\'' => (Class::String, self.quoted(0, b'\'', mysql)?),
            'e' | 'E' if postgres && second == '\'' => {
                (Class::String, self.quoted(1, b'\'', true)?)
            }
            '"' if mysql => (Class::String, self.quoted(0, b'"', true)?),
            '"' => (Class::Quoted, self.quoted(0, b'"', false)?),
            '`' if self.syntax.backticks => (Class::Quoted, self.quoted(0, b'`', false)?),
            '[' if sqlite => {
                let end = rest
                    .find(']')
                    .ok_or_else(|| self.fault(1, "this quoted name is never closed"))?;
                (Class::Quoted, end + 1)
            }
            ':' if second == ':' => (Class::Symbol, 2),
            ':' if postgres && self.colon_separates() => (Class::Symbol, 1),
            ':' if starts_name(second) => (Class::Param, parameter_length(rest)),
            ':' if second.is_ascii_digit() && self.brackets == 0 => {
                (Class::Positional, 1 + name_length(&rest[1..]))
            }
            '?' if !postgres || self.lacks_operand(&rest[1..]) => (
                Class::Positional,
                rest.len()
                    - rest[1..]
                        .trim_start_matches(|c: char| c.is_ascii_digit())
                        .len(),
            ),
            '$' | '@' | '#' if sqlite && name_length(&rest[1..]) > 0 => {
                (Class::Positional, 1 + name_length(&rest[1..]))
            }
            '$' if postgres => self.dollar(rest)?,
            '{' if starts_name(second) && rest[1 + name_length(&rest[1..])..].starts_with('}') => {
                (Class::Choice, 2 + name_length(&rest[1..]))
            }
            c if c.is_ascii_digit() => (Class::Number, name_length(rest)),
            c if starts_name(c) => (Class::Word, name_length(rest)),
            c => {
                self.brackets =
                    (self.brackets + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                (Class::Symbol, 1)
            }
        };
        Ok((Some(class), length))
    }

    /// Whether a colon is that of PostgreSQL's `list[from:to]` or `JSON_OBJECT('key': value)`.
    fn colon_separates(&self) -> bool {
        self.last.is_some_and(|last| match last.class {
            Class::String => true,
            Class::Symbol => self.brackets > 0 && last.is_any(") ]"),
            _ => self.brackets > 0
                && !last.is_any(
                    "CASE WHEN THEN ELSE AND OR NOT LIKE ILIKE BETWEEN SELECT WHERE FROM ZONE LIMIT OFFSET",
                ),
        })
    }

    /// Whether a `?` cannot be one of PostgreSQL's operators, which stand between two values.
    fn lacks_operand(&self, after: &str) -> bool {
        let follows_operator = self
            .last
            .is_some_and(|last| last.is_any("= < > ( , LIMIT OFFSET LIKE"));
        after
            .trim_start()
            .chars()
            .next()
            .is_none_or(|c| "),;".contains(c))
            || (follows_operator && !after.starts_with(['-', '|']))
    }

    /// `$1`, `$name` or a string in `$tag$`.
    fn dollar(&self, rest: &str) -> Result<(Class, usize), SqlFault> {
        let tag = rest[1..]
            .find(|c: char| !(starts_name(c) || c.is_ascii_digit()))
            .map_or(rest.len(), |n| n + 1);
        if !rest[tag..].starts_with('$') || rest[1..].starts_with(|c: char| c.is_ascii_digit()) {
            return Ok((
                if tag > 1 {
                    Class::Positional
                } else {
                    Class::Symbol
                },
                tag,
            ));
        }
        let (quote, body) = rest.split_at(tag + 1);
        let end = body
            .find(quote)
            .ok_or_else(|| self.fault(quote.len(), "this string is never closed"))?;
        Ok((Class::String, end + 2 * quote.len()))
    }

    /// The length of a string or name whose opening quote comes after `prefix` bytes.
    fn quoted(&self, prefix: usize, quote: u8, backslashes: bool) -> Result<usize, SqlFault> {
        let bytes = &self.text.as_bytes()[self.at..];
        let mut at = prefix + 1;
        while let Some(&byte) = bytes.get(at) {
            if (byte == b'\\' && backslashes)
                || (byte == quote && bytes.get(at + 1) == Some(&quote))
            {
                at += 1;
            } else if byte == quote {
                return Ok(at + 1);
            }
            at += 1;
        }
        let what = if quote == b'\'' || backslashes {
            "string"
        } else {
            "quoted name"
        };
        Err(self.fault(prefix + 1, &format!("this {what} is never closed")))
    }

    fn comment(&self, nests: bool) -> Result<usize, SqlFault> {
        let bytes = &self.text.as_bytes()[self.at..];
        let (mut at, mut depth) = (2, 1);
        while depth > 0 {
            match bytes.get(at..at + 2) {
                Some(b"*/") => (at, depth) = (at + 2, depth - 1),
                Some(b"/*") if nests => (at, depth) = (at + 2, depth + 1),
                Some(_) => at += 1,
                None if self.syntax.sqlite_forms => return Ok(bytes.len()),
                None => return Err(self.fault(2, "this comment is never closed")),
            }
        }
        Ok(at)
    }

    fn fault(&self, length: usize, message: &str) -> SqlFault {
        SqlFault {
            message: message.to_owned(),
            range: Some(self.at..self.at + length),
            help: None,
        }
    }
}
