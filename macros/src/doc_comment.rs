//! Descriptions from doc comments.

use syn::{Attribute, Expr, Lit, Meta};

/// A function's doc comment, with its `# Arguments` section taken apart.
#[derive(Debug, Default, PartialEq)]
pub struct DocComment {
    pub description: String,
    pub arguments: Vec<(String, String)>,
}

/// The whole text of the doc comments among `attributes`, without their common indentation.
pub fn text(attributes: &[Attribute]) -> String {
    let comments = attributes
        .iter()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
                Expr::Lit(literal) => {
                    if let Lit::Str(text) = &literal.lit {
                        Some(text.value())
                    } else {
                        None
                    }
                }
                _ => None,
            },
            _ => None,
        });
    let all = comments.collect::<Vec<_>>().join("\n");
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = all
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(indent)
        .min()
        .unwrap_or(0);
    let lines: Vec<_> = all
        .lines()
        .map(|line| line.get(common..).unwrap_or_default().trim_end())
        .collect();
    lines.join("\n").trim().to_owned()
}

impl DocComment {
    pub fn parse(text: &str) -> Self {
        let mut comment = Self::default();
        let (mut in_arguments, mut in_code) = (false, false);
        for line in text.lines() {
            in_code ^= line.trim_start().starts_with("```");
            if line.starts_with('#') && !in_code {
                let title = line.trim_matches(['#', ' ', ':']).to_lowercase();
                in_arguments = ["arguments", "parameters", "args"].contains(&title.as_str());
                if in_arguments {
                    continue;
                }
            }
            match (in_arguments, entry(line), comment.arguments.last_mut()) {
                (true, Some(entry), _) => comment.arguments.push(entry),
                (true, None, _) if line.trim().is_empty() => {}
                (true, None, Some((_, description))) => {
                    *description += &format!("\n{}", line.trim())
                }
                _ => comment.description += &format!("{line}\n"),
            }
        }
        comment
            .description
            .truncate(comment.description.trim_end().len());
        comment
    }
}

/// "* `name` - text", "- name: text" and the like. An indented line goes on with the entry before it.
fn entry(line: &str) -> Option<(String, String)> {
    let unbulleted = line
        .strip_prefix(' ')
        .unwrap_or(line)
        .strip_prefix(['*', '-'])
        .map(str::trim_start);
    let rest = unbulleted.unwrap_or(line);
    let (name, text) = match rest.strip_prefix('`') {
        Some(quoted) => quoted.split_once('`')?,
        None => rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_')?),
    };
    let after_mark = text.trim_start().strip_prefix(['-', ':', '–', '—']);
    let text = if unbulleted.is_some() && rest.starts_with('`') {
        after_mark.unwrap_or(text)
    } else {
        after_mark?
    };
    (!name.is_empty()).then(|| {
        (
            name.trim_start_matches("r#").to_owned(),
            text.trim().to_owned(),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::DocComment;

    #[test]
    fn an_argument_keeps_its_colons_and_further_lines() {
        let text = "Finds.\n\n# Arguments\n\n* `at` - a time: 12:00\n  note: UTC\n- zone: where\n\n# Errors\nNone.";
        let arguments = vec![
            ("at".into(), "a time: 12:00\nnote: UTC".into()),
            ("zone".into(), "where".into()),
        ];
        assert_eq!(
            DocComment::parse(text),
            DocComment {
                description: "Finds.\n\n# Errors\nNone.".into(),
                arguments
            }
        );
    }
}
