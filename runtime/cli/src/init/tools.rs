//! Writes the entries of tools.yaml that read a table.

use std::collections::HashSet;
use std::fmt::Write;

use toolwright_plan::{Driver, Kind, names};

use super::stored::Stored;
use super::tables::{Column, Table};
use crate::output;

/// The name of the one datasource.
pub const DATASOURCE: &str = "main_db";

/// Writes tools whose names, and the Rust names that come of them, are all different.
pub struct Writer {
    driver: Driver,
    taken: HashSet<String>,
    /// The entries so far.
    pub yaml: String,
    /// The name of each list tool.
    pub lists: Vec<String>,
}

/// A column as the tools select it.
struct Selected<'a> {
    column: &'a Column,
    /// What gives a value of a supported type.
    value: String,
    /// Its name in a row.
    label: String,
}

/// `text` as a YAML scalar.
pub fn scalar(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " _.,-()".contains(c);
    if text.contains(' ')
        && text.starts_with(char::is_alphabetic)
        && text.chars().all(is_plain)
        && text.trim() == text
    {
        return text.to_owned();
    }
    quoted_scalar(text)
}

fn quoted_scalar(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        c if is_invisible(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// What a tool declares of a column or a parameter, if anything.
fn described(ty: Option<&str>, comment: Option<&String>) -> Option<String> {
    let Some(comment) = comment else {
        return ty.map(str::to_owned);
    };
    let keys = ty.map(|ty| {
        ty.strip_prefix('{')
            .map_or_else(|| format!("type: {ty}, "), |keys| keys.replace('}', ", "))
    });
    // A comma would end a plain scalar here.
    Some(format!(
        "{{{}description: {}}}",
        keys.unwrap_or_default(),
        quoted_scalar(comment.trim())
    ))
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// `base`, or else the first of `base_2`, `base_3`, .. that is `free`.
fn numbered(base: &str, mut free: impl FnMut(&str) -> bool) -> String {
    let mut candidates =
        std::iter::once(base.to_owned()).chain((2..).map(|n| format!("{base}_{n}")));
    candidates.find(|name| free(name)).unwrap_or_default()
}

impl Writer {
    pub fn new(driver: Driver) -> Self {
        Self {
            driver,
            taken: HashSet::new(),
            yaml: String::new(),
            lists: Vec::new(),
        }
    }

    /// Adds a tool that lists the table's rows and, if it has a key, one that gets a row.
    pub fn add(&mut self, table: &Table, columns: &[Column]) {
        let selected = self.select(columns);
        // A part of a key, where the user may not read the rest, is no key.
        let key = table
            .key
            .iter()
            .map(|key| selected.iter().find(|s| s.column.name == *key));
        let key = key.collect::<Option<Vec<_>>>().unwrap_or_default();
        let stem = self.stem(table, &selected);
        if !table.name.is_ascii() {
            output::note(format_args!(
                "{:?} got the tool `list_{stem}`, as tool names are ASCII; you may rename it",
                table.name
            ));
        }
        let mut select = vec![String::from("SELECT")];
        for (index, one) in selected.iter().enumerate() {
            let is_bare = one.value == self.quoted(&one.label);
            let item = if is_bare {
                one.value.clone()
            } else {
                format!("{} AS {}", one.value, self.quoted(&one.label))
            };
            let item = item + if index + 1 < selected.len() { "," } else { "" };
            match select
                .last_mut()
                .filter(|line| index == 0 || line.len() + item.len() < 90)
            {
                Some(line) => *line += &format!(" {item}"),
                None => select.push(format!("       {item}")),
            }
        }
        select.push(format!("FROM {}", table.sql));
        let declaration = |name: &str, one: &Selected| {
            let comment = table.comments.get(&one.column.name);
            Some(format!(
                "{}: {}",
                scalar(name),
                described(one.column.declared, comment)?
            ))
        };
        let about = table
            .comments
            .get("")
            .map(|comment| format!(". {}", comment.trim()))
            .unwrap_or_default();
        let declared: Vec<_> = selected
            .iter()
            .filter_map(|one| declaration(&one.label, one))
            .collect();
        let what = format!(
            "the {} {}",
            if table.is_view { "view" } else { "table" },
            table.name
        );

        let order: Vec<_> = key.iter().map(|one| one.value.as_str()).collect();
        let order = (!key.is_empty()).then(|| format!("ORDER BY {}", order.join(", ")));
        let lines: Vec<_> = select
            .iter()
            .cloned()
            .chain(order)
            .chain(["LIMIT :limit OFFSET :offset".into()])
            .collect();
        self.tool(
            &format!("list_{stem}"),
            &format!("Lists rows of {what}, a page at a time{about}"),
            &lines,
        );
        self.yaml += "    params:\n      limit: {default: 20, minimum: 1, maximum: 100}\n      offset: {default: 0, minimum: 0}\n";
        self.declare("columns", &declared);
        self.lists.push(format!("list_{stem}"));

        if !key.is_empty() {
            let test = |one: &&Selected| match (one.column.stored, names::snake(&one.label)) {
                (Stored::BinaryUuid, param) => format!("{} = unhex(:{param}, '-')", one.value),
                (_, param) => format!("{} = :{param}", one.value),
            };
            let tests: Vec<_> = key.iter().map(test).collect();
            select.push(format!("WHERE {}", tests.join(" AND ")));
            self.tool(
                &format!("get_{stem}"),
                &format!("Gets one row of {what} by its key{about}"),
                &select,
            );
            self.yaml += "    returns: optional\n";
            let params: Vec<_> = key
                .iter()
                .filter_map(|one| declaration(&names::snake(&one.label), one))
                .collect();
            self.declare("params", &params);
            self.declare("columns", &declared);
        }
    }

    fn select<'a>(&self, columns: &'a [Column]) -> Vec<Selected<'a>> {
        let mut members = HashSet::new();
        let one = |column: &'a Column| {
            let name = self.quoted(&column.name);
            let value = match (&column.kind, self.driver) {
                (Ok(_), _) => match column.stored {
                    Stored::AsDeclared | Stored::BinaryUuid => name,
                    Stored::BinaryJson => format!("json({name})"),
                    Stored::Bytes => format!("CAST({name} AS BLOB)"),
                    Stored::EmptyForNull => format!("NULLIF({name}, '')"),
                    Stored::Text => format!("CAST({name} AS TEXT)"),
                    Stored::Mixed => {
                        format!("iif(typeof({name}) = 'blob', hex({name}), CAST({name} AS TEXT))")
                    }
                },
                (Err(_), Driver::Postgres) => format!("{name}::text"),
                (Err(ty), _) if ty.name == "geometry" => format!("ST_AsText({name})"),
                (Err(_), _) => format!("HEX({name})"),
            };
            let base = if column.name.trim().is_empty() {
                "column"
            } else {
                &column.name
            };
            let mut label = base.to_owned();
            if !members.insert(names::member(base)) {
                label = numbered(&names::snake(base), |label| {
                    members.insert(names::member(label))
                });
            }
            Selected {
                column,
                value,
                label,
            }
        };
        columns.iter().map(one).collect()
    }

    /// What follows `get_` and `list_`. A tool's name is ASCII and short, whatever the table's is.
    fn stem(&mut self, table: &Table, selected: &[Selected]) -> String {
        let ascii = table
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let stem = if ascii.trim_matches('_').is_empty() {
            "table".to_owned()
        } else {
            names::snake(&ascii)
        };
        let stem = stem[..stem.len().min(54)].trim_matches('_');
        numbered(stem, |stem| {
            let owner = names::pascal(&format!("get_{stem}"));
            let row = format!("{owner}Row");
            let has_enum =
                |one: &&Selected| matches!(one.column.kind, Ok(Kind::Enum(_) | Kind::Array(_)));
            let enums = selected.iter().filter(has_enum);
            let enums =
                enums.flat_map(|one| [&owner, &row].map(|owner| names::nested(owner, &one.label)));
            let all: Vec<_> = ["", "Row", "Call", "Output"]
                .iter()
                .map(|end| format!("{owner}{end}"))
                .chain(enums)
                .collect();
            let is_free = all.iter().all(|name| !self.taken.contains(name));
            self.taken.extend(all.into_iter().filter(|_| is_free));
            is_free
        })
    }

    fn tool(&mut self, name: &str, description: &str, lines: &[String]) {
        let sql = if lines.iter().any(|line| line.contains(is_invisible)) {
            scalar(&lines.join(" "))
        } else {
            format!("|\n      {}", lines.join("\n      "))
        };
        let gap = if self.yaml.is_empty() { "" } else { "\n" };
        let _ = writeln!(
            self.yaml,
            "{gap}  - type: sql\n    name: {name}\n    description: {}\n    datasource: {DATASOURCE}\n    sql: {sql}",
            scalar(description)
        );
    }

    fn declare(&mut self, key: &str, entries: &[String]) {
        if entries.iter().map(String::len).sum::<usize>() > 100 {
            let _ = writeln!(self.yaml, "    {key}:\n      {}", entries.join("\n      "));
        } else if !entries.is_empty() {
            let _ = writeln!(self.yaml, "    {key}: {{{}}}", entries.join(", "));
        }
    }

    /// `name` as an identifier in a statement.
    fn quoted(&self, name: &str) -> String {
        let quote = if self.driver == Driver::Mysql {
            "`"
        } else {
            "\""
        };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }
}
