//! The questions that a walk puts to PostgreSQL's catalog, and the rows that answer them. They work from version 9.5 on.
//!
//! None is recursive. The server overrates the cost of a recursive query, and then takes a second to compile it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Name;

/// A query whose arguments are text, and whose one column is JSON as text.
#[derive(Debug)]
pub struct Query {
    /// With `$1`, `$2` for the arguments.
    pub sql: String,
    /// Their values.
    pub arguments: Vec<String>,
}

/// A child is of interest only if it, or one below it, may have policies or triggers of its own.
const RELATIONS: &str = "\
    SELECT x.oid::int8 AS id, x.oid::regclass::text AS label, n.nspname || '.' || x.relname AS full_name,
           x.relkind = 'm' AS is_materialized, x.relrowsecurity AS has_policies,
           x.relrowsecurity AND pg_catalog.row_security_active(x.oid) AS policies_bind,
           (SELECT rolsuper OR rolbypassrls FROM pg_catalog.pg_roles WHERE rolname = current_user) AS role_is_exempt,
           EXISTS (SELECT FROM pg_catalog.pg_options_to_table(x.reloptions)
                   WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END) AS is_invoker,
           ARRAY(SELECT json_build_array(how, target::int8) FROM (
               SELECT CASE WHEN ev_type = '1' AND refclassid = 'pg_class'::regclass THEN 'reads'
                           WHEN ev_type = '1' THEN 'calls'
                           WHEN refclassid = 'pg_class'::regclass THEN 'rule_uses'
                           ELSE 'write_calls' END,
                      coalesce((SELECT oprcode::oid FROM pg_catalog.pg_operator o
                                WHERE refclassid = 'pg_operator'::regclass AND o.oid = refobjid), refobjid)
               FROM pg_catalog.pg_rewrite r
               JOIN pg_catalog.pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND deptype = 'n'
               WHERE ev_class = x.oid AND NOT (ev_type = '1' AND refobjid = x.oid)
                 AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_operator'::regclass)
               UNION SELECT 'write_calls', tgfoid FROM pg_catalog.pg_trigger WHERE tgrelid = x.oid AND tgfoid >= 16384
               UNION SELECT 'write_calls', refobjid FROM pg_catalog.pg_attrdef a
                     JOIN pg_catalog.pg_depend ON classid = 'pg_attrdef'::regclass AND objid = a.oid
                     WHERE adrelid = x.oid AND refclassid = 'pg_proc'::regclass
               UNION SELECT 'parent', inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = x.oid
               UNION SELECT 'child', inhrelid FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class c ON c.oid = inhrelid
                     WHERE inhparent = x.oid AND (c.relrowsecurity OR c.relhassubclass OR c.relhastriggers)
               UNION SELECT 'referrer', tgconstrrelid FROM pg_catalog.pg_trigger
                     WHERE tgrelid = x.oid AND tgconstrrelid <> 0 AND tgtype & 8 = 8
           ) AS link (how, target) ORDER BY target) AS links
    FROM pg_catalog.pg_class x JOIN pg_catalog.pg_namespace n ON n.oid = x.relnamespace
    WHERE x.relkind IN ('r', 'p', 'v', 'm', 'f')";

/// What the server itself brings has a number below 16384.
const FUNCTIONS: &str = "\
    SELECT x.oid::int8 AS id, x.proname::text AS name, x.provolatile = 'v' AS is_volatile,
           x.prosecdef OR EXISTS (SELECT FROM unnest(x.proconfig) AS own WHERE own LIKE 'role=%') AS is_definer,
           x.oid < 16384 OR l.lanname IN ('c', 'internal') AS is_compiled,
           CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN x.prosrc END AS body,
           ARRAY(SELECT json_build_array(CASE refclassid WHEN 'pg_class'::regclass THEN 'reads' ELSE 'calls' END,
                                         refobjid::int8)
                 FROM pg_catalog.pg_depend WHERE classid = 'pg_proc'::regclass AND objid = x.oid
                   AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass) ORDER BY refobjid) AS links
    FROM pg_catalog.pg_proc x JOIN pg_catalog.pg_namespace n ON n.oid = x.pronamespace
    JOIN pg_catalog.pg_language l ON l.oid = x.prolang
    WHERE true";

