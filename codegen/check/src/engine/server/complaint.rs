//! Puts a server's complaint in the terms of the statement as the user wrote it.

use std::ops::Range;

use super::{SentStatement, is_operand};
use crate::sql::SqlFault;
use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{extent, path_length};

impl SentStatement<'_> {
    /// The fault for a server's `message` and `hint`. `offset` is a byte of the text that was sent.
    pub(super) fn fault(
        &self,
        message: String,
        offset: Option<usize>,
        hint: Option<String>,
    ) -> SqlFault {
        let mut fault = SqlFault {
            message,
            range: offset.and_then(|offset| self.name_at(offset)),
            help: hint,
        };
        self.name_markers(&mut fault);
        if let Some(name) = self.mistyped_operand(&fault.message) {
            let declare = suggest_type(name, "integer");
            fault.help = Some(format!("{declare}, or cast it, as in `:{name}::interval`"));
        }
        if fault.range.is_none() {
            fault.range = quoted_name(&self.tokens, &fault.message);
        }
        fault
    }

    /// The written token, or the whole dotted name, that starts at a byte of the sent text.
    fn name_at(&self, offset: usize) -> Option<Range<usize>> {
        let (tokens, offset) = (&self.tokens, self.written_offset(offset));
        let found = tokens.iter().position(|token| token.range().end > offset);
        let at = found.unwrap_or(tokens.len() - 1);
        let length = path_length(&tokens[at..]).max(1);
        extent(&tokens[at..at + length])
    }

    /// Replaces each `$1` in the message by its parameter's name, and adds a place and advice where the server gave none.
    fn name_markers(&self, fault: &mut SqlFault) {
        // The highest comes first, since `$1` is also the start of `$10`.
        for (index, name) in self.numbered().rev() {
            let marker = format!("${}", index + 1);
            if !fault.message.contains(&marker) {
                continue;
            }
            fault.message = fault.message.replace(&marker, &format!("`:{name}`"));
            if fault.range.is_none() {
                let first_use = self.tokens.iter().find(|token| is_param(token, name));
                fault.range = first_use.map(Token::range);
            }
            if fault.help.is_none() {
                fault.help = Some(self.advice_for_param(name, &fault.message));
            }
        }
    }

    fn advice_for_param(&self, name: &str, message: &str) -> String {
        let mut pairs = self.tokens.windows(2);
        if !message.starts_with("syntax error") {
            suggest_type(name, "string")
        } else if pairs.any(|pair| pair[0].is("INTERVAL") && is_param(&pair[1], name)) {
            format!("`interval` takes only a constant; write `:{name}::integer * interval '1 day'`")
        } else {
            "a parameter can stand only where a value can".to_owned()
        }
    }

    /// The parameter that is likely the cause, if `message` is about types that do not fit.
    ///
    /// PostgreSQL gives an operand without a type that of the other one: in `current_date - :n`, a date.
    fn mistyped_operand(&self, message: &str) -> Option<&str> {
        let is_about_types = message.starts_with("operator ") || message.contains(" is of type ");
        if !is_about_types || self.numbered().next().is_none() {
            return None;
        }
        for (at, token) in self.tokens.iter().enumerate() {
            let is_cast = self.tokens.get(at + 1).is_some_and(|next| next.is("::"));
            if token.class == Class::Param
                && !is_cast
                && self.declared(token.name()).is_none()
                && is_operand(&self.tokens, at)
            {
                return Some(token.name());
            }
        }
        None
    }
}

fn is_param(token: &Token, name: &str) -> bool {
    token.class == Class::Param && token.name() == name
}

fn suggest_type(name: &str, ty: &str) -> String {
    format!("declare its type under `params`, as in `{name}: {ty}`")
}

/// Where the statement has the name that a message without a position quotes, as in "Unknown column 't.a'".
fn quoted_name(tokens: &[Token], message: &str) -> Option<Range<usize>> {
    let quoted = message.split(['\'', '"', '`']).nth(1);
    let path: Vec<_> = quoted
        .or_else(|| message.split(' ').find(|word| word.contains('.')))?
        .split('.')
        .collect();
    // The server puts the database's name before a table's or a function's.
    (0..path.len()).find_map(|skipped| {
        let path = &path[skipped..];
        let spells = |window: &&[Token]| {
            window
                .iter()
                .step_by(2)
                .zip(path)
                .all(|(token, name)| token.is_name() && token.name().eq_ignore_ascii_case(name))
        };
        let length = 2 * path.len() - 1;
        let unqualified = tokens
            .windows(length + 1)
            .filter(|window| !window[0].is("."))
            .map(|window| &window[1..]);
        unqualified
            .chain(tokens.windows(length))
            .find(spells)
            .and_then(extent)
    })
}
