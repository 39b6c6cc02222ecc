//! Takes the `DEFINER` out of a view, a trigger or a routine, since the server that checks a dump lacks its accounts.

use toolwright_plan::Driver;

use crate::sql::lexer::{Class, Lexer, Token};
use crate::sql::script::ScriptStatement;
use crate::sql::syntax::Syntax;

/// The longest head has 16 tokens: `CREATE OR REPLACE ALGORITHM = MERGE DEFINER = a @ 10.0.0.1 VIEW`.
const HEAD_TOKENS: usize = 24;

/// What can stand between the verb and the `DEFINER`.
const BEFORE_DEFINER: &str = "OR REPLACE ALGORITHM = UNDEFINED MERGE TEMPTABLE";

/// What can follow the account.
const AFTER_ACCOUNT: &str = "SQL VIEW TRIGGER FUNCTION PROCEDURE EVENT AGGREGATE PACKAGE";

/// The text to run for a statement of a schema. It has blanks for its `DEFINER`, so that offsets in it still hold.
///
/// `None` for one about an event. No type depends on that, and the server would start to run it as our login.
pub fn runnable(statement: &ScriptStatement) -> Option<String> {
    let mut text = statement.text().to_owned();
    let head = head(statement.text());
    let Some((verb, mut rest)) = head.split_first() else {
        return Some(text);
    };
    if !verb.is_any("CREATE ALTER DROP") {
        return Some(text);
    }
    rest = &rest[rest
        .iter()
        .take_while(|token| token.is_any(BEFORE_DEFINER))
        .count()..];
    if rest.first().is_some_and(|token| token.is("DEFINER")) {
        // A user or a host can itself be called `event`.
        let is_after_account =
            |pair: &[Token]| pair[1].is_any(AFTER_ACCOUNT) && !pair[0].is_any("= @ .");
        let length = rest
            .windows(2)
            .position(is_after_account)
            .map_or(0, |last| last + 1);
        for token in &rest[..length] {
            text.replace_range(token.range(), &" ".repeat(token.text.len()));
        }
        rest = &rest[length..];
    }
    let is_event = rest.first().is_some_and(|token| token.is("EVENT"));
    (!is_event).then_some(text)
}

/// The first tokens of `text`, with those inside a dump's `/*!50013 .. */` in the place of that comment.
fn head(text: &str) -> Vec<Token<'_>> {
    let syntax = Syntax::of(Some(Driver::Mysql));
    let mut head = Vec::new();
    for token in Lexer::new(text, 0, syntax)
        .map_while(Result::ok)
        .take(HEAD_TOKENS)
    {
        if token.class != Class::Symbol || !token.text.starts_with("/*") {
            head.push(token);
            continue;
        }
        let inside =
            token.text[2..].trim_start_matches(|c: char| matches!(c, 'M' | '!' | '0'..='9'));
        let end = token.range().end;
        let lexer = Lexer::new(&text[..end - "*/".len()], end - inside.len(), syntax);
        head.extend(lexer.map_while(Result::ok).take(HEAD_TOKENS));
    }
    head
}