const MAY_USE_RELATION: &str = "\
    NOT pg_catalog.pg_is_other_temp_schema(n.oid) AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')
    AND (pg_catalog.has_any_column_privilege(x.oid, 'SELECT, INSERT, UPDATE')
         OR pg_catalog.has_table_privilege(x.oid, 'DELETE, TRUNCATE'))";

/// Any other relation is a plain table by itself, and cannot lead to one with policies.
const MAY_LEAK: &str = "\
    x.oid >= 16384
    AND (x.relrowsecurity OR x.relhasrules OR x.relhassubclass OR x.oid IN (SELECT inhrelid FROM pg_catalog.pg_inherits))";

/// The functions behind the database's own operators and casts, which a statement calls without their names.
const UNNAMED: &str = "\
    l.lanname NOT IN ('c', 'internal') AND x.oid = ANY(ARRAY(
        SELECT oprcode::oid FROM pg_catalog.pg_operator WHERE oid >= 16384
        UNION SELECT castfunc FROM pg_catalog.pg_cast WHERE oid >= 16384))
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_proc'::regclass AND objid = x.oid AND deptype = 'e')";

/// The two sorts of thing that a statement can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Relation,
    Function,
}

/// Whose privileges limit what can be used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rights {
    /// Those of the role that asks.
    Own,
    /// Those of whoever has filled a materialized view, which may be any.
    Unknown,
}

/// Which relations or functions to ask for.
pub(super) enum CatalogFilter {
    Numbered(Sort, BTreeSet<u32>),
    /// Those that these names mean in a statement.
    Named(Sort, BTreeSet<Name>),
    /// Those of any schema that have one of these names.
    Mentioned(Sort, BTreeSet<String>, Rights),
    AllRelations(Rights),
    UnnamedFunctions,
}

impl CatalogFilter {
    pub fn sort(&self) -> Sort {
        match self {
            Self::Numbered(sort, _) | Self::Named(sort, _) | Self::Mentioned(sort, ..) => *sort,
            Self::AllRelations(_) => Sort::Relation,
            Self::UnnamedFunctions => Sort::Function,
        }
    }

    pub fn query(&self) -> Query {
        let (all, name, is_visible) = match self.sort() {
            Sort::Relation => (
                RELATIONS,
                "x.relname",
                "pg_catalog.pg_table_is_visible(x.oid)",
            ),
            Sort::Function => (
                FUNCTIONS,
                "x.proname",
                "pg_catalog.pg_function_is_visible(x.oid)",
            ),
        };
        let has_name = format!("{name} = ANY($1::text::name[])");
        let may_use = |rights: &Rights| match (rights, self.sort()) {
            (Rights::Own, Sort::Relation) => MAY_USE_RELATION,
            (Rights::Own, Sort::Function) => "pg_catalog.has_schema_privilege(n.oid, 'USAGE')",
            (Rights::Unknown, _) => "true",
        };
        let (condition, arguments) = match self {
            Self::Numbered(_, ids) => (
                "x.oid = ANY($1::text::oid[])".to_owned(),
                vec![array(ids.iter().map(u32::to_string))],
            ),
            Self::Named(_, names) => {
                // In the second list, a name with no schema starts with the dot.
                let condition = format!(
                    "{has_name} AND (n.nspname || '.' || {name} = ANY($2::text::text[])
                                     OR '.' || {name} = ANY($2::text::text[]) AND {is_visible})"
                );
                let bare = names.iter().map(|one| one.name.clone());
                let whole = names
                    .iter()
                    .map(|one| format!("{}.{}", one.schema.as_deref().unwrap_or(""), one.name));
                (condition, vec![array(bare), array(whole)])
            }
            Self::Mentioned(_, words, rights) => (
                format!("{has_name} AND {}", may_use(rights)),
                vec![array(words.iter().cloned())],
            ),
            Self::AllRelations(rights) => {
                (format!("{MAY_LEAK} AND {}", may_use(rights)), Vec::new())
            }
            Self::UnnamedFunctions => (UNNAMED.to_owned(), Vec::new()),
        };
        let sql = format!(
            "SELECT row_to_json(found)::text FROM ({all} AND {condition}) AS found ORDER BY id"
        );
        Query { sql, arguments }
    }
}

/// An array in PostgreSQL's text form.
fn array(items: impl Iterator<Item = String>) -> String {
    let quoted: Vec<_> = items
        .map(|item| format!("\"{}\"", item.replace('\\', r"\\").replace('"', "\\\"")))
        .collect();
    format!("{{{}}}", quoted.join(","))
}

