//! Finds the policies and the missing privileges that a statement would meet on PostgreSQL, without running it.

use sqlx::{Executor, Row};
use toolwright_check::sql::engine::server::Refusal;
use toolwright_plan::Setting;

use super::connection::{lost, wait};
use super::postgres::Postgres;

/// Preparing a statement locks every table that it uses, also through a view.
const WITH_POLICIES: &str = "\
    SELECT DISTINCT relname::text FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relrowsecurity ORDER BY 1";

const NO_PRIVILEGE: &str = "42501";

/// Planning evaluates a policy's setting, so that needs some value that its cast takes.
const STAND_INS: [&str; 2] = ["0", "00000000-0000-0000-0000-000000000000"];

pub(super) fn warnings(
    server: &mut Postgres,
    sql: &str,
    markers: usize,
    settings: &[(String, Setting)],
) -> Result<Vec<String>, Refusal> {
    let mut warnings = Vec::new();
    server.attempt(server.0.begin.clone())?;
    if server.attempt(format!("PREPARE toolwright_access AS {sql}"))?.is_none() {
        if settings.is_empty() {
            for row in wait(server.0.connection.fetch_all(WITH_POLICIES)).map_err(lost)? {
                let table: &str = row.try_get(0).map_err(lost)?;
                warnings.push(format!(
                    "`{table}` has row-level security, and the datasource has no `settings` for its policies, so a call may see no rows"
                ));
            }
        }
        warnings.extend(missing_privilege(server, markers, settings)?);
        server.attempt("DEALLOCATE toolwright_access".into())?;
    }
    server.attempt("ROLLBACK".into())?;
    Ok(warnings)
}

fn missing_privilege(
    server: &mut Postgres,
    markers: usize,
    settings: &[(String, Setting)],
) -> Result<Option<String>, Refusal> {
    let role = match settings.iter().find(|(name, _)| name.eq_ignore_ascii_case("role")) {
        Some((_, Setting::Fixed(role))) if let Ok(role) = role.resolve() => Some(role),
        // Which role a call will have is not known here.
        Some(_) => return Ok(None),
        None => None,
    };
    let who = role.as_ref().map_or("this user".to_owned(), |role| format!("the role `{role}`"));
    let nulls = if markers == 0 { String::new() } else { format!("({})", vec!["NULL"; markers].join(", ")) };
    for stand_in in STAND_INS {
        server
            .attempt("SAVEPOINT toolwright_access; SET LOCAL plan_cache_mode = force_generic_plan".into())?;
        let mut refused = None;
        for (name, setting) in settings {
            let value = match setting {
                Setting::Fixed(value) if let Ok(value) = value.resolve() => value,
                _ if name.contains('.') => stand_in.to_owned(),
                _ => continue,
            };
            let set = sqlx::query("SELECT set_config($1, $2, true)").bind(name).bind(value).persistent(false);
            if wait(server.0.connection.execute(set)).is_err() {
                // The server's own words would repeat the value, which may be a secret.
                refused = Some(format!("the server refuses the setting `{name}`, so every call will fail"));
                break;
            }
        }
        let explained = server.attempt(format!("EXPLAIN EXECUTE toolwright_access{nulls}"))?;
        server.attempt("ROLLBACK TO toolwright_access".into())?;
        match explained {
            _ if refused.is_some() => return Ok(refused),
            None => break,
            Some(error) if error.code().as_deref() == Some(NO_PRIVILEGE) => {
                return Ok(Some(format!("{who} lacks a privilege: {}", error.message())));
            }
            Some(_) => {}
        }
    }
    Ok(None)
}
