//! PostgreSQL, which tells the type of each parameter and column, and shows how it has parsed a statement.

mod access;
mod catalog;
mod constants;
mod constraints;
mod control;
mod convert;
mod declared;
mod describe;
mod fetch_tree;
mod link;
mod markers;
mod migrate;
mod nulls;
mod plan;
mod policies;
mod refusal;
mod scratch;
mod search_path;
mod session;
mod shapes;
#[cfg(all(unix, feature = "postgres"))]
mod socket;
mod stores;
mod supabase;
mod tables;
mod throwaway;
mod tree;
mod type_of;
mod types;

use std::collections::BTreeMap;

use toolwright_plan::{Cast, Kind, MarkerType, Param, Piece, Statement, Type, Verb};

pub use self::link::{Described, DescribedColumn, PostgresLink};
use self::session::PostgresSession;
use super::Engine;
use super::findings::Findings;
use super::lock::{LockedColumn, LockedParam, ServerType};
use super::server::programs::Programs;
use super::server::{
    Dialer, LiveServer, PreparedStatement, Refusal, SentStatement, Server, ServerEngine, hinted,
    item_columns,
};
use crate::Diagnostic;
use crate::resources::DatasourceEntry;

pub(super) struct Postgres;

impl Engine for Postgres {
    fn is_strictly_typed(&self) -> bool {
        true
    }

    fn cast(&self, kind: &Kind) -> Option<&'static str> {
        types::cast(kind)
    }

    fn convert_result(&self, pieces: Vec<Piece>, verb: Verb, list: &str) -> Vec<Piece> {
        convert::wrap(pieces, verb, list)
    }

    fn carry_types(&self, planned: &mut Statement, params: &[Param], findings: &Findings) {
        markers::carry(planned, params, findings);
    }

    fn server(&self) -> Option<&dyn ServerEngine> {
        Some(self)
    }
}

impl ServerEngine for Postgres {
    fn connect(&self, url: &str, dialer: &dyn Dialer) -> Result<LiveServer, String> {
        let session = PostgresSession::new(dialer.postgres(url)?);
        Ok(LiveServer::new(session, None))
    }

    fn programs(&self) -> Programs {
        throwaway::programs()
    }

    /// It is reached over a plain socket, so a build can start one too.
    fn start_throwaway(
        &self,
        datasource: &DatasourceEntry,
        _: Option<&dyn Dialer>,
    ) -> Option<Result<LiveServer, Diagnostic>> {
        throwaway::start(datasource)
    }

    fn advice_for_a_build(&self, datasource: &DatasourceEntry) -> Option<String> {
        throwaway::advice(datasource)
    }

    fn is_stand_in(&self, datasource: &DatasourceEntry, table: &str) -> bool {
        supabase::owns(table) && datasource.has_supabase_stand_ins()
    }

    fn built_in(&self, name: &str) -> Option<Kind> {
        types::native(name)
    }

    fn our_type(&self, ty: &ServerType, is_result: bool) -> Option<Type> {
        Some(types::ours(ty, is_result, false))
    }

    fn quoted(&self, name: &str) -> String {
        convert::quoted(name)
    }

    fn cast_column(&self, name: &str, _: &ServerType) -> String {
        format!("{name}::text")
    }

    fn cast_param(&self, param: &LockedParam) -> Option<Cast> {
        convert::param(param)
    }

    fn marker(&self, param: &LockedParam) -> Option<MarkerType> {
        markers::type_of(&param.ty)
    }

    fn select_list(&self, columns: &[LockedColumn]) -> Option<String> {
        convert::select_list(columns)
    }

    fn agrees(&self, declared: &Kind, ty: &ServerType, is_list: bool) -> bool {
        declared::agrees(declared, ty, is_list)
    }

    fn describe(
        &self,
        server: &mut dyn Server,
        sent: &mut SentStatement,
    ) -> Result<PreparedStatement, Refusal> {
        declared::describe(server, sent)
    }

    /// The server gives the types. A parameter's neighbours add only its column, and whether that takes NULL.
    fn params(
        &self,
        server: &mut dyn Server,
        sent: &SentStatement,
        prepared: &mut PreparedStatement,
    ) -> Result<BTreeMap<String, LockedParam>, Refusal> {
        let mut params = hinted(server, &sent.hints(), |_, _, hinted| Some(hinted))?;
        params.retain(|name, _| sent.numbered().any(|(_, marked)| marked == name));
        for (index, name) in sent.numbered() {
            let param = params.entry(name.to_owned()).or_default();
            param.catalog_type = prepared.catalog_types.get(index).cloned();
            let told = &prepared.params[index];
            // In a comparison the server takes any composite, as a `record`. So the column's type says which.
            if told.name.trim_end_matches("[]") == "record" && !param.ty.fields.is_empty() {
                if told.item().is_some() && param.ty.item().is_none() {
                    param.ty.name += "[]";
                }
                param.catalog_type = None;
                continue;
            }
            param.ty = told.clone();
            param.is_cast = sent.is_cast(name);
            if param.is_cast {
                param.column = None;
            }
        }
        let kind = |ty: &ServerType| types::ours(ty, false, false).kind;
        for (name, told) in item_columns(server, &sent.hints())? {
            // After a cast to another type, the column's Rust type would not fit the items.
            if let Some(param) = params.get_mut(name)
                && param.column.is_none()
                && param.item_column.is_none()
                && param
                    .ty
                    .item()
                    .is_some_and(|item| kind(&item) == kind(&told.ty))
            {
                param.item_column = told.column;
            }
        }
        Ok(params)
    }
}
