//! Valid SQL that does not do what it seems to.

use toolwright_plan::Driver;

use super::lexer::{Class, Token};
use super::{SqlFault, script};
use crate::resources::scripts::Placed;
use crate::{Diagnostic, Report};

/// Each `:name` that stands between the wildcards of a pattern, and the warning for it.
/// `containing` spells the database's pattern for text that contains a parameter.
pub fn in_patterns<'a>(
    tokens: &[Token<'a>],
    containing: impl Fn(&str) -> String,
) -> Vec<(&'a str, SqlFault)> {
    let find = |pair: &[Token<'a>]| {
        let pattern = pair[1];
        if !pair[0].is_any("LIKE ILIKE GLOB") || pattern.class != Class::String {
            return None;
        }
        let wildcard = if pair[0].is("GLOB") { '*' } else { '%' };
        let mut stretches = pattern.text.trim_matches('\'').split(wildcard);
        let name = stretches.find_map(|stretch| {
            let name = stretch.trim().strip_prefix(':')?;
            let is_name = name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            is_name.then_some(name)
        })?;
        let joined = containing(name);
        let fault = SqlFault {
            message: format!("`:{name}` inside a pattern is only text, not a parameter"),
            range: Some(pattern.range()),
            help: Some(format!("to join the parts, write `{joined}`")),
        };
        Some((name, fault))
    };
    tokens.windows(2).filter_map(find).collect()
}

/// Each parameter that is a whole key of ORDER BY or GROUP BY, and the warning for it.
pub fn as_keys<'a>(tokens: &[Token<'a>]) -> Vec<(&'a str, SqlFault)> {
    const CLAUSES: &str =
        "LIMIT OFFSET FETCH HAVING WINDOW ORDER UNION EXCEPT INTERSECT RETURNING ON FOR";
    let mut found = Vec::new();
    // For each open parenthesis, whether it is in a list of keys.
    let mut in_keys = vec![false];
    for (index, token) in tokens.iter().enumerate().skip(1) {
        let before = &tokens[index - 1];
        if token.is_any("( [") {
            in_keys.push(false);
        } else if token.is_any(") ]") {
            in_keys.pop();
        } else if let Some(in_keys) = in_keys.last_mut() {
            *in_keys = (*in_keys && !token.is_any(CLAUSES))
                || (token.is("BY") && before.is_any("ORDER GROUP"));
            let ends =
                |next: &Token| next.is_any(", ) ASC DESC NULLS COLLATE") || next.is_any(CLAUSES);
            let is_alone = before.is_any("BY ,") && tokens.get(index + 1).is_none_or(ends);
            if *in_keys && token.class == Class::Param && is_alone {
                let name = token.name();
                let fault = SqlFault {
                    message: format!(
                        "`:{name}` is the same value in every row, so it cannot pick a column"
                    ),
                    range: Some(token.range()),
                    help: Some(format!(
                        "write `{{{name}}}`, and list the columns as its `choices` under `params`"
                    )),
                };
                found.push((name, fault));
            }
        }
    }
    found
}

/// The warning for each `||` between two conditions. MySQL's own client takes it for `OR`, and a tool's connection does not.
pub fn between_conditions(tokens: &[Token]) -> Vec<SqlFault> {
    const ENDS: &str =
        "SELECT FROM WHERE ON HAVING AND OR WHEN THEN ELSE END SET GROUP ORDER LIMIT , ( )";
    let is_arrow = |at: usize| {
        tokens[..at]
            .last()
            .is_some_and(|before| before.is_any("- >"))
    };
    let compares = |side: &mut dyn Iterator<Item = usize>| {
        let mut side = side.take(32).take_while(|at| !tokens[*at].is_any(ENDS));
        side.any(|at| tokens[at].is_any("= < LIKE IS") || tokens[at].is(">") && !is_arrow(at))
    };
    (1..tokens.len())
        .filter(|&at| tokens[at - 1].is("|") && tokens[at].is("|"))
        .filter(|&at| compares(&mut (0..at).rev()) && compares(&mut (at..tokens.len())))
        .map(|at| SqlFault {
            message: "`||` joins text here, and does not mean `OR`".to_owned(),
            range: Some(tokens[at - 1].start..tokens[at].range().end),
            help: Some("write `OR`, or `CONCAT(..)`".to_owned()),
        })
        .collect()
}

/// The first character that looks like a space, and that SQL takes for a letter of a name.
pub fn odd_space(tokens: &[Token]) -> Option<SqlFault> {
    let mut names = tokens
        .iter()
        .filter(|token| matches!(token.class, Class::Word | Class::Param));
    let (at, space) = names.find_map(|token| {
        let (offset, space) = token.text.char_indices().find(|(_, c)| is_odd_space(*c))?;
        Some((token.start + offset, space))
    })?;
    let name = if matches!(space, '\u{a0}' | '\u{202f}') {
        "a no-break space"
    } else {
        "an unusual space"
    };
    Some(SqlFault {
        message: format!(
            "this is {name} (U+{:04X}), which SQL does not take for a space",
            u32::from(space)
        ),
        range: Some(at..at + space.len_utf8()),
        help: Some(
            "type a plain space; text that is copied from a web page often has these".to_owned(),
        ),
    })
}

/// Warns of the first such space in a migration. It often gives no error there, but a column of another name.
pub fn odd_space_in_script(placed: &Placed, driver: Driver, report: &mut Report) {
    // Most scripts have none, and need not be cut into statements.
    if !placed.script.sql.contains(is_odd_space) {
        return;
    }
    // A script that cannot be cut gets its error when it is applied.
    let statements = script::statements(placed, driver).unwrap_or_default();
    if let Some(fault) = statements
        .iter()
        .find_map(|statement| odd_space(statement.tokens()))
    {
        let span = placed.span(fault.range.unwrap_or_default());
        report.push(
            Diagnostic::warning(fault.message)
                .at(&span)
                .maybe_help(fault.help),
        );
    }
}

fn is_odd_space(c: char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || c == '\u{200b}')
}
