//! Cuts SQLite text into tokens with positions. It takes any text, since it serves to place errors.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// A keyword, a bare name or a run of digits.
    Word,
    /// A name in `""`, `[]` or backticks.
    Quoted,
    String,
    Parameter,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end()
    }

    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// Whether it spells `name`, with or without quotes.
    pub fn names(&self, name: &str) -> bool {
        unquote(self.text).eq_ignore_ascii_case(name)
    }

    /// As much of it as a message can hold.
    pub fn shown(&self) -> &str {
        let line = self.text.lines().next().unwrap_or_default();
        &line[..line.floor_char_boundary(60)]
    }
}

/// A name or string without its quotes.
pub(super) fn unquote(text: &str) -> Cow<'_, str> {
    match text.as_bytes() {
        [b'[', .., b']'] => text[1..text.len() - 1].into(),
        [open @ (b'"' | b'\'' | b'`'), .., close] if open == close => {
            let (quote, inner) = (&text[..1], &text[1..text.len() - 1]);
            if inner.contains(quote) { inner.replace(&quote.repeat(2), quote).into() } else { inner.into() }
        }
        _ => text.into(),
    }
}

pub(super) fn all(sql: &str) -> Vec<Token<'_>> {
    from(sql, 0).collect()
}

/// The tokens from byte `position` on, without blanks and comments.
pub(super) fn from(sql: &str, mut position: usize) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        while position < sql.len() {
            let start = position;
            let (class, length) = scan(&sql[start..]);
            position += length;
            if let Some(class) = class {
                return Some(Token { class, text: &sql[start..position], start });
            }
        }
        None
    })
}

/// The class and length of what `rest` starts with. Blanks and comments have no class.
fn scan(rest: &str) -> (Option<Class>, usize) {
    let bytes = rest.as_bytes();
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let word = || 1 + bytes[1..].iter().take_while(|byte| in_word(**byte)).count();
    let through =
        |skip: usize, end: &str| rest[skip..].find(end).map_or(rest.len(), |at| skip + at + end.len());
    match bytes {
        [0xEF, 0xBB, 0xBF, ..] => (None, 3),
        [b' ' | b'\t'..=b'\r', ..] => (None, 1),
        [b'-', b'-', ..] => (None, through(2, "\n")),
        [b'/', b'*', ..] => (None, through(2, "*/")),
        [b'[', ..] => (Some(Class::Quoted), through(1, "]")),
        [quote @ (b'\'' | b'"' | b'`'), ..] => {
            let mut end = through(1, &rest[..1]);
            while bytes.get(end) == Some(quote) {
                end = through(end + 1, &rest[..1]);
            }
            (Some(if *quote == b'\'' { Class::String } else { Class::Quoted }), end)
        }
        [b'?' | b':' | b'@' | b'$', ..] => (Some(Class::Parameter), word()),
        [first, ..] if in_word(*first) => (Some(Class::Word), word()),
        _ => (Some(Class::Symbol), 1),
    }
}

/// Each token with the number of parentheses around it. A parenthesis counts as outside itself.
pub(super) fn with_depth<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (usize, &'t Token<'a>)> {
    tokens.iter().scan(0usize, |open, token| {
        *open = open.saturating_sub(token.is(")").into());
        let depth = *open;
        *open += usize::from(token.is("("));
        Some((depth, token))
    })
}

/// The bytes that select each of a valid statement's `count` result columns.
pub(super) fn result_columns(tokens: &[Token], count: usize) -> Vec<Option<Range<usize>>> {
    const ENDS: [&str; 10] =
        ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", ";"];
    let outer: Vec<_> = with_depth(tokens).filter(|(depth, _)| *depth == 0).map(|(_, token)| token).collect();
    let find = |word| outer.iter().position(|token| token.is(word));
    let Some(start) = find("RETURNING").or_else(|| find("SELECT")) else { return vec![None; count] };
    let list = &outer[start + 1..];
    let list = &list[list.iter().take_while(|token| token.is_any(&["DISTINCT", "ALL"])).count()..];
    // The FROM of `IS DISTINCT FROM` ends nothing.
    let ends = |at: &usize| list[*at].is_any(&ENDS) && !list[at.saturating_sub(1)].is("DISTINCT");
    let list = &list[..(0..list.len()).find(ends).unwrap_or(list.len())];
    let items: Vec<_> = list.split(|token| token.is(",")).collect();

    let range = |item: &[&Token]| Some(item.first()?.start..item.last()?.end());
    let is_star = |item: &&[&Token]| item.last().is_some_and(|token| token.is("*"));
    let before = items.iter().position(is_star).unwrap_or(items.len());
    let after = items.iter().rev().position(is_star).unwrap_or(0);
    let column = |index: usize| match count - index {
        _ if index < before => range(items[index]),
        left if left <= after => range(items[items.len() - left]),
        _ => Some(range(items.get(before)?)?.start..range(items[items.len() - after - 1])?.end),
    };
    (0..count).map(column).collect()
}
