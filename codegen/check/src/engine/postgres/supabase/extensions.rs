//! Stand-ins for the extensions that Supabase offers and this server lacks.

use toolwright_plan::Driver;

use super::{Remedy, UNDEFINED_FUNCTION, UNDEFINED_OBJECT, UNDEFINED_TABLE};
use crate::engine::postgres::{Link, LinkError, ServerError};
use crate::sql::lexer::{self, Class, Token};
use crate::sql::script::ScriptStatement;

/// Those whose stand-in has what projects use, or that a schema hardly refers to.
const WHOLE: &str = "http pgjwt pg_jsonschema pg_cron pg_net pgmq pg_graphql supabase_vault pgsodium adminpack \
    hypopg index_advisor pgaudit pg_plan_filter pg_repack pg_stat_monitor pg_stat_statements plpgsql_check";

/// Those of which a schema or a tool may use more than we have. The real one is better, wherever it is installed.
const PARTIAL: &str = "vector postgis postgis_raster postgis_sfcgal postgis_tiger_geocoder postgis_topology pgrouting \
    address_standardizer address_standardizer_data_us pgroonga pgroonga_database rum pg_hashids pg_partman pg_tle pgtap \
    plcoffee plls plv8 timescaledb wrappers";

/// The version that those have in the catalog, which is how a later connection knows them.
const PARTIAL_VERSION: &str = "partial stand-in";

/// What the stand-in makes. Most make nothing, or have a schema of their own that is there already.
fn script(extension: &str) -> &'static str {
    match extension {
        "http" => include_str!("http.sql"),
        "pgjwt" => include_str!("pgjwt.sql"),
        "pg_jsonschema" => include_str!("pg_jsonschema.sql"),
        "postgis" => include_str!("postgis.sql"),
        "vector" => include_str!("vector.sql"),
        _ => "",
    }
}

fn is_in(list: &str, extension: &str) -> bool {
    list.split(' ').any(|listed| listed == extension)
}

fn is_offered(extension: &str) -> bool {
    is_in(WHOLE, extension) || is_in(PARTIAL, extension)
}

/// The extensions of the database that are only partial stand-ins.
pub fn partial_stand_ins(link: &mut dyn Link) -> Vec<String> {
    let query =
        "SELECT extname::text FROM pg_catalog.pg_extension WHERE extversion = $1::text ORDER BY 1";
    link.query(query, &[PARTIAL_VERSION]).unwrap_or_default()
}

/// Whether it is the refusal of a function, an operator, a type or the like, which an extension might have brought.
fn may_be_due_to_stand_in(refusal: &ServerError) -> bool {
    matches!(refusal.code.as_str(), UNDEFINED_FUNCTION | UNDEFINED_OBJECT)
}

/// A clause on the partial stand-ins that may be the cause of a refusal, if there are any.
pub fn blame(link: &mut dyn Link, refusal: &ServerError) -> Option<String> {
    let partial = if may_be_due_to_stand_in(refusal) {
        partial_stand_ins(link)
    } else {
        Vec::new()
    };
    (!partial.is_empty()).then(|| {
        format!(
            "the server has only a stand-in for `{}`",
            partial.join("` and `")
        )
    })
}

pub(super) fn remedy(
    link: &mut dyn Link,
    statement: &ScriptStatement,
    refusal: &ServerError,
) -> Result<Remedy, LinkError> {
    let is_creation = statement.starts_with("CREATE EXTENSION");
    for (extension, schema) in created_extensions(statement) {
        // The server refuses some that it has, such as pg_cron, since they are not preloaded.
        let is_the_cause = is_creation || refusal.message.contains(&extension);
        if is_the_cause && is_offered(&extension) && stand_in(link, &extension, &schema)? {
            return Ok(if is_creation {
                Remedy::GoOn
            } else {
                Remedy::TryAgain
            });
        }
    }
    // A dump has grants on an extension's tables too, such as PostGIS's `spatial_ref_sys`.
    if statement.starts_with("GRANT, REVOKE")
        && refusal.code == UNDEFINED_TABLE
        && !partial_stand_ins(link).is_empty()
    {
        return Ok(Remedy::GoOn);
    }
    if !may_be_due_to_stand_in(refusal) {
        return Ok(Remedy::None);
    }
    // Supabase has turned some on without a migration.
    if statement.starts_with("DROP EXTENSION, ALTER EXTENSION, COMMENT ON EXTENSION") {
        let is_supabases = refusal.message.split('"').nth(1).is_some_and(is_offered);
        return Ok(if is_supabases {
            Remedy::GoOn
        } else {
            Remedy::None
        });
    }
    let partial = partial_stand_ins(link);
    // It lacks an access method or an operator class. Only a unique index matters to a statement.
    if statement.starts_with("CREATE INDEX")
        && refusal.code == UNDEFINED_OBJECT
        && !partial.is_empty()
    {
        return Ok(Remedy::GoOn);
    }
    // A wrapper with no handler still takes servers and tables.
    if statement.starts_with("CREATE FOREIGN DATA WRAPPER")
        && partial.iter().any(|extension| extension == "wrappers")
        && let Some(name) = statement.tokens().get(4)
    {
        link.execute(&format!("CREATE FOREIGN DATA WRAPPER {}", name.text))?;
        return Ok(Remedy::GoOn);
    }
    Ok(Remedy::None)
}

/// Says whether it could be made. It cannot if the database has it already, or the login is no superuser.
fn stand_in(link: &mut dyn Link, extension: &str, schema: &str) -> Result<bool, LinkError> {
    let version = if is_in(PARTIAL, extension) {
        PARTIAL_VERSION
    } else {
        "stand-in"
    };
    link.execute("SAVEPOINT toolwright_stand_in")?;
    let make = "SELECT pg_temp.stand_in($1::text, $2::text, $3::text, $4::text)::text";
    let made = link
        .execute(include_str!("stand_in.sql"))
        .and_then(|()| link.query(make, &[extension, version, schema, script(extension)]));
    match made {
        Ok(_) => link.execute("RELEASE toolwright_stand_in").map(|()| true),
        Err(LinkError::Refused(_)) => link
            .execute("ROLLBACK TO toolwright_stand_in")
            .map(|()| false),
        Err(lost) => Err(lost),
    }
}

/// Each extension that the statement or its `DO` block creates, and its schema, which is empty if it names none.
fn created_extensions(statement: &ScriptStatement) -> Vec<(String, String)> {
    let mut tokens = statement.tokens().to_vec();
    if statement.starts_with("DO") {
        let body = tokens.iter().find(|token| token.class == Class::String);
        // The body is between `$tag$` and `$tag$`.
        let body = body.and_then(|body| body.text.splitn(3, '$').nth(2)?.rsplitn(3, '$').nth(2));
        tokens =
            lexer::tokens(body.unwrap_or_default(), Some(Driver::Postgres)).unwrap_or_default();
    }
    let spelled = |token: &Token| {
        if token.class == Class::Quoted {
            token.name().to_owned()
        } else {
            token.text.to_lowercase()
        }
    };
    let mut created = Vec::new();
    for part in tokens.split(|token| token.is(";")) {
        let Some(start) = part
            .windows(2)
            .position(|pair| pair[0].is("CREATE") && pair[1].is("EXTENSION"))
        else {
            continue;
        };
        let mut rest = part[start + 2..]
            .iter()
            .skip_while(|token| token.is_any("IF NOT EXISTS"));
        if let Some(name) = rest.next() {
            let schema = rest.skip_while(|token| !token.is("SCHEMA")).nth(1);
            created.push((spelled(name), schema.map(spelled).unwrap_or_default()));
        }
    }
    created
}
