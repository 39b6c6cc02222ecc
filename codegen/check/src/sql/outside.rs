//! Finds where a migration reaches outside its database: to a program, a file or another server.
//!
//! A build runs such a migration, since someone asked for the build. An editor runs migrations because a file is open.

use toolwright_plan::Driver;

use super::lexer::{Class, Lexer, Token};
use super::script::statements;
use super::syntax::Syntax;
use crate::Diagnostic;
use crate::resources::scripts::Placed;

/// The statements whose strings are code.
const ROUTINES: &str = "DO, CREATE FUNCTION, CREATE PROCEDURE, CREATE OR REPLACE FUNCTION, CREATE OR REPLACE PROCEDURE";
/// The languages whose functions can do all that a program can.
const UNTRUSTED_LANGUAGES: &str = "c plperlu plpython3u plpythonu plsh pltclu";
/// How the functions start that connect to a server or write a file.
const FUNCTIONS: [&str; 3] = ["dblink", "lo_export", "pg_file_"];
/// A routine's body is one level of strings, and what it passes to `EXECUTE` is a second.
const STRING_LEVELS: usize = 3;

/// The warning for the first such statement.
pub fn first_reach(scripts: &[Placed], driver: Driver) -> Option<Diagnostic> {
    let syntax = Syntax::of(Some(driver));
    if !syntax.postgres_forms {
        return None;
    }
    for placed in scripts.iter().filter(|placed| !placed.is_ours) {
        // A script that cannot be cut is refused before any of it runs.
        for statement in statements(placed, driver).unwrap_or_default() {
            let tokens = statement.tokens();
            let is_routine = statement.starts_with(ROUTINES);
            let levels = if is_routine { STRING_LEVELS } else { 0 };
            if reaches_out(tokens, syntax, levels) || (is_routine && is_untrusted(tokens)) {
                let warning = Diagnostic::warning(
                    "this can reach outside the database, so the language server does not run these migrations",
                );
                return Some(warning.at(&placed.span(tokens[0].range())).help(
                    "only statements that the lock file has are checked here; `toolwright tools validate` checks all",
                ));
            }
        }
    }
    None
}

fn is_untrusted(routine: &[Token]) -> bool {
    routine.windows(2).any(|pair| {
        let name = pair[1].name().trim_matches('\'').to_lowercase();
        pair[0].is("LANGUAGE") && UNTRUSTED_LANGUAGES.split(' ').any(|known| known == name)
    })
}

/// Looks at `tokens`, and at the code in their strings down to so many `levels`.
fn reaches_out(tokens: &[Token], syntax: Syntax, levels: usize) -> bool {
    let mut is_in_copy = false;
    for (at, token) in tokens.iter().enumerate() {
        let (previous, next) = (tokens[..at].last(), tokens.get(at + 1));
        let is_before = |word: &str| next.is_some_and(|next| next.is(word));
        let starts_statement = previous.is_none_or(|word| word.is_any("; BEGIN THEN ELSE LOOP"));
        is_in_copy = (is_in_copy && !token.is(";")) || (token.is("COPY") && starts_statement);
        // `%` is where `format` puts the file, and at the end of a string it is joined on.
        let names_target =
            next.is_none_or(|next| next.is_any("PROGRAM %") || next.class == Class::String);
        let is_call = token.is_name()
            && is_before("(")
            && !previous.is_some_and(|word| word.is_any("TABLE EXISTS INTO ON REFERENCES"))
            && FUNCTIONS
                .iter()
                .any(|start| token.name().to_lowercase().starts_with(start));
        let is_found = is_call
            || (is_in_copy && token.is_any("FROM TO") && names_target)
            || (token.is("CREATE") && is_before("SERVER"))
            || (token.is("LOAD")
                && starts_statement
                && next.is_some_and(|next| next.class == Class::String));
        if is_found {
            return true;
        }
        if token.class == Class::String && levels > 0 {
            let code = contents(token.text);
            let inner: Vec<_> = Lexer::new(&code, 0, syntax).map_while(Result::ok).collect();
            if reaches_out(&inner, syntax, levels - 1) {
                return true;
            }
        }
    }
    false
}

/// What a string holds, in quotes or in `$tag$`.
fn contents(string: &str) -> String {
    match string
        .strip_prefix('$')
        .and_then(|rest| rest.split_once('$'))
    {
        Some((tag, rest)) => rest[..rest.len() - tag.len() - 2].to_owned(),
        None => {
            let start = string.find('\'').map_or(0, |quote| quote + 1);
            string[start..string.len() - 1].replace("''", "'")
        }
    }
}
