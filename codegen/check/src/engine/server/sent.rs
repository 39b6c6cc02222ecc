//! One statement while a server is asked about it: as it was written, and as it is sent.

use std::collections::BTreeMap;

use toolwright_plan::{self as plan, Cast, Driver, Kind, Piece, Rendered};

use super::hints::{Hints, UseHint};
use super::params::{follow, is_operand};
use super::{PreparedStatement, Refusal, Server};
use crate::engine::Question;
use crate::sql::SqlFault;
use crate::sql::lexer::{Class, Token, tokens};
use crate::sql::placeholders::{Scanned, statement};
use crate::sql::syntax::Syntax;
use crate::sql::usage::Usage;

/// A statement as it was written, and as a call will send it.
pub(crate) struct SentStatement<'a> {
    question: Question<'a>,
    pub(super) driver: Driver,
    pub(super) tokens: Vec<Token<'a>>,
    scanned: Scanned<'a>,
    casts: BTreeMap<String, Cast>,
    pub(super) rendered: Rendered,
    /// The parameters, by the index that `rendered` has for them.
    pub(super) names: Vec<&'a str>,
}

impl<'a> SentStatement<'a> {
    pub fn new(question: Question<'a>, driver: Driver) -> Result<Self, SqlFault> {
        let scanned = statement(question.text, Some(driver))?;
        let mut sent = Self {
            question,
            driver,
            tokens: tokens(question.text, Some(driver))?,
            names: scanned.holes.iter().map(|hole| hole.name).collect(),
            scanned,
            casts: BTreeMap::new(),
            rendered: Rendered::default(),
        };
        sent.cast(&BTreeMap::new());
        Ok(sent)
    }

    /// The statement cut at its parameters, which get these `casts`.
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
        // A list is sent with one item, since its length changes no type.
        self.rendered = Rendered::new(&self.pieces(casts), self.driver, &|_| 1);
        self.casts.clone_from(casts);
    }

    /// Whether the parameter's marker has been given a cast.
    pub fn is_cast(&self, name: &str) -> bool {
        self.casts.contains_key(name)
    }

    /// The kind that `params` gives the parameter.
    pub fn declared(&self, name: &str) -> Option<&'a Kind> {
        self.question
            .declared
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, kind)| kind)
    }

    /// Whether the parameter is a list, as in `IN (:ids)`.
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
            if let Some(hint @ UseHint::Like { .. }) = self.hints().of(at)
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

    /// The text that a call sends.
    pub fn text(&self) -> &str {
        &self.rendered.text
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
            .filter(move |(_, bind)| has_numbered_markers && bind.role != plan::BindRole::Presence);
        values.map(|(index, bind)| (index, self.names[bind.param]))
    }

    /// Prepares the statement with the casts that it now has.
    pub fn describe(&self, server: &mut dyn Server) -> Result<PreparedStatement, Refusal> {
        let mut prepared = server.prepare(&self.rendered.text)?;
        // MariaDB does not describe the columns of a `RETURNING`, so a query of the same columns is prepared.
        if prepared.columns.is_empty()
            && let Some(query) = self.hints().returning()
        {
            prepared.columns = server.prepare(&query)?.columns;
        }
        Ok(prepared)
    }
}
