//! PostgreSQL refuses `$1 IS NULL OR a = $1`, because the first use gives the parameter no type.
//! So such a test gets a marker of its own, which stands only for whether the argument is there.

use toolwright_plan::Piece;

/// `pieces`, with `Param(count + n)` for each bare null test of the parameter `n`.
pub(super) fn separate(pieces: &[Piece], count: usize) -> Vec<Piece> {
    let text = |at: Option<usize>| match at.and_then(|at| pieces.get(at)) {
        Some(Piece::Text(text)) => text.as_str(),
        _ => "",
    };
    let each = |(at, piece): (usize, &Piece)| match piece {
        Piece::Param(param) if starts_operand(text(at.checked_sub(1))) && tests_null(text(Some(at + 1))) => {
            vec![Piece::Param(count + param), Piece::Text("::boolean".into())]
        }
        Piece::Choice { param, fragments } => {
            let fragments = fragments.iter().map(|fragment| separate(fragment, count)).collect();
            vec![Piece::Choice { param: *param, fragments }]
        }
        other => vec![other.clone()],
    };
    pieces.iter().enumerate().flat_map(each).collect()
}

/// In `a + :b IS NULL` it is the sum that is tested.
fn starts_operand(before: &str) -> bool {
    let lines = before.lines().rev().map(|line| line.split("--").next().unwrap_or(line).trim_end());
    let before = lines.into_iter().find(|line| !line.is_empty()).unwrap_or("(");
    let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let keywords = ["and", "else", "having", "not", "on", "or", "select", "then", "when", "where", "by"];
    before.ends_with(['(', ','])
        || before.ends_with("*/")
        || keywords.iter().any(|key| word.eq_ignore_ascii_case(key))
}

fn tests_null(after: &str) -> bool {
    let words = after.split_whitespace().take(3).map(|word| word.split([')', ',']).next().unwrap_or(word));
    let words: Vec<_> = words.map(str::to_ascii_lowercase).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    matches!(words[..], ["is", "null", ..] | ["is", "not", "null"] | ["isnull" | "notnull", ..])
}
