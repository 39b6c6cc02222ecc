//! The binary forms that we know, by PostgreSQL's types.

use sqlx::TypeInfo;
use sqlx::postgres::{PgTypeInfo, PgTypeKind};

/// Dates and times count from 2000-01-01, which is this many days after 1970-01-01.
pub(super) const EPOCH_DAYS: i64 = 10_957;
pub(super) const EPOCH_NANOSECONDS: i128 = EPOCH_DAYS as i128 * 86_400 * 1_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire<'a> {
    Bool,
    Int2,
    Int4,
    Int8,
    Oid,
    Float4,
    Float8,
    Numeric,
    Text,
    Bytea,
    Uuid,
    Json,
    Jsonb,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    Interval,
    Void,
    /// A record or an array whose bytes say which types it holds. The plan makes these of composites.
    Record,
    TaggedArray,
    Array(&'a PgTypeInfo),
}

impl<'a> Wire<'a> {
    pub fn of(info: &'a PgTypeInfo) -> Option<Self> {
        if let Some(wire) = Self::built_in(info.oid()?.0).filter(|wire| *wire != Self::TaggedArray)
        {
            return Some(wire);
        }
        match info.kind() {
            PgTypeKind::Domain(base) => Self::of(base),
            PgTypeKind::Array(item) => Some(Self::Array(item)),
            PgTypeKind::Enum(_) => Some(Self::Text),
            _ if info.name().rsplit('.').next() == Some("citext") => Some(Self::Text),
            _ => None,
        }
    }

    /// The numbers of the built-in types never change.
    pub fn built_in(oid: u32) -> Option<Self> {
        Some(match oid {
            16 => Self::Bool,
            17 => Self::Bytea,
            18 | 19 | 25 | 142 | 705 | 1042 | 1043 => Self::Text,
            20 => Self::Int8,
            21 => Self::Int2,
            23 => Self::Int4,
            26 => Self::Oid,
            114 => Self::Json,
            700 => Self::Float4,
            701 => Self::Float8,
            1082 => Self::Date,
            1083 => Self::Time,
            1114 => Self::Timestamp,
            1184 => Self::TimestampTz,
            1186 => Self::Interval,
            1266 => Self::TimeTz,
            1700 => Self::Numeric,
            2278 => Self::Void,
            2950 => Self::Uuid,
            3802 => Self::Jsonb,
            2249 => Self::Record,
            199
            | 1000
            | 1001
            | 1003
            | 1005
            | 1007
            | 1009
            | 1014..=1016
            | 1021
            | 1022
            | 1028
            | 1115
            | 1182
            | 1183
            | 1185
            | 1187
            | 1231
            | 1270
            | 2287
            | 2951
            | 3807 => Self::TaggedArray,
            _ => return None,
        })
    }
}

/// Takes `N` bytes off the front.
pub(super) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
