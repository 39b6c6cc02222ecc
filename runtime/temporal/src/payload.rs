//! JSON text as a payload of Temporal's, and the names under which runs are stored.

use temporalio_common::data_converters::{
    PayloadConversionError, SerializationContext, TemporalDeserializable, TemporalSerializable,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

/// The entry of a run's memo that never changes.
pub(crate) const HEADER: &str = "toolwright";
/// The entry of a run's memo that tells how far it has come.
pub(crate) const PROGRESS: &str = "toolwright_progress";

/// It passes unparsed, so that every digit of a number stays, and Temporal's own tools show it as JSON.
pub(crate) struct Json(pub String);

impl TemporalSerializable for Json {
    fn to_payload(&self, _: &SerializationContext<'_>) -> Result<Payload, PayloadConversionError> {
        Ok(Payload {
            metadata: [("encoding".to_owned(), b"json/plain".to_vec())].into(),
            data: self.0.clone().into_bytes(),
            ..Payload::default()
        })
    }
}

impl TemporalDeserializable for Json {
    fn from_payload(
        _: &SerializationContext<'_>,
        payload: Payload,
    ) -> Result<Self, PayloadConversionError> {
        match String::from_utf8(payload.data) {
            Ok(text) => Ok(Self(text)),
            Err(fault) => Err(PayloadConversionError::EncodingError(fault.into())),
        }
    }
}
