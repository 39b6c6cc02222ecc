//! The one trait behind which a datasource's statements are checked, and the answerers that have no database.

use toolwright_plan::{self as plan, Driver, Kind, ServerVersion};

use super::analysis::Analysis;
use super::constraints::Constraints;
use super::lock::LockedType;
use super::server::{CommentRow, SchemaColumn};
use super::shape::WantedShape;
use crate::input::tree::Text;
use crate::sql::SqlFault;
use crate::{Diagnostic, Report, Span};

/// A statement to ask a database about.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Question<'a> {
    /// The SQL, with `:name` parameters and no choices.
    pub text: &'a str,
    /// The role that the plan gives each of those parameters, in order.
    pub roles: &'a [plan::BindRole],
    /// The parameters that have a type under `params`.
    pub declared: &'a [(String, Kind)],
    /// The columns whose shapes are wanted.
    pub shapes: &'a [WantedShape],
}

/// What a schema has.
pub(crate) struct SchemaOutline {
    /// Each table or view, with each of its columns.
    pub columns: Vec<(String, String)>,
    /// The statements that create them, with their comments.
    pub scripts: Vec<crate::resources::scripts::Placed>,
}

/// What a database tells an editor of its tables and views.
#[derive(Clone)]
pub(crate) struct Listing {
    pub columns: Vec<SchemaColumn>,
    pub comments: Vec<CommentRow>,
}

/// Why a statement has no analysis.
pub(crate) enum Failure {
    /// The statement is wrong, and the caller reports that at its place.
    Fault(SqlFault),
    /// The cause is in the report already.
    Reported,
}

impl From<SqlFault> for Failure {
    fn from(fault: SqlFault) -> Self {
        Self::Fault(fault)
    }
}

/// What answers for one datasource: SQLite in process, the lock file's reader, or a server that is being locked.
pub(crate) trait Answerer {
    /// What the database says of one of `tool`'s statements, which starts at `span`. `None` if it is not checked.
    fn answer(
        &self,
        tool: &Text,
        question: Question,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure>;

    /// The tables of a database that is at hand, as SQLite's is.
    fn outline(&self) -> Option<SchemaOutline> {
        None
    }

    /// Its columns with their types, if there is a database to ask. This may start a throw-away server.
    fn listing(&self) -> Option<Listing> {
        None
    }

    /// What the database says of a key under `types`. Without an answer, a fault has been reported.
    fn describe_type(&self, key: &Text, report: &mut Report) -> Option<LockedType>;

    /// The schema's constraints, for the entry of `violations` at `span`. `None` if the datasource is not checked.
    fn constraints(&self, span: &Span, report: &mut Report)
    -> Result<Option<Constraints>, Failure>;

    /// The driver, if it has to connect to find that out.
    fn connected_driver(&self, _: &mut Report) -> Option<Driver> {
        None
    }

    /// Whether [`Self::answer`] itself refuses the kinds of statement that a tool cannot run.
    fn judges_verbs(&self) -> bool {
        false
    }

    /// The newest server whose answer it has given.
    fn checked_on(&self) -> Option<ServerVersion> {
        None
    }
}

/// What a key under `types` names, as a word for messages.
pub(super) fn sort_of_key(key: &str) -> &'static str {
    if key.contains('.') { "column" } else { "type" }
}

/// The error for a key under `types` that the database does not know.
pub(super) fn unknown_key(key: &Text) -> Diagnostic {
    Diagnostic::error(format!("the database has no {} `{key}`", sort_of_key(key)))
        .at(key.span())
        .help("name a `table.column`, a `composite.field`, an enum, a domain, or a built-in type such as `uuid`, `numeric` or `timestamptz`")
}

/// A datasource with nothing to check against. A tool that uses it gets this warning.
pub(super) struct Unchecked(pub Diagnostic);

impl Answerer for Unchecked {
    fn answer(
        &self,
        _: &Text,
        _: Question,
        _: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        report.push(self.0.clone());
        Ok(None)
    }

    fn describe_type(&self, key: &Text, report: &mut Report) -> Option<LockedType> {
        let fault = Diagnostic::error(format!(
            "`{key}` cannot be looked up, since the datasource is not checked"
        ));
        report.push(
            fault
                .at(key.span())
                .help("give the datasource a `schema` or a `lock`"),
        );
        None
    }

    fn constraints(&self, _: &Span, _: &mut Report) -> Result<Option<Constraints>, Failure> {
        Ok(None)
    }
}

/// A datasource that cannot be used. It holds the error for a tool that tries, unless that is reported already.
pub(super) struct Unusable(pub Option<Diagnostic>);

impl Unusable {
    fn report(&self, report: &mut Report) {
        if let Some(fault) = &self.0 {
            report.push(fault.clone());
        }
    }
}

impl Answerer for Unusable {
    fn answer(
        &self,
        _: &Text,
        _: Question,
        _: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        self.report(report);
        Err(Failure::Reported)
    }

    fn describe_type(&self, _: &Text, report: &mut Report) -> Option<LockedType> {
        self.report(report);
        None
    }

    fn constraints(&self, _: &Span, report: &mut Report) -> Result<Option<Constraints>, Failure> {
        self.report(report);
        Err(Failure::Reported)
    }

    /// A second error about the statement would only distract from the datasource's.
    fn judges_verbs(&self) -> bool {
        true
    }
}
