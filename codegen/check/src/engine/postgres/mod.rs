//! PostgreSQL, which tells the type of each parameter and column, and shows how it has parsed a statement.

mod access;
mod catalog;
mod convert;
mod declared;
mod link;
mod markers;
pub mod migrate;
mod nulls;
mod policies;
mod search_path;
mod session;
#[cfg(all(unix, feature = "postgres"))]
mod socket;
mod stores;
pub mod supabase;
pub mod throwaway;
mod tree;
mod types;

use std::collections::BTreeMap;

pub use link::{Described, DescribedColumn, Link, LinkError, ServerError};
pub use session::Session;
use toolwright_plan::{Cast, Kind, MarkerType, Param, Piece, Statement, Type, Verb};

use super::Engine;
use super::findings::Findings;
use super::lock::{LockedColumn, LockedParam, ServerType};
use super::server::{Asking, Prepared, Refusal, Server, ServerEngine, hinted};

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

    fn describe(&self, server: &mut dyn Server, asking: &mut Asking) -> Result<Prepared, Refusal> {
        declared::describe(server, asking)
    }

    /// The server gives the types. A parameter's neighbours add only its column, and whether that takes NULL.
    fn params(
        &self,
        server: &mut dyn Server,
        asking: &Asking,
        prepared: &mut Prepared,
    ) -> Result<BTreeMap<String, LockedParam>, Refusal> {
        let mut params = hinted(server, &asking.hints(), |_, _, hinted| Some(hinted))?;
        params.retain(|name, _| asking.numbered().any(|(_, marked)| marked == name));
        for (index, name) in asking.numbered() {
            let param = params.entry(name.to_owned()).or_default();
            param.catalog_type = prepared.catalog_types.get(index).cloned();
            // In a comparison the server takes any composite, so the column says which.
            if prepared.params[index].name.trim_end_matches("[]") == "record"
                && !param.ty.fields.is_empty()
            {
                let brackets =
                    if prepared.params[index].item().is_some() && param.ty.item().is_none() {
                        "[]"
                    } else {
                        ""
                    };
                param.ty.name += brackets;
                param.catalog_type = None;
                continue;
            }
            (param.ty, param.is_cast) = (prepared.params[index].clone(), asking.is_cast(name));
            if param.is_cast {
                param.column = None;
            }
        }
        Ok(params)
    }
}
