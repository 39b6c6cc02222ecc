//! `paginate`.

use toolwright_plan::{ContextField, Field, JsonPath, Kind, NextPage, Paginate, Param};

use super::Draft;
use super::result::Shaping;
use crate::Diagnostic;
use crate::tools::json_path;
use crate::tree::{Key, Shape, Table};

pub const KEYS: &[Key] = &[
    Key::required(
        "next",
        Shape::Keyword(&["link", "cursor", "page", "offset"]),
        "How the next page is asked for.",
    ),
    Key::optional(
        "param",
        Shape::Text,
        "The parameter that changes; by default `cursor`, `page` or `offset`.",
    ),
    Key::optional("path", Shape::Text, "Where a reply has the next cursor, or a link that is in no header."),
    Key::optional("has_more", Shape::Text, "Where a reply says whether there is another page."),
    Key::optional("max_items", Shape::Count(1, 10_000_000), "The most items; 1000 unless it is given."),
    Key::optional("max_pages", Shape::Count(1, 1_000_000), "The most requests; 100 unless it is given."),
];

impl Shaping<'_> {
    pub(super) fn paginate(&mut self, draft: &mut Draft<'_>) -> Option<()> {
        let table = self.table.get("paginate")?.table("`paginate`", &[KEYS], self.report)?;
        self.require_list(draft, &table);
        let (path, has_more) = (self.path(&table, "path"), self.path(&table, "has_more"));
        let how = table.keyword("next", self.report)?;
        let unused = match how.value {
            "link" => table.key_span("param"),
            "cursor" => None,
            _ => table.key_span("path"),
        };
        if let Some(at) = unused {
            self.report.error(at, format!("`{}` means nothing with `next: {}`", at.text(), how.value));
        }
        let next = match how.value {
            "link" => NextPage::Link(path),
            "cursor" if table.get("path").is_none() => {
                let fault = Diagnostic::error("`next: cursor` needs `path`").at(&how.span);
                self.report.push(
                    fault.help("say where a reply has the next cursor, as in `path: meta.next_cursor`"),
                );
                return None;
            }
            "cursor" => NextPage::Cursor(self.changing(&table, "cursor", draft)?, path?),
            "page" => NextPage::Page(self.changing(&table, "page", draft)?),
            _ => NextPage::Offset(self.changing(&table, "offset", draft)?),
        };
        let mut count =
            |key, usual| table.count(key, self.report).map_or(usual, |count| count.value as usize);
        let (max_items, max_pages) = (count("max_items", 1000), count("max_pages", 100));
        draft.http.paginate = Some(Paginate { next, has_more, max_items, max_pages });
        Some(())
    }

    fn require_list(&mut self, draft: &mut Draft<'_>, table: &Table<'_>) {
        let output = &mut draft.http.output;
        match self.resolve(output) {
            Kind::Array(_) => {}
            Kind::Any => output.kind = Kind::array(Kind::Any),
            other => {
                let fields = if let Kind::Object(fields) = &other { &fields[..] } else { &[] };
                let list = fields.iter().find(|field| matches!(field.ty.kind, Kind::Array(_)));
                let help =
                    format!("pick it, as in `response_path: {}`", list.map_or("items", |field| &field.name));
                let fault =
                    Diagnostic::error(format!("`paginate` gathers a list, and the result is {other}"));
                self.report.push(fault.at(table.span).help(help));
            }
        }
        // A page past the last may have null for its list.
        output.nullable = true;
    }

    fn path(&mut self, table: &Table<'_>, key: &str) -> Option<JsonPath> {
        let text = table.text(key, self.report)?;
        let path = json_path::parse(&text, key, self.report)?;
        self.pick(&path, text.span().clone()).map(|_| path)
    }

    /// The index of the parameter that changes from page to page. Callers see it only if `params` has it.
    fn changing(&mut self, table: &Table<'_>, how: &str, draft: &mut Draft<'_>) -> Option<usize> {
        let written = table.text("param", self.report);
        let (name, at) = written.as_ref().map_or((how, table.span), |name| (name.trim(), name.span()));
        let Draft { http, arguments, .. } = draft;
        let Some(index) = arguments.all.iter().position(|argument| argument.param.field.name == name) else {
            if self.table.get("operation").is_some() && self.schemas.is_some() {
                let names = arguments.all.iter().map(|argument| argument.param.field.name.as_str());
                let fault = Diagnostic::error(format!("the operation has no parameter `{name}`")).at(at);
                self.report.push(fault.help("name the one that changes as `param`").suggest(name, names));
                return None;
            }
            let field = Field::new(name, if how == "cursor" { Kind::String } else { Kind::I64 }).optional();
            http.query.push(arguments.all.len());
            return Some(arguments.push(Param { field, from: Some(ContextField::Nothing) }, None, at));
        };
        let argument = &mut arguments.all[index];
        let field = &mut argument.param.field;
        if how != "cursor"
            && !matches!(field.ty.kind, Kind::Integer(_) | Kind::Float | Kind::String | Kind::Any)
        {
            self.report
                .error(at, format!("`{name}` counts pages or items, so it cannot be {}", field.ty.kind));
        }
        let is_free = argument.declared.is_none() && (field.optional || how != "cursor");
        if how != "cursor" && field.default.is_none() && (is_free || field.optional) {
            // Some APIs count their pages from 0.
            let documented = field.ty.keywords.get("default").and_then(serde_json::Value::as_i64);
            let first = documented.or((!field.optional).then_some(i64::from(how == "page")));
            let is_text = field.ty.kind == Kind::String;
            field.default = first.map(|first| if is_text { first.to_string().into() } else { first.into() });
        }
        if is_free {
            (field.optional, argument.param.from) = (true, Some(ContextField::Nothing));
        }
        Some(index)
    }
}
