//! Faults of grammar.

use super::{KEYWORDS, Refused, dialect_help, fault};
use crate::engine::sqlite::analyser::tokens::{Class, Token};
use crate::report::suggest::did_you_mean;
use crate::sql::SqlFault;

impl Refused<'_> {
    pub(super) fn syntax(&self, said: &str, at: Option<usize>) -> SqlFault {
        let Some(at) = at else {
            return fault(said.to_owned(), None, None);
        };
        let token = &self.tokens[at];
        if matches!(token.class, Class::String | Class::Quoted)
            && said.starts_with("unrecognized token")
        {
            return fault(
                "this quote is never closed".into(),
                Some(token.start..token.start + 1),
                None,
            );
        }
        // A misspelt keyword passes for an alias, so that SQLite stumbles only over the word after it.
        let words = self.tokens[at.saturating_sub(1)..=at]
            .iter()
            .rev()
            .filter(|word| word.class == Class::Word);
        for word in words {
            let is_known = KEYWORDS.split(' ').any(|keyword| word.is(keyword))
                || self.catalog.names().any(|table| word.names(table))
                || self.mentioned().iter().any(|(table, _)| {
                    word.names(&table.name)
                        || table.columns.iter().any(|column| word.names(&column.name))
                });
            let misspelt =
                || did_you_mean(word.text, KEYWORDS.split(' ')).filter(|_| word.text.len() > 3);
            if let Some(help) = dialect_help(word.text)
                .or_else(misspelt)
                .filter(|_| !is_known)
            {
                return fault(
                    format!("syntax error at `{}`", word.shown()),
                    Some(word.range()),
                    Some(help),
                );
            }
        }
        let help = if token.text.starts_with(':') && token.text.len() == 1 {
            Some("SQLite writes a cast as `CAST(x AS type)`".to_owned())
        } else if at > 0 && self.tokens[at - 1].is(",") && token.is_one_of(&["FROM", "WHERE", ")"])
        {
            Some("remove the comma before it".to_owned())
        } else {
            None
        };
        fault(
            format!("syntax error at `{}`", token.shown()),
            Some(token.range()),
            help,
        )
    }

    pub(super) fn incomplete(&self) -> SqlFault {
        let mut open = Vec::new();
        for token in self.tokens {
            if token.is("(") {
                open.push(token);
            } else if token.is(")") {
                open.pop();
            }
        }
        match open.last() {
            Some(token) => fault(
                "this parenthesis is never closed".into(),
                Some(token.range()),
                None,
            ),
            None => fault(
                "the statement ends too early".into(),
                self.tokens.last().map(Token::range),
                None,
            ),
        }
    }
}
