//! Reads the broken constraint from an error's message, since MySQL names it nowhere else.

use toolwright_plan::{ConstraintName, ConstraintSort};

/// The server cuts a message at 512 bytes, so one of nearly that length may have lost its end.
const SURELY_WHOLE: usize = 500;

/// The constraint that the error with this `number` names.
pub(super) fn in_message(number: u16, message: &str) -> Option<ConstraintName> {
    match number {
        1062 | 1586 => {
            let (_, key) = end_of(message, "Duplicate entry '")?.rsplit_once("' for key '")?;
            Some(ConstraintName::of_mysql_key(key))
        }
        // A cascade has made a duplicate in another table.
        1761 => {
            let text = end_of(message, "Foreign key constraint for table '")?;
            let (_, place) = text.rsplit_once("' would lead to a duplicate entry in table '")?;
            let (table, key) = place.split_once("', key '")?;
            Some(ConstraintName::new(ConstraintSort::Key, key).on(table))
        }
        // .. fails (`db`.`table`, CONSTRAINT `name` FOREIGN KEY ..
        1451 | 1452 => match quoted_names(message).as_slice() {
            [_, table, name, ..] => {
                Some(ConstraintName::new(ConstraintSort::ForeignKey, name).on(table))
            }
            _ => None,
        },
        // MariaDB's: CONSTRAINT `name` failed for `db`.`table`. A column's own check is `table.column`.
        4025 => {
            let [name, _, table] = quoted_names(message).try_into().ok()?;
            let name = name.strip_prefix(&format!("{table}.")).unwrap_or(&name);
            Some(ConstraintName::new(ConstraintSort::Check, name).on(table))
        }
        3819 => {
            let name = message.strip_prefix("Check constraint '")?;
            let name = name.strip_suffix("' is violated.")?;
            Some(ConstraintName::new(ConstraintSort::Check, name))
        }
        _ => None,
    }
}

/// What follows `start` in a message that shows the caller's value, up to the closing quote.
///
/// That value can hold any words. Only the last ones are the server's, and only if the message is whole and in English.
fn end_of<'a>(message: &'a str, start: &str) -> Option<&'a str> {
    if message.len() > SURELY_WHOLE {
        return None;
    }
    message.strip_prefix(start)?.strip_suffix('\'')
}

/// The names in backticks, or under `ANSI_QUOTES` in double quotes. One that is cut off is left out.
fn quoted_names(message: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut chars = message.chars().peekable();
    while let Some(quote) = chars.find(|c| matches!(c, '`' | '"')) {
        let mut name = String::new();
        while let Some(next) = chars.next() {
            if next == quote && chars.next_if_eq(&quote).is_none() {
                names.push(name);
                break;
            }
            name.push(next);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mysql_8_puts_the_table_before_a_key_and_has_its_own_words_for_a_check() {
        let message = "Duplicate entry 'x' for key 'a.b' for key 'users.PRIMARY'";
        let key = ConstraintName::new(ConstraintSort::Key, "PRIMARY").on("users");
        assert_eq!(in_message(1062, message), Some(key));
        let check = ConstraintName::new(ConstraintSort::Check, "it's");
        assert_eq!(
            in_message(3819, "Check constraint 'it's' is violated."),
            Some(check)
        );
    }

    #[test]
    fn a_message_that_may_end_in_the_caller_s_value_names_nothing() {
        let cut = format!("Duplicate entry '{}' for key 'forged'", "x".repeat(476));
        let german = "Doppelter Eintrag 'x' for key 'forged' für Schlüssel 'real'";
        assert_eq!(
            [&*cut, german].map(|text| in_message(1062, text)),
            [None, None]
        );
    }
}
