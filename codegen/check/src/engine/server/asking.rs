//! One statement while a server is asked about it: as it was written, and as it is sent.

use std::collections::BTreeMap;
use std::ops::Range;

use toolwright_plan::{self as plan, Cast, Driver, Kind, Piece, Rendered};

use super::hints::{Hint, Hints};
use super::params::{follow, is_operand};
use super::{Prepared, Question, Refusal, Server};
use crate::sql::SqlFault;
use crate::sql::lexer::{Class, Token, tokens};
use crate::sql::outline::{extent, path_length};
use crate::sql::placeholders::{Scanned, statement};
use crate::sql::syntax::Syntax;
use crate::sql::usage::Usage;

/// A statement as it was written, and as a call will send it.
pub(crate) struct Asking<'a> {
    question: Question<'a>,
    pub(super) driver: Driver,
    pub(super) tokens: Vec<Token<'a>>,
    scanned: Scanned<'a>,
    casts: BTreeMap<String, Cast>,
    pub(super) rendered: Rendered,
    /// The parameters, by the index that `rendered` has for them.
    pub(super) names: Vec<&'a str>,
}

impl<'a> Asking<'a> {
    pub fn new(question: Question<'a>, driver: Driver) -> Result<Self, SqlFault> {
        let scanned = statement(question.text, Some(driver))?;
        let mut asking = Self {
            question,
            driver,
            tokens: tokens(question.text, Some(driver))?,
            names: scanned.holes.iter().map(|hole| hole.name).collect(),
            scanned,
            casts: BTreeMap::new(),
            rendered: Rendered::default(),
        };
        asking.cast(&BTreeMap::new());
        Ok(asking)
    }

    pub(super) fn pieces(&self, casts: &BTreeMap<String, Cast>) -> Vec<Piece> {
        self.scanned.cut(|index, hole| {
            let param = self
                .names
                .iter()
                .position(|name| *name == hole.name)
                .unwrap_or(index);
            vec![hole.piece(param, self.question.roles[index], false, casts)]
        })
    }

    /// Sets the casts of the parameters, by their names.
    pub fn cast(&mut self, casts: &BTreeMap<String, Cast>) {
        // Each list has one item.
        self.rendered = Rendered::new(&self.pieces(casts), self.driver, &|_| 1);
        self.casts.clone_from(casts);
    }

    pub fn is_cast(&self, name: &str) -> bool {
        self.casts.contains_key(name)
    }

    pub fn declared(&self, name: &str) -> Option<&'a Kind> {
        self.question
            .declared
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, kind)| kind)
    }

    pub fn is_list(&self, name: &str) -> bool {
        self.scanned
            .holes
            .iter()
            .any(|hole| hole.name == name && matches!(hole.usage, Usage::List { .. }))
    }

    /// Whether the parameter is compared with a column or stored in one, and not computed with.
    pub fn meets_column(&self, server: &mut dyn Server, name: &str) -> Result<bool, Refusal> {
        for (at, token) in self.tokens.iter().enumerate() {
            if token.class != Class::Param || token.name() != name || is_operand(&self.tokens, at) {
                continue;
            }
            if let Some(hint @ Hint::Like { .. }) = self.hints().of(at)
                && follow(server, hint)?.is_some_and(|found| found.column.is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The byte of the written statement that a byte of the sent one stands for.
    pub fn written_offset(&self, offset: usize) -> usize {
        let mut markers = self.rendered.placeholders.iter().zip(&self.scanned.holes);
        match markers.rfind(|(marker, _)| marker.start <= offset) {
            Some((marker, hole)) if offset < marker.end => hole.extent().start,
            Some((marker, hole)) => hole.extent().end + offset - marker.end,
            None => offset + self.scanned.body.start,
        }
    }

    pub fn hints(&self) -> Hints<'_, 'a> {
        Hints {
            text: self.question.text,
            tokens: &self.tokens,
        }
    }

    pub fn question(&self) -> Question<'a> {
        self.question
    }

    /// Each `$n` that stands for a value, as its index and its parameter.
    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = (usize, &'a str)> {
        let binds = self.rendered.binds.iter().enumerate();
        let has_numbered_markers = Syntax::of(Some(self.driver)).postgres_forms;
        let values = binds
            .filter(move |(_, bind)| has_numbered_markers && bind.role != plan::Role::Presence);
        values.map(|(index, bind)| (index, self.names[bind.param]))
    }

    pub fn describe(&self, server: &mut dyn Server) -> Result<Prepared, Refusal> {
        let mut prepared = server.prepare(&self.rendered.text)?;
        if let Some(query) = self
            .hints()
            .returning()
            .filter(|_| prepared.columns.is_empty())
        {
            prepared.columns = server.prepare(&query)?.columns;
        }
        Ok(prepared)
    }

    /// The server's complaint, in the terms of the statement as it was written.
    pub(super) fn fault(
        &self,
        mut message: String,
        offset: Option<usize>,
        hint: Option<String>,
    ) -> SqlFault {
        let tokens = &self.tokens[..];
        let mut range = offset.and_then(|offset| {
            let offset = self.written_offset(offset);
            let at = tokens
                .iter()
                .position(|token| token.range().end > offset)
                .unwrap_or(tokens.len() - 1);
            extent(&tokens[at..at + path_length(&tokens[at..]).max(1)])
        });
        let mut help = hint;
        for (index, name) in self.numbered().rev() {
            let marker = format!("${}", index + 1);
            if message.contains(&marker) {
                message = message.replace(&marker, &format!("`:{name}`"));
                let uses = |token: &&Token| token.class == Class::Param && token.name() == name;
                range = range.or_else(|| tokens.iter().find(uses).map(Token::range));
                let in_interval = tokens
                    .windows(2)
                    .any(|pair| pair[0].is("INTERVAL") && uses(&&pair[1]));
                help = help.or(Some(match (message.starts_with("syntax error"), in_interval) {
                    (true, true) => format!(
                        "`interval` takes only a constant; write `:{name}::integer * interval '1 day'`"
                    ),
                    (true, false) => "a parameter can stand only where a value can".to_owned(),
                    (false, _) => suggest_type(name, "string"),
                }));
            }
        }
        // PostgreSQL gives an operand the type of the other one: in `current_date - :n`, a date.
        if self.numbered().next().is_some()
            && (message.starts_with("operator ") || message.contains(" is of type "))
        {
            let is_bare = |at: &usize| {
                tokens[*at].class == Class::Param
                    && !tokens.get(at + 1).is_some_and(|next| next.is("::"))
            };
            let mut bare = (0..tokens.len())
                .filter(is_bare)
                .filter(|at| self.declared(tokens[*at].name()).is_none());
            if let Some(at) = bare.find(|at| is_operand(tokens, *at)) {
                let name = tokens[at].name();
                help = Some(
                    suggest_type(name, "integer")
                        + &format!(", or cast it, as in `:{name}::interval`"),
                );
            }
        }
        let range = range.or_else(|| quoted_name(tokens, &message));
        SqlFault {
            message,
            range,
            help,
        }
    }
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
