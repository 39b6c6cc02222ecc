//! What a URL asks of a session, and the driver does not see to.

use toolwright_plan::Driver;
use url::Url;

use crate::types::Timestamp;

/// The settings of a connection that is ours.
#[derive(Clone, Default)]
#[cfg_attr(not(all(feature = "postgres", feature = "mysql")), allow(dead_code))]
pub struct Settings {
    /// The time zone, if it is not UTC.
    pub(in crate::sql) zone: Option<String>,
    /// On MySQL, how many seconds east of UTC that is.
    pub(in crate::sql) offset: i32,
    has_collation: bool,
}

/// Whether this option of a URL is the time zone.
pub(super) fn is_zone(key: &str) -> bool {
    ["timezone", "time-zone", "time_zone", "options[timezone]"]
        .iter()
        .any(|name| key.eq_ignore_ascii_case(name))
}

impl Settings {
    /// The error is a clause about the URL.
    pub(super) fn of(url: &Url, driver: Driver) -> Result<Self, String> {
        let mut settings = Self::default();
        for (key, value) in url.query_pairs() {
            settings.has_collation |= key == "collation" || key == "charset";
            if is_zone(&key) {
                // A URL's `+` is read as a space.
                settings.zone = Some(value.replace(' ', "+"));
            } else if key == "options" && driver == Driver::Postgres {
                // sqlx's own `TimeZone=UTC` would overrule this one.
                let assignments = value.split_whitespace().filter_map(|word| word.split_once('='));
                let mut zones = assignments.filter(|(name, _)| {
                    name.trim_start_matches("-c").trim_start_matches("--").eq_ignore_ascii_case("timezone")
                });
                settings.zone = zones.next_back().map(|(_, zone)| zone.to_owned()).or(settings.zone);
            }
        }
        match settings.zone.as_deref().map(|zone| (zone, offset_of(zone))) {
            Some((_, Some(offset))) if driver == Driver::Mysql => settings.offset = offset,
            // A `TIMESTAMP` travels in the session's zone, and only the server knows a named one's rules.
            Some(_) if driver == Driver::Mysql => {
                return Err("`timezone` takes an offset from UTC, such as `+09:00`".to_owned());
            }
            // PostgreSQL would take `+09:00` and `UTC+9` for nine hours west.
            Some((zone, _)) if !zone.contains('/') && zone.contains(|c: char| c.is_ascii_digit()) => {
                return Err("`timezone` takes a name, such as `Asia/Tokyo`".to_owned());
            }
            _ => {}
        }
        Ok(settings)
    }

    /// Applies them to a new connection to MySQL.
    #[cfg(feature = "mysql")]
    pub async fn apply(&self, connection: &mut sqlx::MySqlConnection) -> sqlx::Result<()> {
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
        let mut set =
            format!("SET time_zone = '{sign}{:02}:{:02}', autocommit = 1", minutes / 60, minutes % 60);
        // With another collation than the database's, `CAST(.. AS CHAR)` cannot be compared with a column.
        if !self.has_collation {
            let collation = sqlx::query_scalar("SELECT CAST(@@collation_database AS CHAR)");
            let collation: String = collation.fetch_one(&mut *connection).await?;
            let is_name = collation.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if is_name && collation.starts_with("utf8mb4_") {
                // Not `collation_connection`, which on MariaDB would leave the arguments with the old one.
                set += &format!(", NAMES utf8mb4 COLLATE {collation}");
            }
        }
        sqlx::Executor::execute(connection, sqlx::AssertSqlSafe(set)).await.map(drop)
    }
}

fn offset_of(zone: &str) -> Option<i32> {
    let zone = if zone.eq_ignore_ascii_case("UTC") { "Z" } else { zone };
    let offset = Timestamp::read(&format!("2000-01-01T00:00:00{zone}"))?.offset_seconds();
    (offset % 60 == 0).then_some(offset)
}
