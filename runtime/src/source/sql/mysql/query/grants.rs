//! What a login can do besides reading, by its grants and those of each role that it can take.

use sqlx::mysql::MySqlConnection;
use sqlx::{AssertSqlSafe, Executor, Row};

use crate::source::sql::query::Powers;

/// The privileges with which a query can do nothing but read. Servers keep adding others, so all else is refused.
const HARMLESS: [&str; 14] = [
    "USAGE",
    "SELECT",
    "EXECUTE",
    "REFERENCES",
    "SHOW VIEW",
    "SHOW DATABASES",
    "SHOW_ROUTINE",
    "SHOW CREATE ROUTINE",
    "CREATE TEMPORARY TABLES",
    "LOCK TABLES",
    "PROCESS",
    "REPLICATION CLIENT",
    "BINLOG MONITOR",
    "SLAVE MONITOR",
];

/// How many powers the error names.
const NAMED: usize = 3;

/// See [`QueryDialect::powers`](super::QueryDialect::powers). It leaves the session with another role.
pub(super) async fn powers(connection: &mut MySqlConnection) -> sqlx::Result<Powers> {
    let about =
        "SELECT CAST(COALESCE(DATABASE(), 'your_database') AS CHAR), CAST(VERSION() AS CHAR)";
    let about = connection.fetch_one(about).await?;
    let (database, version): (&str, &str) = (about.try_get(0)?, about.try_get(1)?);

    // A session's grants include those of its active roles. MariaDB has one at a time, and MySQL 5.7 none.
    let mut activations = vec!["DO 0".to_owned()];
    if version.contains("MariaDB") {
        let roles = "SELECT CAST(ROLE_NAME AS CHAR) FROM information_schema.APPLICABLE_ROLES WHERE GRANTEE = CURRENT_USER()";
        for role in connection.fetch_all(roles).await? {
            activations.push(format!("SET ROLE {}", quoted(role.try_get(0)?)));
        }
    } else if !version.starts_with("5.") {
        activations.push("SET ROLE ALL".to_owned());
    }
    let mut powers = Vec::new();
    for activation in activations {
        let sql = AssertSqlSafe(format!("{activation}; SHOW GRANTS"));
        for grant in connection.fetch_all(sql).await? {
            let grant = String::from_utf8_lossy(grant.try_get_unchecked(0)?);
            powers.extend(excess(&grant).filter(|power| !powers.contains(power)));
        }
    }
    powers.truncate(NAMED);
    let remedy = format!(
        "CREATE USER toolwright_reader IDENTIFIED BY 'choose a password';\n\
         GRANT SELECT ON {}.* TO toolwright_reader;",
        quoted(database)
    );
    Ok(Powers {
        excess: powers,
        remedy,
    })
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// What a line of `SHOW GRANTS` gives beyond reading. The line itself may have a password's hash, and is never shown.
fn excess(grant: &str) -> Option<String> {
    let plain = without_names(grant);
    // The grant of a role has no `ON`.
    let privileges = plain.strip_prefix("GRANT ")?.split_once(" ON ")?.0;
    let mut excess: Vec<_> = privileges.split(',').map(str::trim).collect();
    excess.retain(|privilege| !HARMLESS.contains(privilege));
    if excess.is_empty() {
        return None;
    }
    excess.truncate(NAMED);
    let start = "GRANT ".len() + privileges.len() + " ON ".len();
    let end = plain[start..]
        .find(" TO ")
        .map_or(start, |length| start + length);
    let holder = if plain[end..].starts_with(" TO PUBLIC") {
        ", as every login has"
    } else {
        ""
    };
    Some(format!(
        "has {} on {}{holder}",
        excess.join(", "),
        &grant[start..end]
    ))
}

/// `grant` with a space for each byte that is in quotes or in a list of columns, since a name can hold any word.
fn without_names(grant: &str) -> String {
    let (mut plain, mut quote, mut is_in_list) = (String::new(), None, false);
    for c in grant.chars() {
        let was_in_name = quote.is_some() || is_in_list;
        match c {
            '`' | '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            '(' | ')' if quote.is_none() => is_in_list = c == '(',
            _ => {}
        }
        if was_in_name || quote.is_some() || is_in_list {
            plain.extend(std::iter::repeat_n(' ', c.len_utf8()));
        } else {
            plain.push(c);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::excess;

    #[test]
    fn only_a_privilege_beyond_reading_is_named() {
        let harmless = [
            "GRANT USAGE ON *.* TO `a`@`%` IDENTIFIED BY PASSWORD '*ABC'",
            "GRANT SELECT (`x, INSERT`, `b`), SHOW VIEW ON `shop`.`a ON b` TO `a`@`%`",
            "GRANT `drop ON all`@`%` TO `a`@`%`",
            "SET DEFAULT ROLE `reader` FOR `a`@`%`",
        ];
        assert_eq!(harmless.map(excess), [None, None, None, None]);
        assert_eq!(
            excess("GRANT SELECT, UPDATE (`é`) ON `shop`.`é` TO `a`@`%`").as_deref(),
            Some("has UPDATE on `shop`.`é`")
        );
        assert_eq!(
            excess("GRANT ALL PRIVILEGES ON *.* TO `a`@`%` IDENTIFIED BY PASSWORD '*ABC'")
                .as_deref(),
            Some("has ALL PRIVILEGES on *.*")
        );
    }
}
