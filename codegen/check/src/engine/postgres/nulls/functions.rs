//! The functions and operators that make no NULL of values.
//!
//! The catalog says only that a strict one gives NULL for NULL. Many give it for values too: `->>` for a missing key,
//! `substring` for a pattern that does not match, `to_char` and `extract(month ..)` for an infinite date.

use crate::engine::postgres::catalog::CatalogFunction;
use crate::engine::postgres::constants;
use crate::engine::postgres::tree::ParseNode;

/// What must have a value, for a call to have one.
#[derive(PartialEq)]
pub(super) enum Needs {
    Nothing,
    FirstArgument,
    AllArguments,
    /// It may be NULL even then.
    More,
}

const ALWAYS: &str = "concat json_build_array json_build_object jsonb_build_array jsonb_build_object num_nonnulls \
    num_nulls quote_nullable";

const OF_VALUES: &str = "abs age array_append array_cat array_prepend array_to_json array_to_string ascii bit_length \
    btrim cardinality cbrt ceil ceiling char_length character_length chr clock_timestamp current_database date \
    date_bin date_trunc decode degrees div encode exp floor gen_random_uuid host initcap isempty isfinite \
    json_array_length json_typeof jsonb_array_length jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_typeof \
    justify_days justify_hours justify_interval left length like_escape ln log log10 lower_inc lower_inf lpad ltrim \
    make_date make_interval make_time make_timestamp make_timestamptz masklen md5 mod nextval now octet_length overlay \
    phraseto_tsquery pi plainto_tsquery position pow power quote_ident quote_literal radians random regexp_count \
    regexp_like regexp_replace regexp_split_to_array repeat replace reverse right round row_to_json rpad rtrim setweight \
    sha256 sha512 sign similar_to_escape split_part sqrt starts_with statement_timestamp string_to_array strpos substr \
    timezone to_date to_hex to_json to_jsonb to_timestamp to_tsquery to_tsvector transaction_timestamp translate \
    trunc ts_headline ts_rank ts_rank_cd upper_inc upper_inf uuidv4 uuidv7 websearch_to_tsquery width_bucket";

/// Their constructors take NULL for an open end.
const RANGES: &str = "int4range int8range numrange daterange tsrange tstzrange";

const OPERATORS: &str = "= <> < <= > >= + - * / % ^ || & | << >> <<= >>= ~ ~* !~ !~* ~~ ~~* !~~ !~~* ^@ @> <@ && ? ?| ?& \
    -|- <-> <=> <#> <+>";

/// The extensions whose operators of those names give no NULL either.
const EXTENSIONS: &str = "citext hstore ltree pg_trgm vector";

const SETS_OF_VALUES: &str = "generate_series generate_subscripts json_array_elements json_each json_object_keys \
    jsonb_array_elements jsonb_each jsonb_object_keys regexp_split_to_table";

const EXPLICIT_CAST: i64 = 1;
const IMPLICIT_CAST: i64 = 2;
const TIME_TYPES: [i64; 2] = [1083, 1266];

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|each| each == name)
}

pub(super) fn needs(function: &CatalogFunction, call: &ParseNode) -> Needs {
    let (name, categories) = (
        function.name.as_str(),
        function.argument_categories.as_str(),
    );
    let all_if = |is_total: bool| {
        if is_total {
            Needs::AllArguments
        } else {
            Needs::More
        }
    };
    // Geometry has no answer for many pairs of shapes, and the sets of a select list are padded with NULL.
    if categories.contains('G')
        || call.is("funcretset")
        || call.is("opretset")
        || call.is("funcvariadic")
    {
        return Needs::More;
    }
    let is_known = function.is_built_in
        || function
            .extension
            .as_ref()
            .is_some_and(|own| is_among(own, EXTENSIONS));
    if call.has("opno") {
        return all_if(
            is_known
                && function
                    .operators
                    .iter()
                    .any(|operator| is_among(operator, OPERATORS)),
        );
    }
    if matches!(call.number("funcformat"), EXPLICIT_CAST | IMPLICIT_CAST) {
        // A JSON `null` is cast to NULL, and an infinite timestamp has no time of day.
        let from_json = function.is_built_in && categories.starts_with('U');
        return all_if(
            is_known && !from_json && !TIME_TYPES.contains(&call.number("funcresulttype")),
        );
    }
    match name {
        _ if !function.is_built_in => Needs::More,
        _ if is_among(name, ALWAYS) || is_among(name, RANGES) => Needs::Nothing,
        "concat_ws" | "format" => Needs::FirstArgument,
        // Of a range, these are its bounds.
        "lower" | "upper" => all_if(categories == "S"),
        "substring" => all_if(categories.chars().nth(1) == Some('N')),
        "extract" | "date_part" => all_if(is_monotonic_field(call.numbered("args", 1))),
        _ => all_if(is_among(name, OF_VALUES)),
    }
}

/// Whether the constant names a field that is infinite, and not NULL, for an infinite date.
fn is_monotonic_field(constant: &ParseNode) -> bool {
    let field = constants::text(constant)
        .unwrap_or_default()
        .to_ascii_lowercase();
    is_among(&field, "epoch year isoyear decade century millennium")
}

/// Whether no column of its rows is NULL, when it stands in `FROM`.
pub(super) fn gives_rows_of_values(function: &CatalogFunction) -> bool {
    function.is_built_in && is_among(&function.name, SETS_OF_VALUES)
}
