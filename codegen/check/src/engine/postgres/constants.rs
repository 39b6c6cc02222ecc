//! The values of constants in a parse tree, which prints them as the bytes that they have in memory.

use super::tree::ParseNode;
use super::type_of::{BYTEA, JSON, JSON_TYPES, JSONB, TEXT, UNKNOWN};

/// A value of varying length starts with that length.
const HEADER: usize = 4;
/// The first word of a `jsonb` that is an array with no items.
const EMPTY_JSONB_ARRAY: u32 = 0x4000_0000;

fn bytes(constant: &ParseNode) -> Vec<u8> {
    // The length comes first, and the bytes are in brackets. They are signed on most machines.
    let words = constant.list("constvalue").iter().skip(1);
    let numbers = words.filter_map(|word| word.text().parse::<i16>().ok());
    numbers.map(|number| number as u8).collect()
}

/// The value of a constant string.
pub(super) fn text(constant: &ParseNode) -> Option<String> {
    let bytes = bytes(constant);
    let text = match constant.number("consttype") {
        UNKNOWN => bytes.strip_suffix(&[0])?,
        TEXT => bytes.get(HEADER..)?,
        _ => return None,
    };
    String::from_utf8(text.to_vec()).ok()
}

/// Whether it is `'[]'` as JSON, or `'{}'` as an array.
pub(super) fn is_empty_list(constant: &ParseNode) -> bool {
    let bytes = bytes(constant);
    let Some(value) = bytes.get(HEADER..) else {
        return false;
    };
    match constant.number("consttype") {
        JSON => value
            .iter()
            .filter(|byte| !byte.is_ascii_whitespace())
            .eq(b"[]"),
        JSONB => {
            value == EMPTY_JSONB_ARRAY.to_le_bytes() || value == EMPTY_JSONB_ARRAY.to_be_bytes()
        }
        BYTEA => false,
        // An empty array has no dimensions, no bitmap of NULLs, and the type of its items.
        _ => {
            constant.number("constlen") == -1
                && matches!(value, [0, 0, 0, 0, 0, 0, 0, 0, _, _, _, _])
        }
    }
}

/// Whether it has no type of its own, or is JSON, and so could stand for any shape.
pub(super) fn has_no_plain_type(constant: &ParseNode) -> bool {
    let ty = constant.number("consttype");
    ty == UNKNOWN || JSON_TYPES.contains(&ty)
}
