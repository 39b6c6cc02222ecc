//! Finds a secret in text however it is escaped there: for JSON, for a URL or for HTML.
//!
//! Servers differ in which characters they escape, and one text may be quoted in another. So the text is
//! decoded character by character as it is compared, and no list of the secret's spellings is needed.

use std::ops::Range;

/// JSON in a string in a string has `\\\\\\\"` for a quote.
const MOST_BACKSLASHES: usize = 8;
/// As in `&#x10FFFF;`, with some zeros before it.
const LONGEST_ENTITY: usize = 12;

/// Whether letters must have the secret's case.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Same,
    Any,
}

/// The bytes of each place at which `text` has `secret`, from the first on.
pub(super) fn places(text: &str, secret: &str, case: Case) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // No escape is shorter than its character.
    let (Some(first), Some(last_start)) =
        (secret.bytes().next(), text.len().checked_sub(secret.len()))
    else {
        return found;
    };
    let mut ends = Ends::default();
    let mut start = 0;
    while start <= last_start {
        let byte = text.as_bytes()[start];
        let may_start =
            byte.eq_ignore_ascii_case(&first) || matches!(byte, b'\\' | b'%' | b'&' | b'+');
        if may_start && let Some(end) = ends.of(text, start, secret, case) {
            found.push(start..end);
            start = end;
        } else {
            start += 1;
        }
    }
    found
}

/// Where the secret's characters so far can end. There may be several places, since `%25` is `%`, or else three characters.
#[derive(Default)]
struct Ends {
    now: Vec<usize>,
    next: Vec<usize>,
}

impl Ends {
    /// Where `secret` ends, if it begins at `start`.
    fn of(&mut self, text: &str, start: usize, secret: &str, case: Case) -> Option<usize> {
        self.now.clear();
        self.now.push(start);
        for wanted in secret.chars() {
            self.next.clear();
            for &at in &self.now {
                readings(&text[at..], &mut |character, length| {
                    let is_wanted = character == wanted
                        || case == Case::Any && character.eq_ignore_ascii_case(&wanted);
                    if is_wanted && !self.next.contains(&(at + length)) {
                        self.next.push(at + length);
                    }
                });
            }
            if self.next.is_empty() {
                return None;
            }
            std::mem::swap(&mut self.now, &mut self.next);
        }
        self.now.iter().copied().max()
    }
}

/// Gives `take` each character that the start of `text` can stand for, with its length there.
fn readings(text: &str, take: &mut impl FnMut(char, usize)) {
    let Some(first) = text.chars().next() else {
        return;
    };
    take(first, first.len_utf8());
    let escaped = match first {
        '+' => Some((' ', 1)),
        '&' => entity(text),
        '%' => {
            // A URL in the query of another is encoded twice.
            if let Some((character, length)) = percent_encoded(text, "%25") {
                take(character, length);
            }
            percent_encoded(text, "%")
        }
        '\\' => {
            let count = backslashes(text);
            (2..=count).for_each(|length| take('\\', length));
            json_escape(&text[count..]).map(|(character, length)| (character, count + length))
        }
        _ => None,
    };
    if let Some((character, length)) = escaped {
        take(character, length);
    }
}

fn backslashes(text: &str) -> usize {
    text.bytes()
        .take(MOST_BACKSLASHES)
        .take_while(|byte| *byte == b'\\')
        .count()
}

/// The character of the escape that `text` starts with, after its backslash.
fn json_escape(text: &str) -> Option<(char, usize)> {
    let character = match text.bytes().next()? {
        byte @ (b'"' | b'/' | b'\'') => char::from(byte),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => return unicode_escape(text),
        _ => return None,
    };
    Some((character, 1))
}

/// `u00e9`, or a pair of surrogates such as `ud83d\ude00`.
fn unicode_escape(text: &str) -> Option<(char, usize)> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
    let first = unit(text)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, 5));
    }
    let second_at = 5 + backslashes(&text[5..]);
    let character = char::decode_utf16([first, unit(&text[second_at..])?])
        .next()?
        .ok()?;
    Some((character, second_at + 5))
}

/// The character whose bytes `text` starts with, each as `mark` and two hex digits.
fn percent_encoded(text: &str, mark: &str) -> Option<(char, usize)> {
    let (mut bytes, step) = ([0; 4], mark.len() + 2);
    for count in 1..=bytes.len() {
        let digits = text[(count - 1) * step..].strip_prefix(mark)?.get(..2)?;
        bytes[count - 1] = u8::from_str_radix(digits, 16).ok()?;
        if let Ok(whole) = str::from_utf8(&bytes[..count]) {
            return Some((whole.chars().next()?, count * step));
        }
    }
    None
}

/// `&amp;` and its four kin, `&#47;` or `&#x2F;`.
fn entity(text: &str) -> Option<(char, usize)> {
    let end = text
        .bytes()
        .take(LONGEST_ENTITY)
        .position(|byte| byte == b';')?;
    let character = match &text[1..end] {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        other => {
            let number = other.strip_prefix('#')?;
            let code = match number.strip_prefix(['x', 'X']) {
                Some(hex) => u32::from_str_radix(hex, 16),
                None => number.parse(),
            };
            char::from_u32(code.ok()?)?
        }
    };
    Some((character, end + 1))
}
