//! The server settings that a URL asks for, as statements.
//!
//! A direct connection gets them once. Behind a pooler they would stay with a server connection that other
//! clients use next, so there each transaction sets them for itself.

use std::fmt::Write;

use crate::Result;
use crate::source::sql::server::url::ServerUrl;

/// Settings that other drivers take as options of the URL itself, and that decide what a call may see or change.
const BARE: [&str; 6] = [
    "default_transaction_isolation",
    "default_transaction_read_only",
    "role",
    "row_security",
    "search_path",
    "statement_timeout",
];

#[derive(Default)]
pub(super) struct Settings {
    /// The pairs that make sqlx send `options` when it connects.
    pub startup: Vec<(String, String)>,
    list: Vec<Setting>,
}

struct Setting {
    name: String,
    /// An expression.
    value: String,
    /// Whether a server that we reach directly has it from the start.
    is_sent_at_startup: bool,
}

/// `text` as a string constant, whatever `standard_conforming_strings` is.
pub(super) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

impl Settings {
    pub fn of(url: &mut ServerUrl) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(zone) = url.take_zone() {
            settings.add_zone(&zone, url)?;
        }
        settings.startup = url.take_where(|key| key == "options" || key.starts_with("options["));
        match url.take(&["schema"]).as_deref() {
            // Prisma writes this by default. The rest of the path stays, since extensions are often elsewhere.
            Some("public") => settings.add(
                "search_path",
                "'public, ' || current_setting('search_path')".into(),
            ),
            Some(schema) => {
                settings.add("search_path", format!("quote_ident({})", literal(schema)))
            }
            None => {}
        }
        if let Some(path) = url.take(&["currentSchema"]) {
            settings.add("search_path", literal(&path));
        }
        if url
            .take(&["readOnly"])
            .is_some_and(|value| value != "false")
        {
            settings.add("default_transaction_read_only", literal("on"));
        }
        // A name with a dot is the application's own, such as the tenant that a policy reads.
        for (name, value) in url.take_where(|key| BARE.contains(&key) || key.starts_with("app.")) {
            settings.add(&name, literal(&value));
        }
        Ok(settings)
    }

    fn add(&mut self, name: &str, value: String) {
        self.list.push(Setting {
            name: name.to_owned(),
            value,
            is_sent_at_startup: false,
        });
    }

    fn add_zone(&mut self, zone: &str, url: &ServerUrl) -> Result<()> {
        // PostgreSQL would take `+09:00` and `UTC+9` for nine hours west.
        if !zone.contains('/') && zone.contains(|c: char| c.is_ascii_digit()) {
            return Err(url.invalid("`timezone` takes a name, such as `Asia/Tokyo`"));
        }
        self.add("TimeZone", literal(zone));
        Ok(())
    }

    /// Notes each `-c name=value` and `--name=value` of `options`, which a pooler refuses or drops.
    pub fn add_startup_options(&mut self, options: &str, url: &ServerUrl) -> Result<()> {
        let own = std::mem::take(&mut self.list);
        let mut words = words(options).into_iter();
        while let Some(word) = words.next() {
            let assignment = match word.strip_prefix("-c").or(word.strip_prefix("--")) {
                Some("") => words.next().unwrap_or_default(),
                Some(assignment) => assignment.to_owned(),
                // Such as `endpoint=..`, by which a hosted database finds the server.
                None => continue,
            };
            let Some((name, value)) = assignment.split_once('=') else {
                continue;
            };
            match name.replace('-', "_").to_ascii_lowercase() {
                // sqlx's own `TimeZone=UTC` overrules this one.
                name if name == "timezone" => self.add_zone(value, url)?,
                // CockroachDB's way to name the server.
                name if name == "cluster" => {}
                name => self.list.push(Setting {
                    name,
                    value: literal(value),
                    is_sent_at_startup: true,
                }),
            }
        }
        self.list.extend(own);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The statements for a new direct connection.
    pub fn for_session(&self) -> String {
        let wanted = self
            .list
            .iter()
            .filter(|setting| !setting.is_sent_at_startup);
        wanted
            .map(|Setting { name, value, .. }| {
                format!("SELECT set_config({}, {value}, false);", literal(name))
            })
            .collect()
    }

    /// The statements for the start of a transaction. If that `has_isolation`, the URL's default must not replace it.
    pub fn for_transaction(&self, has_isolation: bool) -> String {
        let (mut modes, mut others) = (String::new(), String::new());
        for Setting { name, value, .. } in &self.list {
            // A default comes too late for the running transaction, whose modes must be set before any query.
            let _ = match name.strip_prefix("default_") {
                Some("transaction_isolation") if has_isolation => continue,
                Some(
                    mode @ ("transaction_read_only"
                    | "transaction_isolation"
                    | "transaction_deferrable"),
                ) => {
                    write!(modes, "SET LOCAL {mode} = {value};")
                }
                _ => write!(
                    others,
                    "SELECT set_config({}, {value}, true);",
                    literal(name)
                ),
            };
        }
        modes + &others
    }
}

/// Splits at spaces, as the server does. A backslash takes the next character as it is.
fn words(options: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut characters = options.chars();
    while let Some(character) = characters.next() {
        let word = words
            .last_mut()
            .expect("it starts with one word, and none is removed");
        match character {
            '\\' => word.extend(characters.next()),
            space if space.is_ascii_whitespace() => words.push(String::new()),
            other => word.push(other),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}
