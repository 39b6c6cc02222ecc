//! One call of a statement, in a form that can move to another thread.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde_json::json;
use toolwright_plan::judge::forms;
use toolwright_plan::{
    self as plan, Bind, BindRole, BoundPart, Driver, Field, Kind, NullTest, Param, Piece, Rendered,
    Type,
};

use super::Clock;
use super::renderings::Renderings;
use super::transaction::{FlowCalls, Transaction};
use crate::core::call::{Outlet, Via};
use crate::value::Datum;
use crate::{Error, Result};

/// What all calls of one tool share.
pub(crate) struct Statement {
    pub sql: plan::Statement,
    params: Vec<Field>,
    /// The type of its result.
    pub output: Type,
    /// The type of one row.
    pub row: Type,
    /// For each column, its name as JSON and a colon.
    pub json_keys: Vec<String>,
    /// What a row's keys add to its JSON. `None` if there are more keys inside its values.
    pub key_bytes: Option<usize>,
    /// Whether it is known to change nothing.
    pub reads: bool,
    rendered: Renderings,
    #[cfg(feature = "sqlite-standalone")]
    pub pace: super::sqlite::Pace,
    /// Whether a server has refused it in a read-only transaction.
    #[cfg_attr(not(any(feature = "postgres", feature = "mysql")), allow(dead_code))]
    pub is_known_to_write: AtomicBool,
    /// Whether a server has refused it with the types of its plan, so that calls behind a pooler ask for them.
    #[cfg(feature = "postgres")]
    pub must_ask_types: AtomicBool,
    /// Where the calls of its tool take turns, once they have conflicted again and again.
    #[cfg(feature = "_sql-server")]
    pub queue: tokio::sync::Mutex<()>,
}

impl Statement {
    pub fn new(sql: &plan::Statement, params: &[Param], reads: bool) -> Self {
        let params = match &sql.step {
            Some(step) => step.inputs.iter().map(|(field, _)| field.clone()).collect(),
            None => params.iter().map(|param| param.field.clone()).collect(),
        };
        let columns = sql.columns.as_deref().unwrap_or_default();
        let json_keys: Vec<_> = columns
            .iter()
            .map(|field| format!("{}:", json!(field.name)))
            .collect();
        let has_inner_keys = columns
            .iter()
            .any(|field| matches!(field.ty.kind, Kind::Object(_) | Kind::Array(_)));
        Self {
            sql: sql.clone(),
            params,
            output: sql.output(),
            row: sql.row(),
            key_bytes: (!has_inner_keys).then(|| json_keys.iter().map(|key| key.len() + 1).sum()),
            json_keys,
            reads,
            rendered: Renderings::of(&sql.pieces),
            #[cfg(feature = "sqlite-standalone")]
            pace: Default::default(),
            is_known_to_write: AtomicBool::new(false),
            #[cfg(feature = "postgres")]
            must_ask_types: AtomicBool::new(false),
            #[cfg(feature = "_sql-server")]
            queue: Default::default(),
        }
    }

    /// The arguments with an integer for each string of digits. MySQL would compare the text as a float.
    pub fn bindable(&self, mut arguments: Vec<Datum>) -> Result<Vec<Datum>> {
        for (datum, Field { name, ty, .. }) in arguments.iter_mut().zip(&self.params) {
            let wrong =
                || Error::invalid_arguments(format_args!("`{name}` must be {}", Kind::Digits));
            parse_digits(datum, &ty.kind).ok_or_else(wrong)?;
        }
        Ok(arguments)
    }
}

fn parse_digits(datum: &mut Datum, kind: &Kind) -> Option<()> {
    match (&mut *datum, kind) {
        (Datum::Text(digits), Kind::Digits) => {
            *datum = digits
                .parse()
                .map(Datum::Int)
                .or(digits.parse().map(Datum::UInt))
                .ok()?
        }
        (Datum::List(items), Kind::Array(item)) if item.kind == Kind::Digits => {
            items
                .iter_mut()
                .try_for_each(|each| parse_digits(each, &item.kind))?;
        }
        _ => {}
    }
    Some(())
}

/// Whether an argument is a date with a time of day, or a list that has one.
fn has_time(argument: &Datum) -> bool {
    match argument {
        Datum::Text(text) => {
            text.contains(':')
                && (forms::date_time(text).is_some() || forms::timestamp(text).is_some())
        }
        Datum::List(items) => items.iter().any(has_time),
        _ => false,
    }
}

fn require_room(rendered: &Rendered, driver: Driver, most: usize) -> Result<()> {
    match rendered.binds.len() {
        count if count > most => Err(Error::invalid_arguments(format_args!(
            "the lists hold too many items: {driver} takes {most} values in one statement, not {count}"
        ))),
        _ => Ok(()),
    }
}

pub(crate) struct Request {
    pub statement: Arc<Statement>,
    pub arguments: Vec<Datum>,
    pub read_only: bool,
    pub max_rows: u64,
    pub max_bytes: usize,
    /// For a model, `max_bytes` is for the result's JSON, keys and all. For a program it is for the values alone.
    pub via: Via,
    /// Whether its result goes only to later steps.
    pub is_passed_on: bool,
    pub clock: Clock,
    /// Whether the write is past the point where a time-out or a lost connection surely undoes it.
    pub may_be_applied: AtomicBool,
    /// The id that the statement has generated, where the database tells it.
    pub inserted_id: AtomicU64,
    /// Set if the call is more than one statement by itself. `statement` is then its last, and `arguments` are the tool's.
    pub transaction: Option<Box<Transaction>>,
    /// Set if the rows go there as they come. `max_bytes` is then for each row, and the call has a `transaction`.
    pub outlet: Option<Arc<Outlet>>,
}

