//! Reads from a diagnostic's help what it says to write.
//!
//! A help is the one place that says so, for the terminal and for an editor. These are the wordings that give a fix:
//!
//! | help | fix |
//! |---|---|
//! | did you mean \`name\`? | corrects the name |
//! | write \`text\`; name it \`text\`; in quotes: \`text\` | replaces what is at fault |
//! | put quotes around a value; put all of it inside | quotes the line's value, or makes a template of it |
//! | add \`.field\` | appends to it |
//! | write, add, set, use or say \`key: value\` | sets the key in a mapping around the fault |
//! | the same, with: under \`key\`; to \`key\`; in place of \`key\` | sets it there, or replaces that key |
//! | give \`name\` the key \`key: value\` | sets it in that step or node |
//! | add \`key\` | adds the key, for the user to fill |
//!
//! What follows "such as" is an example, and so is what follows "as in" unless the help says under which key it goes.

/// What stands for a part that the user must fill in. A value in capitals, such as `FILE`, does too.
const GAP: &str = "..";

pub(super) enum Advice {
    /// A name in place of a misspelt one, in each spelling that may be the right one there.
    Meant(Vec<String>),
    Write(String),
    Append(String),
    /// The value at fault goes in quotes, and perhaps in `{{ }}` inside those.
    Quote {
        in_braces: bool,
    },
    Line(Line),
}

/// A key with its value, or an item of a list.
#[derive(Default)]
pub(super) struct Line {
    /// `None` for an item.
    pub key: Option<String>,
    pub value: String,
    /// Whether the user has nothing to fill in or to do afterwards. Only then can a trial tell whether it works.
    pub is_complete: bool,
    /// The key of the mapping or the list that it goes into.
    pub under: Option<String>,
    /// The `name` of the step or the node that it goes into.
    pub owner: Option<String>,
    /// The key that it replaces.
    pub in_place_of: Option<String>,
    /// Whether it replaces the key at fault, whose value then fills its first gap.
    pub is_renaming: bool,
}

impl Line {
    pub fn text(&self) -> String {
        match &self.key {
            Some(key) => format!("{key}: {}", self.value),
            None => self.value.clone(),
        }
    }

    pub fn title(&self) -> String {
        let place = match (&self.under, &self.owner) {
            (Some(key), _) => format!(" under `{key}`"),
            (None, Some(name)) => format!(" in `{name}`"),
            (None, None) => String::new(),
        };
        format!("Write `{}`{place}", self.text().trim())
    }
}

/// `message` is that of the diagnostic which has this `help`.
pub(super) fn read(help: &str, message: &str) -> Vec<Advice> {
    if help.starts_with("Perhaps you meant") {
        return of_postgres(help);
    }
    if help.contains("put quotes around a value") || help.starts_with("put all of it inside") {
        let in_braces = help.starts_with("put all");
        return vec![Advice::Quote { in_braces }];
    }
    let mut all = Vec::new();
    for clause in help.split("; ") {
        // Words and code take turns.
        let parts: Vec<_> = clause.split('`').collect();
        let mut verb = "";
        for at in (1..parts.len().saturating_sub(1)).step_by(2) {
            let words = parts[at - 1].trim_end();
            // In "write `a`, `b` or `c`", each has the first one's verb.
            if !(words == "," || words.ends_with(" or")) {
                verb = words;
            }
            all.extend(of_code(verb, &parts, at));
        }
    }
    // SQLite's suggestions have no quotes, which a name needs if it has a space or is a reserved word.
    if let [Advice::Meant(spellings)] = &mut all[..]
        && (message.starts_with("no column") || message.starts_with("no table"))
        && !spellings[0].contains('.')
    {
        let is_plain = spellings[0]
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_');
        spellings.insert(usize::from(is_plain), format!("\"{}\"", spellings[0]));
    }
    all
}

/// What the code `parts[at]` advises, where `verb` are the words that lead to it.
fn of_code(verb: &str, parts: &[&str], at: usize) -> Option<Advice> {
    let code = parts[at];
    let follows = |phrases: &str| {
        phrases
            .split(", ")
            .any(|phrase| verb == phrase || verb.ends_with(&format!(" {phrase}")))
    };
    let code_after = |phrase: &str| {
        let found = (0..parts.len() - 1)
            .step_by(2)
            .find(|at| parts[*at].to_lowercase().ends_with(phrase))?;
        Some(parts[found + 1].split(':').next()?.to_owned())
    };
    let is_key = |text: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_alphanumeric() || "_-".contains(c))
    };

    if let Some((key, value)) = code.split_once(": ").filter(|(key, _)| is_key(key)) {
        let is_gap = value == GAP || value.chars().all(|c| c.is_ascii_uppercase());
        let line = Line {
            key: Some(key.to_owned()),
            value: if is_gap { "" } else { value }.to_owned(),
            is_complete: !is_gap && !value.contains(GAP) && !parts[at + 1].starts_with(" and "),
            under: ["under ", "under the node's ", " to "]
                .into_iter()
                .find_map(code_after),
            owner: code_after("give ").filter(|_| follows("the key")),
            in_place_of: code_after("in place of "),
            is_renaming: follows("did you mean"),
        };
        let is_wanted = follows("write, add, set, use, say, the key, did you mean")
            || (follows("as in, :") && line.under.is_some());
        // With several gaps it shows a form, and is no line to write.
        let is_form = line.value.contains(GAP) && !line.is_renaming;
        return (is_wanted && !is_form).then_some(Advice::Line(line));
    }
    if follows("did you mean") {
        Some(Advice::Meant(vec![code.to_owned()]))
    } else if follows("write, name it, quotes:") && !code.contains(GAP) {
        let space = if parts[at + 1].starts_with(" and a space") {
            " "
        } else {
            ""
        };
        Some(Advice::Write(format!("{code}{space}")))
    } else if follows("add") && code.starts_with('.') {
        Some(Advice::Append(code.to_owned()))
    } else if follows("add") && parts[at + 1] == " to " {
        Some(Advice::Line(Line {
            value: code.to_owned(),
            is_complete: true,
            under: code_after(" to "),
            ..Line::default()
        }))
    } else if follows("add") && is_key(code) {
        Some(Advice::Line(Line {
            key: Some(code.to_owned()),
            ..Line::default()
        }))
    } else {
        None
    }
}

/// `Perhaps you meant to reference the column "o.status" or the column "u.status".`
fn of_postgres(hint: &str) -> Vec<Advice> {
    let quoted = |name: &str| {
        if name
            .chars()
            .all(|c| c.is_lowercase() || c.is_ascii_digit() || c == '_')
        {
            name.to_owned()
        } else {
            format!("\"{name}\"")
        }
    };
    let paths: Vec<_> = hint.split('"').skip(1).step_by(2).collect();
    let mut all = Vec::new();
    for path in &paths {
        let names: Vec<_> = path.split('.').map(quoted).collect();
        let mut spellings = vec![names.join(".")];
        // The server always names the table, which a statement with one candidate does not need.
        if let ([_, column], [_]) = (&names[..], &paths[..]) {
            spellings.insert(0, column.clone());
        }
        all.push(Advice::Meant(spellings));
    }
    all
}
