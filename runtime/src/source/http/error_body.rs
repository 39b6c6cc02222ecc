//! The JSON of a failed reply: what an error keeps of it, and its type by the API's document.

use toolwright_plan::{Http, Kind};

use super::HttpSource;
use crate::Error;
use crate::client::Peer;
use crate::error::Body;
use crate::value::{Conformer, Datum, ExactJson};

/// Errors are cloned and kept, so a body has less room than a result.
pub(super) const MOST_BYTES: usize = 1 << 20;

/// `error` with `reply` as its body, if that is JSON and not too large.
#[cold]
pub(super) fn attach(error: Error, reply: &str, http: &Http, peer: &Peer) -> Error {
    if reply.len() > MOST_BYTES {
        return error;
    }
    let typed_by = http.errors.as_ref().map(|errors| errors.tool.clone());
    let blanked = peer.secrets.blank_json(reply);
    error.with_body(blanked.map(|text| Body::new(text, typed_by)))
}

impl HttpSource {
    /// The body of `error` as the type of the tool's `errors`, if it is a reply to this tool and fits.
    pub(crate) fn error_body(&self, error: &Error) -> Option<Datum> {
        let errors = self.http.errors.as_ref()?;
        if error.body_typed_by()? != errors.tool {
            return None;
        }
        let json = ExactJson::parse(error.body_text()?).ok()?;
        let (Kind::Union(union), false) = (&errors.ty.kind, errors.variants.is_empty()) else {
            return Conformer::exact_reply(json, &errors.ty).ok();
        };
        if let Some(index) = errors.variant_for(error.status())
            && let Ok(datum) = Conformer::exact_reply(json.clone(), &union.variants[index].ty)
        {
            return Some(Datum::variant(index, datum));
        }
        // The variant after the listed ones holds any JSON.
        Some(Datum::variant(union.variants.len(), json.into_datum()))
    }
}