/// The value for one marker.
pub(super) struct Argument<'a> {
    pub name: &'a str,
    pub datum: &'a Datum,
    pub ty: &'a Type,
}

impl Argument<'_> {
    /// Its JSON, which is how a list or an object is stored where the database has no type for it.
    pub fn json(&self) -> String {
        self.datum.to_json_text(self.ty)
    }

    /// The message leaves the value out, since a hidden parameter may hold a credential.
    pub fn refused(&self, why: impl std::fmt::Display) -> Error {
        Error::invalid_arguments(format_args!("`{}` {why}", self.name))
    }
}

impl Request {
    /// Whether it is known to change nothing, or must not.
    pub fn only_reads(&self) -> bool {
        self.read_only || self.is_stream() || (self.statement.reads && self.flow_calls().is_none())
    }

    /// The calls to make, if it stands for the transaction of a flow.
    pub fn flow_calls(&self) -> Option<&FlowCalls> {
        self.transaction.as_ref()?.calls.as_ref()
    }

    /// A request for one statement under the same limits.
    pub fn part(&self, statement: &Arc<Statement>, arguments: Vec<Datum>) -> Self {
        Self {
            statement: statement.clone(),
            arguments,
            may_be_applied: AtomicBool::new(false),
            inserted_id: AtomicU64::new(0),
            transaction: None,
            outlet: None,
            ..*self
        }
    }

    /// The statement for `driver`, which takes `most` values in one.
    pub fn render(&self, driver: Driver, most: usize) -> Result<Cow<'_, Rendered>> {
        let Statement { sql, rendered, .. } = &*self.statement;
        let render = || self.render_pieces(&sql.pieces, driver);
        let by_value = sql.dates_by_value.as_ref().filter(|form| {
            form.params
                .iter()
                .any(|param| has_time(&self.arguments[*param]))
        });
        let rendered = match by_value {
            Some(form) => Cow::Owned(self.render_pieces(&form.pieces, driver)),
            None => rendered.get(driver, |test| self.is_null(test), render),
        };
        require_room(&rendered, driver, most)?;
        Ok(rendered)
    }

    /// Renders the statement with the locking `clause` of each query that can take one.
    #[cfg(feature = "_sql-server")]
    pub fn render_locking(
        &self,
        driver: Driver,
        most: usize,
        clause: fn(plan::Reading) -> Option<&'static str>,
    ) -> Result<Rendered> {
        let mut pieces = self.statement.sql.pieces.clone();
        for piece in &mut pieces {
            if let Piece::Lock(reading) = piece
                && let Some(clause) = clause(*reading)
            {
                *piece = Piece::Text(format!(" {clause} "));
            }
        }
        let rendered = self.render_pieces(&pieces, driver);
        require_room(&rendered, driver, most)?;
        Ok(rendered)
    }

    fn render_pieces(&self, pieces: &[Piece], driver: Driver) -> Rendered {
        let params = &self.statement.params;
        let shape = |param: usize| match (&self.arguments[param], &params[param].ty.kind) {
            (Datum::List(items), _) => items.len(),
            (Datum::Text(chosen), Kind::Enum(all)) => {
                all.iter().position(|one| one == chosen).unwrap_or(0)
            }
            _ => 0,
        };
        Rendered::with_nulls(pieces, driver, &shape, &|test| self.is_null(test))
    }

    /// Whether the argument that `test` asks about is NULL to the database or, for `:name.given`, is left out.
    #[inline]
    fn is_null(&self, test: &NullTest) -> bool {
        let argument = &self.arguments[test.param];
        if test.asks_given {
            matches!(argument, Datum::Null)
        } else {
            argument.is_null_for(&self.statement.params[test.param].ty)
        }
    }

    pub(super) fn argument(&self, bind: Bind) -> Argument<'_> {
        let Field { name, ty, .. } = &self.statement.params[bind.param];
        let (datum, ty) = match (&self.arguments[bind.param], &ty.kind, bind.part) {
            (Datum::Null, ..) if bind.role == BindRole::Given => (&Datum::Bool(false), ty),
            (datum, ..) if bind.role != BindRole::Given && datum.is_null_for(ty) => {
                (&Datum::Null, ty)
            }
            _ if matches!(bind.role, BindRole::Presence | BindRole::Given) => {
                (&Datum::Bool(true), ty)
            }
            (Datum::List(items), Kind::Array(item), BoundPart::Item(index)) => {
                (&items[index], &**item)
            }
            (datum, ..) => (datum, ty),
        };
        Argument { name, datum, ty }
    }

    pub fn may_be_applied(&self) -> bool {
        self.may_be_applied.load(SeqCst)
    }

    pub fn set_may_be_applied(&self, may_be_applied: bool) {
        self.may_be_applied.store(may_be_applied, SeqCst);
    }

    /// The row limit, unless a condition must judge the rows beyond it too.
    pub fn rows_to_read(&self) -> u64 {
        match &self.statement.sql.success {
            Some(success) if success.path.may_pass_first_item() => u64::MAX,
            _ => self.max_rows,
        }
    }

    /// How many rows a server need send at most: those to read, and one that shows that there are more.
    #[cfg(feature = "_sql-server")]
    pub fn rows_to_fetch(&self) -> Option<u64> {
        let is_list = self.statement.sql.returns == toolwright_plan::Returns::Many;
        let rows = self.rows_to_read();
        (is_list && rows < i64::MAX as u64).then(|| rows + 1)
    }
}
