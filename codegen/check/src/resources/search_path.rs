//! A PostgreSQL datasource's `search_path`, as far as resources.yaml shows it.

use toolwright_plan::Setting;

use super::DatasourceEntry;
use crate::input::template;

impl DatasourceEntry {
    /// The `search_path` of its calls: that under `settings`, or else that of the URL.
    pub(crate) fn search_path(&self) -> Option<String> {
        match self
            .settings
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("search_path"))
        {
            Some((_, Setting::Fixed(template))) => template.default_text(),
            Some(_) => None,
            None => search_path_in(&template::sample(self.url.as_ref()?, "\0")),
        }
    }

    /// The schema in which that path makes tables.
    pub(crate) fn first_schema(&self) -> Option<String> {
        first_schema_of(&self.search_path()?)
    }
}

/// The schema in which `path` makes tables.
pub(crate) fn first_schema_of(path: &str) -> Option<String> {
    let mut names = path
        .split(',')
        .map(str::trim)
        .map(|name| match name.strip_prefix('"') {
            Some(quoted) => quoted.trim_end_matches('"').to_owned(),
            None => name.to_ascii_lowercase(),
        });
    names.find(|name| !name.is_empty() && name != "$user" && !name.starts_with("pg_"))
}

/// The value of a URL's `search_path=..` or `options=-c search_path=..`, unless a variable gives it.
fn search_path_in(url: &str) -> Option<String> {
    let (_, query) = url.split_once('?')?;
    let path = query.split('&').find_map(|pair| {
        let pair = percent_encoding::percent_decode_str(&pair.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned();
        match pair.split_once('=')? {
            ("search_path", path) => Some(path.to_owned()),
            ("options", options) => Some(
                options
                    .split_once("search_path=")?
                    .1
                    .split(' ')
                    .next()?
                    .to_owned(),
            ),
            _ => None,
        }
    });
    path.filter(|path| !path.contains('\0'))
}