/// A table or a view.
#[derive(Clone, Deserialize)]
pub(super) struct Relation {
    pub id: u32,
    /// As a statement would write it.
    pub label: String,
    /// `schema.name`, without quotes.
    pub full_name: String,
    pub is_materialized: bool,
    /// Whether its row-level security is enabled.
    pub has_policies: bool,
    /// Whether that holds for the role that asks.
    pub policies_bind: bool,
    /// Whether that role is bound by no table's.
    pub role_is_exempt: Option<bool>,
    pub is_invoker: bool,
    pub links: Vec<(CatalogLink, u32)>,
}

/// A function, a procedure or an aggregate.
#[derive(Clone, Deserialize)]
pub(super) struct Routine {
    pub id: u32,
    pub name: String,
    pub is_volatile: bool,
    /// Whether it runs as another role than its caller's.
    pub is_definer: bool,
    /// Whether it is built in, or written in C.
    pub is_compiled: bool,
    /// Its text, if that is SQL or PL/pgSQL.
    pub body: Option<String>,
    pub links: Vec<(CatalogLink, u32)>,
}

/// What a relation or a function has to do with another.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CatalogLink {
    /// A relation of a view's query, or of a function's parsed body.
    Reads,
    /// A function of that query or body.
    Calls,
    /// A relation of a rule for writes.
    RuleUses,
    /// A function of such a rule, a trigger or a column's default.
    WriteCalls,
    Parent,
    Child,
    /// A table whose foreign key refers to it.
    Referrer,
}

/// The compiled functions, built in or of the standard extensions, that read whatever an argument tells them to.
const RUN_QUERIES: [&str; 11] = [
    "query_to_xml",
    "cursor_to_xml",
    "table_to_xml",
    "schema_to_xml",
    "database_to_xml",
    "ts_stat",
    "ts_rewrite",
    "crosstab",
    "connectby",
    "xpath_table",
    "dblink",
];

impl Routine {
    /// Every name that its body may hold. The server keeps most bodies as text, and knows nothing of what they use.
    /// `None` if it may use what it does not name.
    pub fn words(&self) -> Option<BTreeSet<String>> {
        if self.is_compiled {
            let runs_queries = RUN_QUERIES.iter().any(|start| self.name.starts_with(start));
            return if runs_queries {
                None
            } else {
                Some(BTreeSet::new())
            };
        }
        let body = self.body.as_deref()?;
        let body = without_comments_and_strings(body).unwrap_or_else(|| body.to_owned());
        let mut lower = body.to_ascii_lowercase();
        // In a row's trigger, what follows `NEW.` is a column. Elsewhere `new` could be a schema.
        if lower.contains("return new") {
            lower = lower.replace(" new.", " new_");
        }
        let ends_word =
            |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_' && c != '$';
        let mut words: BTreeSet<_> = lower.split(ends_word).map(str::to_owned).collect();
        let has_escaped_name = body.contains("\"\"") || lower.contains("u&\"");
        if has_escaped_name || words.contains("execute") {
            return None;
        }
        // A quote in a string or a comment would swap inside and outside, so both count as names.
        words.extend(body.split('"').map(|quoted| Name::new(None, quoted).name));
        words.remove("");
        Some(words)
    }
}

/// The code of a body. `None` if it has a dollar quote or a backslash, after which quotes may not pair up as they seem to.
fn without_comments_and_strings(body: &str) -> Option<String> {
    let is_dollar_quote =
        |(at, _): (usize, &str)| !body[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    if body.contains('\\') || body.match_indices('$').any(is_dollar_quote) {
        return None;
    }
    let (mut code, mut rest) = (String::from(" "), body);
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("--") {
            rest.find(['\n', '\r']).unwrap_or(rest.len())
        } else if let Some(inside) = rest.strip_prefix("/*") {
            // Comments can be nested. Ending at the first `*/` would leave the rest of the outer one as code.
            let end = inside
                .find("*/")
                .filter(|end| !inside[..end + 1].contains("/*"))?;
            end + 4
        } else if first == '\'' || first == '"' {
            rest[1..].find(first)? + 2
        } else {
            first.len_utf8()
        };
        let is_code = first == '"' || length == first.len_utf8() && !first.is_whitespace();
        code.push_str(if is_code { &rest[..length] } else { " " });
        rest = &rest[length..];
    }
    Some(code)
}
