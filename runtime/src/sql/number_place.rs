//! MySQL compares a text column with a number by turning each row's text into a number, so `name = 0` holds
//! for nearly all rows. An untyped argument therefore travels as text, except in the places found here.

use toolwright_plan::Piece;

/// `pieces`, with `Param(count + n)` where the parameter `n` is computed with, counts rows or is stored.
pub(super) fn separate(pieces: &[Piece], count: usize) -> Vec<Piece> {
    within(pieces, count, String::new())
}

fn within(pieces: &[Piece], count: usize, mut before: String) -> Vec<Piece> {
    let each = |(at, piece): (usize, &Piece)| {
        let after = match pieces.get(at + 1) {
            Some(Piece::Text(text)) => text.as_str(),
            _ => "",
        };
        let placed = match piece {
            Piece::Param(param) if takes_number(&words(&before), &words(after)) => {
                Piece::Param(count + param)
            }
            Piece::Choice { param, fragments } => {
                let placed =
                    fragments.iter().map(|fragment| within(fragment, count, before.clone())).collect();
                Piece::Choice { param: *param, fragments: placed }
            }
            other => other.clone(),
        };
        before += match piece {
            Piece::Text(text) => text,
            // A fragment may end the clause that it starts in.
            Piece::Choice { .. } => " where ",
            _ => " ? ",
        };
        placed
    };
    pieces.iter().enumerate().map(each).collect()
}

/// Names and symbols, without comments. Anything in quotes is one word.
fn words(mut sql: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || "_$.".contains(c);
    let mut words = Vec::new();
    while let Some(first) = sql.chars().next() {
        let through = |end: &str| sql.find(end).map_or(sql.len(), |at| at + end.len());
        let (length, is_word) = match first {
            '#' => (through("\n"), false),
            '-' if sql.strip_prefix("--").is_some_and(|rest| rest.starts_with(char::is_whitespace)) => {
                (through("\n"), false)
            }
            '/' if sql.starts_with("/*") => (through("*/"), false),
            '\'' | '"' | '`' => {
                let mut is_escaped = false;
                let end = sql[1..].find(|c| {
                    let closes = c == first && !is_escaped;
                    is_escaped = c == '\\' && first != '`' && !is_escaped;
                    closes
                });
                (end.map_or(sql.len(), |at| at + 2), true)
            }
            c if is_name(c) => (sql.find(|c| !is_name(c)).unwrap_or(sql.len()), true),
            c => (c.len_utf8(), !c.is_whitespace()),
        };
        words.extend(is_word.then_some(&sql[..length]));
        sql = &sql[length..];
    }
    words
}

fn is_any(word: &str, list: &str) -> bool {
    list.split(' ').any(|one| one.eq_ignore_ascii_case(word))
}

fn takes_number(before: &[&str], after: &[&str]) -> bool {
    let has = |list| before.iter().any(|word| is_any(word, list));
    let count = |symbol| before.iter().filter(|word| **word == symbol).count();
    let depth = count("(").saturating_sub(count(")"));
    // Text that is stored in a `BIT` column would be taken for its bytes.
    let stores = !has("where select order returning");
    match before {
        _ if before.last().into_iter().chain(after.first()).any(|word| is_any(word, "+ - * / % div mod")) => {
            true
        }
        [.., last] if is_any(last, "limit offset interval") => true,
        [.., limit, _, ","] if is_any(limit, "limit") => true,
        [.., start, _, "="] if is_any(start, "set update ,") => stores && depth == 0 && has("set update"),
        [first, .., "(" | ","] if is_any(first, "insert replace") => {
            stores && depth == 1 && has("values value") && !has("update")
        }
        _ => false,
    }
}
