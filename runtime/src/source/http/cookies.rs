//! Builds the `Cookie` header of a tool that has cookies as parameters or as keys.

use toolwright_plan::{Http, Style};

use super::header::cookie_separator;
use super::request::{refusal, styled_pairs};
use super::style::{Escape, percent_encoded};
use crate::Result;
use crate::source::arguments::Arguments;

/// The header's text, if there is any cookie. `written` is what `headers` gives it, and `keys` are those of `auth`.
pub(super) fn header(
    written: Option<&str>,
    keys: &[String],
    http: &Http,
    arguments: Arguments<'_>,
) -> Result<Option<String>> {
    let mut all: Vec<_> = written
        .map(str::to_owned)
        .into_iter()
        .chain(keys.iter().cloned())
        .collect();
    // An exploded object's keys are names of cookies, and must not be those that the caller is not meant to set.
    let fixed = written
        .unwrap_or_default()
        .split(';')
        .chain(keys.iter().map(String::as_str));
    let mut taken: Vec<_> = fixed
        .filter_map(|cookie| Some(cookie.split_once('=')?.0.trim()))
        .collect();
    let hidden = http
        .cookies
        .iter()
        .filter(|index| arguments.params[**index].from.is_some());
    taken.extend(hidden.filter_map(|index| Some(http.encodings.get(index)?.name.as_str())));

    for &index in http
        .cookies
        .iter()
        .filter(|index| !arguments.is_null(**index))
    {
        let Some(encoding) = http.encodings.get(&index) else {
            continue;
        };
        let (param, is_unescaped) = (&arguments.params[index], encoding.style == Style::Cookie);
        let escape: Escape = if is_unescaped {
            str::to_owned
        } else {
            percent_encoded
        };
        for (name, value) in styled_pairs(encoding, &arguments.json(index), param, escape)? {
            if name != encoding.name && (taken.contains(&name.as_str()) || !is_name(&name)) {
                return Err(refusal(param, &format!("cannot have the key `{name}`")));
            }
            let unsendable = value
                .matches(|c: char| !c.is_ascii() || c.is_ascii_control())
                .next();
            if let Some(culprit) = unsendable.or(cookie_separator(&value)) {
                let rule = format!(
                    "is sent in a cookie as it is, so it cannot hold this {culprit:?}; percent-encode it"
                );
                return Err(refusal(param, &rule));
            }
            all.push(format!("{name}={value}"));
        }
    }
    Ok((!all.is_empty()).then(|| all.join("; ")))
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"=;,\"".contains(&byte))
}
