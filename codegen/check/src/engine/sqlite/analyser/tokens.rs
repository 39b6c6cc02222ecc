//! The lexer as SQLite's analyser uses it: on any text, since its tokens serve to place errors.

use std::borrow::Cow;
use std::ops::Range;

use toolwright_plan::Driver;

use crate::sql::lexer::Lexer;
pub(super) use crate::sql::lexer::{Class, Token};
use crate::sql::syntax::Syntax;

impl Token<'_> {
    /// The byte after it.
    pub fn end(&self) -> usize {
        self.range().end
    }

    /// Whether it is one of these keywords or symbols.
    pub fn is_one_of(&self, texts: &[&str]) -> bool {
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
            if inner.contains(quote) {
                inner.replace(&quote.repeat(2), quote).into()
            } else {
                inner.into()
            }
        }
        _ => text.into(),
    }
}

pub(super) fn all(sql: &str) -> Vec<Token<'_>> {
    from(sql, 0).collect()
}

/// The tokens from byte `position` on, without blanks and comments.
pub(super) fn from(sql: &str, position: usize) -> impl Iterator<Item = Token<'_>> {
    let mut lexer = Lexer::new(sql, position, Syntax::of(Some(Driver::Sqlite)));
    std::iter::from_fn(move || {
        // A quote that is never closed takes all the rest, as it does for SQLite.
        Some(lexer.next()?.unwrap_or_else(|_| match lexer.rest() {
            rest if rest.starts_with('\0') => lexer.take_as(Class::Symbol, 1),
            rest if rest.starts_with('\'') => lexer.take_as(Class::String, rest.len()),
            rest => lexer.take_as(Class::Quoted, rest.len()),
        }))
    })
}

/// Each token with the number of parentheses around it. A parenthesis counts as outside itself.
pub(super) fn with_depth<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = (usize, &'t Token<'a>)> {
    tokens.iter().scan(0usize, |open, token| {
        *open = open.saturating_sub(token.is(")").into());
        let depth = *open;
        *open += usize::from(token.is("("));
        Some((depth, token))
    })
}

/// The bytes that select each of a valid statement's `count` result columns.
pub(super) fn result_columns(tokens: &[Token], count: usize) -> Vec<Option<Range<usize>>> {
    const ENDS: [&str; 10] = [
        "FROM",
        "WHERE",
        "GROUP",
        "HAVING",
        "ORDER",
        "LIMIT",
        "UNION",
        "EXCEPT",
        "INTERSECT",
        ";",
    ];
    let outer: Vec<_> = with_depth(tokens)
        .filter(|(depth, _)| *depth == 0)
        .map(|(_, token)| token)
        .collect();
    let find = |word| outer.iter().position(|token| token.is(word));
    let Some(start) = find("RETURNING").or_else(|| find("SELECT")) else {
        return vec![None; count];
    };
    let list = &outer[start + 1..];
    let list = &list[list
        .iter()
        .take_while(|token| token.is_one_of(&["DISTINCT", "ALL"]))
        .count()..];
    // The FROM of `IS DISTINCT FROM` ends nothing.
    let ends =
        |at: &usize| list[*at].is_one_of(&ENDS) && !list[at.saturating_sub(1)].is("DISTINCT");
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
