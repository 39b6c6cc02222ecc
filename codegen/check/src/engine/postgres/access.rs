//! Finds the policies and the missing privileges that a statement would meet on PostgreSQL, without running it.

use toolwright_plan::Setting;

use super::link::{Link, LinkError};
use super::session::null_arguments;

/// Preparing a statement locks every table that it uses, also through a view.
const WITH_POLICIES: &str = "\
    SELECT DISTINCT relname::text FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relrowsecurity ORDER BY 1";

const NO_PRIVILEGE: &str = "42501";

/// Planning evaluates a policy's setting, so that needs some value that its cast takes.
const STAND_INS: [&str; 2] = ["0", "00000000-0000-0000-0000-000000000000"];

/// Call it inside a transaction.
pub(super) fn warnings(
    link: &mut dyn Link,
    sql: &str,
    markers: usize,
    settings: &[(String, Setting)],
) -> Result<Vec<String>, LinkError> {
    let mut warnings = Vec::new();
    link.execute(&format!("PREPARE toolwright_access AS {sql}"))?;
    if settings.is_empty() {
        for table in link.query(WITH_POLICIES, &[])? {
            warnings.push(format!(
                "`{table}` has row-level security, and the datasource has no `settings` for its policies, so a call may see no rows"
            ));
        }
    }
    warnings.extend(missing_privilege(link, markers, settings)?);
    link.execute("DEALLOCATE toolwright_access")?;
    Ok(warnings)
}

fn missing_privilege(
    link: &mut dyn Link,
    markers: usize,
    settings: &[(String, Setting)],
) -> Result<Option<String>, LinkError> {
    let role = match settings
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("role"))
    {
        Some((_, Setting::Fixed(role))) if let Ok(role) = role.resolve() => Some(role),
        // Which role a call will have is not known here.
        Some(_) => return Ok(None),
        None => None,
    };
    let who = role
        .as_ref()
        .map_or("this user".to_owned(), |role| format!("the role `{role}`"));
    for stand_in in STAND_INS {
        link.execute("SAVEPOINT toolwright_access")?;
        // Versions before 12 lack the setting.
        link.execute("SELECT set_config(name, 'force_generic_plan', true) FROM pg_settings WHERE name = 'plan_cache_mode'")?;
        let mut refused = None;
        for (name, setting) in settings {
            let value = match setting {
                Setting::Fixed(value) if let Ok(value) = value.resolve() => value,
                _ if name.contains('.') => stand_in.to_owned(),
                _ => continue,
            };
            if link
                .query(
                    "SELECT set_config($1::text, $2::text, true)",
                    &[name, &value],
                )
                .is_err()
            {
                // The server's own words would repeat the value, which may be a secret.
                refused = Some(format!(
                    "the server refuses the setting `{name}`, so every call will fail"
                ));
                break;
            }
        }
        let explained = link.execute(&format!(
            "EXPLAIN EXECUTE toolwright_access{}",
            null_arguments(markers)
        ));
        link.execute("ROLLBACK TO toolwright_access")?;
        match explained {
            _ if refused.is_some() => return Ok(refused),
            Ok(()) => break,
            Err(LinkError::Refused(error)) if error.code == NO_PRIVILEGE => {
                return Ok(Some(format!("{who} lacks a privilege: {}", error.message)));
            }
            Err(_) => {}
        }
    }
    Ok(None)
}
