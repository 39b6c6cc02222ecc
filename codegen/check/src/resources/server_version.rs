//! A datasource's `server_version`: the major release that must answer for its statements.

use toolwright_plan::{Major, ServerVersion};

use super::DatasourceEntry;
use crate::input::tree::Text;
use crate::{Diagnostic, Report, Spanned};

pub(super) fn read(text: &Text, report: &mut Report) -> Option<Spanned<Major>> {
    let is_number = |part: &str| part.parse::<u16>().is_ok();
    let major = Major::parse(text.trim()).filter(|_| text.trim().split('.').all(is_number));
    if major.is_none() {
        let fault =
            Diagnostic::error(format!("`{text}` is not a server's version")).at(text.span());
        report.push(fault.help(
            "write its major, such as `16` for PostgreSQL, `8.4` for MySQL or `10.11` for MariaDB",
        ));
    }
    Some(Spanned::new(major?, text.span()))
}

impl DatasourceEntry {
    /// Whether a server of this version may answer for it. One whose version is unknown may only if any can.
    pub fn accepts(&self, version: Option<ServerVersion>) -> bool {
        match &self.server_version {
            Some(wanted) => version.is_some_and(|version| version.is(wanted.value)),
            None => true,
        }
    }

    /// An error unless it [`accepts`](Self::accepts) the version of `server`, which is named in words.
    pub fn demand_version(
        &self,
        server: &str,
        version: Option<ServerVersion>,
    ) -> Result<(), Diagnostic> {
        let Some(wanted) = self
            .server_version
            .as_ref()
            .filter(|_| !self.accepts(version))
        else {
            return Ok(());
        };
        let found = version.map_or("of an unknown version".to_owned(), |version| {
            version.to_string()
        });
        let fault = Diagnostic::error(format!(
            "`server_version` is {}, but {server} is {found}",
            wanted.value
        ));
        Err(fault
            .at(&wanted.span)
            .help("use a server of that version, or correct `server_version`"))
    }
}
