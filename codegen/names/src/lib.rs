//! Which names a tool may have, and how a name is spelt in Rust.
//!
//! This stands apart from the plan so that the macros can be built without serde.
//! The crate is a part of toolwright with no stable interface: depend on `toolwright` instead.

pub mod confirm;
pub mod rate_limit;

/// Names that the built-in tools have.
pub const RESERVED: [&str; 5] = [
    "tool",
    "flow_run",
    "flow_compile",
    "flow_list_tools",
    "flow_list_nodes",
];

/// The names by which a file declares a type.
pub const TYPES: &[&str] = &[
    "string", "integer", "number", "boolean", "array", "object", "any", "str", "int", "float",
    "bool", "list", "dict",
];

const KEYWORDS: [&str; 48] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// Why `name` cannot be a tool's name, if it cannot. The rule is what every provider accepts.
pub fn fault(name: &str) -> Option<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if let Some(c) = name.chars().find(|c| !allowed(*c)) {
        Some(format!(
            "a tool's name cannot hold {c:?}, only ASCII letters, digits, `_` and `-`"
        ))
    } else if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        Some("a tool's name starts with a letter or `_`".to_owned())
    } else if name.len() > 64 {
        Some(format!(
            "a tool's name has at most 64 characters, and this one has {}",
            name.len()
        ))
    } else if RESERVED.contains(&snake(name).as_str()) {
        Some(format!("the name `{name}` is reserved for a built-in tool"))
    } else {
        None
    }
}

/// Why `scope` cannot be an OAuth scope, if it cannot.
pub fn scope_fault(scope: &str) -> Option<&'static str> {
    let is_valid = !scope.is_empty()
        && scope
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    (!is_valid).then_some(
        "a scope is one word of ASCII, with no quote or backslash; write several as a list",
    )
}

/// Splits at punctuation and at changes of case: `getHTTPUrl2` is `get`, `HTTP`, `Url2`.
pub fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|c| c == '_' || !unicode_ident::is_xid_continue(c)) {
        let chars: Vec<char> = run.chars().collect();
        let mut start = 0;
        for end in 1..=chars.len() {
            let starts_word = |c: &char| {
                let lower_follows = chars.get(end + 1).is_some_and(|next| next.is_lowercase());
                c.is_uppercase() && (!chars[end - 1].is_uppercase() || lower_follows)
            };
            if chars.get(end).is_none_or(starts_word) {
                words.push(chars[start..end].iter().collect());
                start = end;
            }
        }
    }
    words
}

/// Makes an identifier of joined words, which may be none or start with a digit.
fn identifier(mut joined: String, fallback: &str) -> String {
    // Changing a letter's case can give characters that an identifier cannot hold.
    joined.retain(unicode_ident::is_xid_continue);
    match joined.chars().next() {
        None => fallback.to_owned(),
        Some(first) if unicode_ident::is_xid_start(first) => joined,
        Some(_) => format!("_{joined}"),
    }
}

/// `get_user`, with no regard for keywords.
pub fn snake(name: &str) -> String {
    identifier(words(name).join("_").to_lowercase(), "value")
}

/// `GET_USER`.
pub fn placeholder(name: &str) -> String {
    snake(name).to_uppercase()
}

/// `GetUser`: a struct, an enum or a variant.
pub fn pascal(name: &str) -> String {
    let capitalised = words(name).into_iter().flat_map(|word| {
        let mut chars = word.chars();
        let first = chars.next().into_iter().flat_map(char::to_uppercase);
        first
            .chain(chars.flat_map(char::to_lowercase))
            .collect::<Vec<_>>()
    });
    let name = identifier(capitalised.collect(), "Value");
    if name == "Self" {
        "Self_".to_owned()
    } else {
        name
    }
}

/// A struct's field or a builder's method: `user_id`, `r#type`, `self_`, `call_`, `_2fa`.
pub fn member(name: &str) -> String {
    let name = snake(name);
    if matches!(name.as_str(), "self" | "super" | "crate" | "call" | "node") {
        name + "_"
    } else {
        raw(&name)
    }
}

/// `name` as a raw identifier if it is a keyword that can be one.
pub fn raw(name: &str) -> String {
    if KEYWORDS.contains(&name) {
        format!("r#{name}")
    } else {
        name.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_names() {
        for name in ["get_user", "get-user", "getUser", "GET_USER", "GetUser"] {
            assert_eq!(
                (pascal(name).as_str(), placeholder(name).as_str()),
                ("GetUser", "GET_USER")
            );
        }
    }

    #[test]
    fn any_text_gives_a_member() {
        let cases = [
            ("type", "r#type"),
            ("self", "self_"),
            ("call", "call_"),
            ("user-id", "user_id"),
            ("2fa", "_2fa"),
            ("城市", "城市"),
            ("count(*)", "count"),
            ("InvoiceID", "invoice_id"),
            ("HTTPStatus", "http_status"),
            ("?", "value"),
        ];
        for (name, expected) in cases {
            assert_eq!(member(name), expected);
        }
    }
}
