//! Tools in the forms that providers and other crates have for them.

#[cfg(feature = "chrono")]
mod chrono_0_4;
pub(crate) mod dialect;
#[cfg(feature = "rig-0_44")]
pub mod rig_0_44;
#[cfg(feature = "rust_decimal")]
mod rust_decimal_1;
#[cfg(feature = "_sqlx")]
pub mod sqlx_0_9;
#[cfg(feature = "otel")]
pub mod telemetry;
#[cfg(feature = "time")]
mod time_0_3;
#[cfg(feature = "uuid")]
mod uuid_1;

/// The error for a value of ours that another crate's type has no room for.
#[cfg(any(feature = "chrono", feature = "rust_decimal", feature = "time"))]
fn cannot_hold(value: &impl std::fmt::Display) -> crate::Error {
    crate::Error::failed(format_args!(
        "it cannot hold {} exactly",
        crate::value::clipped(&value.to_string())
    ))
}
