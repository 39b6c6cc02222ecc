//! The parts of a schema that need a module, collation or function which only the application's own SQLite has.

use std::collections::HashSet;

use super::tokens::{self, Token};
use crate::sql::SqlFault;

/// How SQLite says that it lacks something, and what that is.
const LACKS: [(&str, &str); 5] = [
    ("no such module: ", "module"),
    ("no such collation sequence: ", "collation"),
    ("no such function: ", "function"),
    ("unknown function: ", "function"),
    ("no such tokenizer: ", "tokenizer"),
];

#[derive(Default)]
pub(super) struct SkippedObjects {
    /// The tables, indexes and triggers, in lower case.
    names: HashSet<String>,
    /// One for each that needs what we lack, placed in the script at hand.
    pub warnings: Vec<SqlFault>,
}

impl SkippedObjects {
    /// Whether a statement that failed with `message` is to be passed over.
    pub fn takes(&mut self, statement: &[Token], message: &str) -> bool {
        let defined = defined(statement);
        let missing = ["no such table: ", "no such index: ", "no such trigger: "]
            .iter()
            .find_map(|start| message.strip_prefix(start));
        if missing.is_some_and(|name| {
            self.names
                .contains(&name.trim_start_matches("main.").to_lowercase())
        }) {
            self.names
                .extend(defined.map(|(_, name)| tokens::unquote(name.text).to_lowercase()));
            return true;
        }
        let lacked = LACKS
            .iter()
            .find_map(|(start, what)| Some((what, message.split_once(start)?.1)));
        let (Some((sort, name)), Some((what, lacked))) = (defined, lacked) else {
            return false;
        };
        let (shown, sort) = (tokens::unquote(name.text), sort.text.to_lowercase());
        let consequence = if sort == "index" {
            "a tool can read its table, but not write to it"
        } else {
            "no tool can use it"
        };
        self.warnings.push(SqlFault {
            message: format!("the {sort} `{shown}` is left out, since it needs the {what} `{lacked}`, which toolwright lacks"),
            range: Some(name.range()),
            help: Some(consequence.to_owned()),
        });
        self.names.insert(shown.to_lowercase());
        true
    }
}

/// The word for what a `CREATE` makes, and its name.
fn defined<'t, 'a>(statement: &'t [Token<'a>]) -> Option<(&'t Token<'a>, &'t Token<'a>)> {
    let mut words = statement.iter();
    words.next().filter(|first| first.is("CREATE"))?;
    let sort = words.find(|word| word.is_one_of(&["TABLE", "INDEX", "TRIGGER", "VIEW"]))?;
    Some((
        sort,
        words.find(|word| !word.is_one_of(&["IF", "NOT", "EXISTS", "MAIN", "."]))?,
    ))
}
