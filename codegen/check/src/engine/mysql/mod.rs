//! MySQL and MariaDB, which tell nothing of parameters and convert whatever they are given.

mod catalog;
mod constraints;
mod definer;
mod describe;
mod link;
mod migrate;
mod params;
mod plan;
mod refusal;
mod session;
mod shapes;
mod tables;
mod throwaway;
mod types;

use std::collections::BTreeMap;

use toolwright_plan::{Kind, Param, Type, Verb};

pub use self::link::{MysqlColumn, MysqlLink};
use self::session::MysqlSession;
use super::Engine;
use super::findings::Findings;
use super::lock::{LockedParam, ServerType};
use super::server::programs::Programs;
use super::server::{
    Dialer, LiveServer, PreparedStatement, Refusal, SentStatement, Server, ServerEngine,
};
use crate::Diagnostic;
use crate::resources::DatasourceEntry;
use crate::sql::entry::SqlEntry;
use crate::sql::lexer::Token;
use crate::sql::statement::ToolStatement;
use crate::sql::{SqlFault, lookalikes};

pub(super) struct Mysql;

impl Engine for Mysql {
    /// It describes a procedure's result only when that runs.
    fn describes(&self, tokens: &[Token]) -> bool {
        !tokens.first().is_some_and(|first| first.is("CALL"))
    }

    /// A procedure can, and `TRUNCATE` does.
    fn may_commit(&self, verb: Verb) -> bool {
        matches!(verb, Verb::Call | Verb::Other)
    }

    fn tells_inserted_id(&self) -> bool {
        true
    }

    fn has_settings(&self) -> bool {
        false
    }

    fn containing(&self, name: &str) -> String {
        format!("CONCAT('%', :{name}, '%')")
    }

    fn warnings(&self, tokens: &[Token]) -> Vec<SqlFault> {
        lookalikes::between_conditions(tokens)
    }

    fn revise_columns(
        &self,
        tool: &SqlEntry,
        statement: &ToolStatement,
        params: &[Param],
        findings: &mut Findings,
    ) {
        follow_fractions(tool, statement, params, findings);
        keep_decimals(tool, statement, findings);
    }

    fn server(&self) -> Option<&dyn ServerEngine> {
        Some(self)
    }
}

impl ServerEngine for Mysql {
    fn connect(&self, url: &str, dialer: &dyn Dialer) -> Result<LiveServer, String> {
        let session = MysqlSession::new(dialer.mysql(url)?);
        Ok(LiveServer::new(session, None))
    }

    fn programs(&self) -> Programs {
        throwaway::programs()
    }

    fn start_throwaway(
        &self,
        datasource: &DatasourceEntry,
        dialer: Option<&dyn Dialer>,
    ) -> Option<Result<LiveServer, Diagnostic>> {
        throwaway::start(datasource, dialer?)
    }

    fn built_in(&self, name: &str) -> Option<Kind> {
        types::kind(name)
    }

    fn our_type(&self, ty: &ServerType, _: bool) -> Option<Type> {
        let kind = if ty.values.is_empty() {
            types::kind(&ty.name)?
        } else {
            Kind::Enum(ty.values.clone())
        };
        Some(kind.into())
    }

    fn quoted(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn cast_column(&self, name: &str, ty: &ServerType) -> String {
        match ty.name.as_str() {
            "geometry" => format!("ST_AsText({name}) AS {name}"),
            _ => format!("CAST({name} AS CHAR) AS {name}"),
        }
    }

    fn params(
        &self,
        server: &mut dyn Server,
        sent: &SentStatement,
        prepared: &mut PreparedStatement,
    ) -> Result<BTreeMap<String, LockedParam>, Refusal> {
        let params = params::from_neighbours(server, &sent.hints())?;
        if !prepared.columns.is_empty()
            && let Some(typed) = params::with_typed_numbers(server, sent, &params)?
        {
            for (column, typed) in prepared.columns.iter_mut().zip(typed.columns) {
                column.ty = typed.ty;
            }
        }
        Ok(params)
    }
}

/// MySQL described `id + :n` with an integer `n`. If `params` lets it have a fraction, so may the column.
fn follow_fractions(
    tool: &SqlEntry,
    statement: &ToolStatement,
    params: &[Param],
    findings: &mut Findings,
) {
    let uses = statement.uses();
    for Param { field, .. } in params {
        let is_operand = findings
            .params
            .get(&field.name)
            .is_some_and(|told| told.column.is_none());
        if !is_operand || !matches!(field.ty.kind, Kind::Float | Kind::Decimal) {
            continue;
        }
        for column in findings.columns.iter_mut().flatten() {
            let mut own = uses.iter().filter(|found| found.name == field.name);
            let written = tool
                .columns
                .iter()
                .find(|written| *written.name == *column.name);
            let stated = written.and_then(|written| written.ty.as_ref());
            let told = findings.params[&field.name].ty.as_ref();
            if matches!(column.ty.kind, Kind::Integer(_))
                && told.is_some_and(|told| matches!(told.kind, Kind::Integer(_)))
                && stated.is_none_or(|stated| stated.kind == field.ty.kind)
                && own.any(|found| column.span.range().contains(&found.span.range().start))
            {
                column.ty.kind = field.ty.kind.clone();
            }
        }
    }
}

/// MySQL describes what is computed from bare parameters as a float. With an earlier step's decimal, it is exact.
fn keep_decimals(tool: &SqlEntry, statement: &ToolStatement, findings: &mut Findings) {
    let is_decimal = |name: &str| {
        tool.given
            .iter()
            .any(|(own, ty)| own == name && ty.kind == Kind::Decimal)
    };
    let mut decimals = statement.uses();
    decimals.retain(|found| is_decimal(found.name));
    for column in findings
        .columns
        .iter_mut()
        .flatten()
        .filter(|column| column.ty.kind == Kind::Float)
    {
        let is_declared = tool
            .columns
            .iter()
            .any(|written| *written.name == *column.name && written.ty.is_some());
        if !is_declared
            && decimals
                .iter()
                .any(|found| column.span.range().contains(&found.span.range().start))
        {
            column.ty.kind = Kind::Decimal;
        }
    }
}
