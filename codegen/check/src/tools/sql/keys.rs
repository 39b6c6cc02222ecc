//! The keys of a `sql` tool and of its steps.

use crate::input::tree::{Key, Shape};
use crate::tools::reply;
use crate::types;

pub(super) const MOST_ROWS: u64 = i64::MAX as u64;

pub(in crate::tools) const ROW_LIMIT: Key = Key::optional(
    "row_limit",
    Shape::Either(&[Shape::Count(1, MOST_ROWS), Shape::Keyword(&["none"])]),
    "How many rows a call gives at most.",
);

pub const KEYS: &[Key] = &[
    Key::optional(
        "datasource",
        Shape::Text,
        "The name of an entry of `datasources`.",
    ),
    Key::optional(
        "url",
        Shape::Text,
        "A database of the tool's own, in place of `datasource`.",
    ),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::SQL_PARAM)),
        "What the statement does not show of its parameters.",
    ),
    Key::optional(
        "steps",
        Shape::List(&Shape::Table(STEP)),
        "Statements that run in one transaction, in place of `sql`.",
    ),
    Key::optional(
        "isolation",
        Shape::Keyword(&["read_committed", "repeatable_read", "serializable"]),
        "How far its transaction is kept apart from others. A tool that writes what it reads is `serializable` by default.",
    ),
    Key::optional(
        "row",
        Shape::Text,
        "The name of its row's struct, which other tools can share.",
    ),
    BYPASS_POLICIES,
    VIOLATIONS,
];

/// A tool has this key, and so has each step.
const VIOLATIONS: Key = Key::optional(
    "violations",
    Shape::Map(&Shape::Text),
    "For a constraint's name, the code of the error when a call breaks it.",
);

/// A `vector` tool has this key too.
pub const BYPASS_POLICIES: Key = Key::optional(
    "bypass_policies",
    Shape::Flag,
    "Lets it reach tables whose row-level security does not bind it, and so all tenants' rows.",
);

/// The keys of one statement: a tool's own, or a step's.
pub const STATEMENT: &[Key] = &[
    Key::optional(
        "sql",
        Shape::Text,
        "One statement, with `:name` parameters.",
    ),
    Key::optional(
        "sql_file",
        Shape::Text,
        "The file that holds the statement, in place of `sql`.",
    ),
    Key::optional(
        "returns",
        Shape::Keyword(&["many", "one", "optional", "affected"]),
        "What a call gives.",
    ),
    ROW_LIMIT,
    Key::optional(
        "columns",
        Shape::Map(&Shape::Type(&[])),
        "The types of result columns that cannot be inferred.",
    ),
    Key::optional(
        "nested",
        Shape::List(&Shape::Text),
        "The columns to type from the JSON lists and objects that the statement builds.",
    ),
];

pub(super) const STEP: &[&[Key]] = &[
    &[
        Key::optional(
            "name",
            Shape::Text,
            "Lets later steps use its result, as `:name.column`.",
        ),
        Key::optional(
            "for_each",
            Shape::Text,
            "A parameter that is a list. The step runs for each `:item`.",
        ),
        VIOLATIONS,
    ],
    STATEMENT,
    reply::SUCCESS,
];
