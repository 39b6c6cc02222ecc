//! The rules for HTTP URLs and headers, which tools and resources share.

use std::collections::HashMap;

use toolwright_plan::{Part, Template};

use super::template::{self, Braces, Lookup};
use super::tree::{Entry, Text};
use crate::{Diagnostic, Report, Span};

/// Parses a URL, and checks all of it that is known before the program runs.
pub fn url(
    text: &Text,
    braces: Braces,
    lookup: &mut Lookup<'_>,
    report: &mut Report,
) -> Option<Template> {
    let url = template::parse(text, template::trimmed(text), braces, lookup, report)?;
    if let Some(fault) = url_fault(&url) {
        report.push(fault.at(text.span()));
        return None;
    }
    if !cfg!(feature = "http") {
        let fault = Diagnostic::warning("the host of this URL is not checked").at(text.span());
        report.push(fault.help("turn on the feature `http` of toolwright-codegen in Cargo.toml"));
    }
    template::warn_of_password(&url, text.span(), report);
    Some(url)
}

/// Parses and checks a URL that takes no arguments.
pub fn fixed_url(text: &Text, report: &mut Report) -> Option<Template> {
    url(text, Braces::Text, &mut |_, _, _| 0, report)
}

fn url_fault(url: &Template) -> Option<Diagnostic> {
    let sample = template::sample(url, "\0");
    if sample.contains(['\n', '\r', '\t']) {
        let help =
            "to continue on the next line, put it in double quotes and end the line with `\\`";
        return Some(Diagnostic::error("a URL cannot hold a line break or a tab").help(help));
    }
    match url.0.first() {
        Some(Part::Env { default, .. }) if default.as_deref().is_none_or(str::is_empty) => {
            return None;
        }
        Some(Part::Param(_)) => {
            let help =
                "start it with `https://` and a host, or with a variable such as `${BASE_URL}`";
            return Some(
                Diagnostic::error("a caller cannot choose where a request goes").help(help),
            );
        }
        _ => {}
    }
    let scheme = sample
        .split_once("://")
        .map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        let help = sample
            .starts_with('$')
            .then(|| "a variable is written `${NAME}`".to_owned());
        return Some(
            Diagnostic::error("the URL must start with `http://` or `https://`").maybe_help(help),
        );
    }
    let why = why_invalid(&sample.replace(":\0", ":1").replace('\0', "a"))?;
    Some(Diagnostic::error(format!("the URL is not valid: {why}")))
}

#[cfg(feature = "http")]
pub fn why_invalid(url: &str) -> Option<String> {
    url::Url::parse(url).err().map(|error| error.to_string())
}

#[cfg(not(feature = "http"))]
pub fn why_invalid(_: &str) -> Option<String> {
    None
}

/// The names of one request's headers.
#[derive(Default)]
pub struct HeaderNames(HashMap<String, Span>);

impl HeaderNames {
    /// Where this header, in lower case, is set.
    pub fn place(&self, name: &str) -> Option<&Span> {
        self.0.get(name)
    }

    /// Takes a name, and reports it if it is invalid or already taken.
    pub fn add(&mut self, name: &Text, report: &mut Report) {
        let lower = name.to_ascii_lowercase();
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let fault = if name.is_empty() || !name.chars().all(is_token) {
            Diagnostic::error(format!("`{name}` is not a valid header name"))
                .help("use ASCII letters, digits and `-`, as in `X-Api-Key`")
        } else if matches!(lower.as_str(), "content-length" | "transfer-encoding") {
            Diagnostic::error(format!("the header `{name}` is set from the body")).help("remove it")
        } else if let Some(first) = self.0.insert(lower, name.span().clone()) {
            Diagnostic::error(format!("the header `{name}` is given twice"))
                .also(&first, "also given here")
        } else {
            return;
        };
        report.push(fault.at(name.span()));
    }

    /// Reads a `headers` mapping.
    pub fn read(
        &mut self,
        entries: &[Entry],
        braces: Braces,
        lookup: &mut Lookup<'_>,
        report: &mut Report,
    ) -> Vec<(String, Template)> {
        let header = |Entry { key, value }: &Entry| {
            self.add(key, report);
            let text = value.text(key, report)?;
            let value = template::parse(&text, template::trimmed(&text), braces, lookup, report)?;
            let sample = template::sample(&value, "");
            if sample.contains(|c: char| c.is_ascii_control() && c != '\t') {
                report.error(
                    text.span(),
                    format!("the header `{key}` holds a line break or a control character"),
                );
            } else if !sample.is_ascii() {
                let fault = Diagnostic::error(format!(
                    "the header `{key}` holds a character that is not ASCII"
                ));
                report.push(
                    fault
                        .at(text.span())
                        .help("encode it as the server expects, such as `%C3%A9` for `é`"),
                );
            }
            template::warn_of_secret(key, &value, text.span(), report);
            Some((key.to_string(), value))
        };
        entries.iter().filter_map(header).collect()
    }
}
