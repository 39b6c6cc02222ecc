//! Reads the text in which PostgreSQL writes a parsed query: `{QUERY :commandType 1 :rtable ({RTE ..}) ..}`.
//!
//! The format is internal, and its fields change between versions. So a field that is missing reads as empty.

use std::iter::Peekable;

/// Deeper than this, a tree is not read. Reading and judging it both recurse.
const MAX_DEPTH: usize = 300;

/// These say where or how a node was written. Without them, equal expressions are equal nodes.
const IGNORED: [&str; 8] = [
    "location",
    "list_start",
    "list_end",
    "varnosyn",
    "varattnosyn",
    "varnoold",
    "varoattno",
    "varnullingrels",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Node {
    #[default]
    Empty,
    Word(String),
    List(Vec<Node>),
    /// A kind, such as `VAR`, and its fields.
    Struct(String, Vec<(String, Node)>),
}

static EMPTY: Node = Node::Empty;

impl Node {
    /// The first query in `text`. A function's body and a view's rule have theirs inside lists.
    pub fn query(text: &str) -> Option<Self> {
        let mut node = read(&mut Words(text).peekable(), 0)?;
        while let Self::List(items) = node {
            node = items.into_iter().next()?;
        }
        (node.kind() == "QUERY").then_some(node)
    }

    pub fn kind(&self) -> &str {
        if let Self::Struct(kind, _) = self {
            kind
        } else {
            ""
        }
    }

    pub fn get(&self, name: &str) -> &Self {
        let Self::Struct(_, fields) = self else {
            return &EMPTY;
        };
        fields
            .iter()
            .find(|(own, _)| own == name)
            .map_or(&EMPTY, |(_, value)| value)
    }

    /// Whether it has this field, and something in it.
    pub fn has(&self, name: &str) -> bool {
        *self.get(name) != Self::Empty
    }

    pub fn list(&self, name: &str) -> &[Self] {
        self.get(name).items()
    }

    pub fn word(&self, name: &str) -> &str {
        self.get(name).text()
    }

    pub fn number(&self, name: &str) -> i64 {
        self.word(name).parse().unwrap_or(0)
    }

    pub fn is(&self, flag: &str) -> bool {
        self.word(flag) == "true"
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    pub fn text(&self) -> &str {
        if let Self::Word(word) = self {
            word
        } else {
            ""
        }
    }

    /// The item of the list `name` that has this number. Tables and columns count from 1.
    pub fn numbered(&self, name: &str, number: i64) -> &Self {
        let index = usize::try_from(number - 1).ok();
        index
            .and_then(|index| self.list(name).get(index))
            .unwrap_or(&EMPTY)
    }

    /// Calls `visit` for this node and each one within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Self::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Self::Struct(_, fields) => fields.iter().for_each(|(_, value)| value.walk(visit)),
            Self::Empty | Self::Word(_) => {}
        }
    }

    pub fn contains(&self, is: impl Fn(&Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |node| found |= is(node));
        found
    }
}

/// Each bracket is a word, and a backslash keeps the next character in its word.
struct Words<'a>(&'a str);

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = self.0.trim_ascii_start();
        let mut is_escaped = false;
        let end = rest.find(|c: char| {
            let ends = !is_escaped && " \n\t(){}".contains(c);
            is_escaped = !is_escaped && c == '\\';
            ends
        });
        let (word, after) = rest.split_at_checked(end.unwrap_or(rest.len()).max(1))?;
        self.0 = after;
        Some(word)
    }
}

fn read(words: &mut Peekable<Words>, depth: usize) -> Option<Node> {
    if depth > MAX_DEPTH {
        return None;
    }
    Some(match words.next()? {
        "<>" => Node::Empty,
        "(" => {
            let mut items = Vec::new();
            while words.next_if_eq(&")").is_none() {
                items.push(read(words, depth + 1)?);
            }
            Node::List(items)
        }
        "{" => {
            let (kind, mut fields) = (words.next()?.to_owned(), Vec::new());
            while words.next_if_eq(&"}").is_none() {
                let name = words.next()?.strip_prefix(':')?;
                let mut values = vec![read(words, depth + 1)?];
                // A constant's value is several words: its length, and its bytes in brackets.
                while words
                    .peek()
                    .is_some_and(|word| !word.starts_with([':', '}']))
                {
                    values.push(read(words, depth + 1)?);
                }
                if !IGNORED.contains(&name) {
                    let value = if values.len() == 1 {
                        values.remove(0)
                    } else {
                        Node::List(values)
                    };
                    fields.push((name.to_owned(), value));
                }
            }
            Node::Struct(kind, fields)
        }
        word => Node::Word(unescaped(word)),
    })
}

fn unescaped(word: &str) -> String {
    let inner = word
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(word);
    let (mut chars, mut text) = (inner.chars(), String::new());
    while let Some(c) = chars.next() {
        text.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_structure() {
        let query = Node::query(r#"(({QUERY :a :b :c \{\ \)\\ :d <> :e ("x\ y" 2) :location 7}))"#)
            .unwrap();
        assert_eq!([query.word("a"), query.word("c")], [":b", r"{ )\"]);
        assert_eq!(
            (
                query.has("d"),
                query.has("location"),
                query.numbered("e", 1).text()
            ),
            (false, false, "x y")
        );
    }

    #[test]
    fn a_tree_that_is_cut_or_too_deep_is_not_read() {
        assert_eq!(Node::query("{QUERY :a (1"), None);
        assert_eq!(Node::query(&"(".repeat(100_000)), None);
    }
}
