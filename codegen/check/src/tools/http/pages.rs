//! Checks `paginate`: how the next page is asked for, and which list is gathered.

use toolwright_plan::{
    ContextField, Field, FirstPage, Http, Inside, JsonPath, Kind, NextAt, NextPage, Paginate,
    Param, Part, Type,
};

use super::first_page::{start_offset, start_pages};
use super::only::Only;
use super::result::{Shaping, member};
use super::{Draft, body};
use crate::input::tree::{Key, Shape, Table};
use crate::input::web::HeaderNames;
use crate::tools::json_path::{self, PathSegment};
use crate::{Diagnostic, Report, Span};

pub const KEYS: &[Key] = &[
    Key::required(
        "next",
        Shape::Keyword(&["link", "cursor", "page", "offset"]),
        "How the next page is asked for.",
    ),
    Key::optional(
        "param",
        Shape::Text,
        "The parameter that changes, or with dots a member of one; by default `cursor`, `page` or `offset`.",
    ),
    Key::optional(
        "path",
        Shape::Text,
        "Where a reply's body has the next cursor or link.",
    ),
    Key::optional(
        "header",
        Shape::Text,
        "In place of `path`: the reply's header that has it.",
    ),
    Key::optional(
        "has_more",
        Shape::Text,
        "Where a reply says whether there is another page.",
    ),
    Key::optional(
        "max_items",
        Shape::Count(1, 10_000_000),
        "The most items; 1000 unless it is given.",
    ),
    Key::optional(
        "max_pages",
        Shape::Count(1, 1_000_000),
        "The most pages; 100 unless it is given.",
    ),
];

impl Shaping<'_> {
    pub(super) fn paginate(&mut self, draft: &mut Draft<'_>) -> Option<()> {
        let table = self
            .table
            .get("paginate")?
            .table("`paginate`", &[KEYS], self.report)?;
        self.require_list(draft, &table);
        let (path, has_more) = (self.path(&table, "path"), self.path(&table, "has_more"));
        let how = table.keyword("next", self.report)?;
        let unused = match how.value {
            "link" => &["param"][..],
            "cursor" => &[],
            _ => &["path", "header"],
        };
        for at in unused.iter().filter_map(|key| table.key_span(key)) {
            self.report.error(
                at,
                format!("`{}` means nothing with `next: {}`", at.text(), how.value),
            );
        }
        let (mut first_page, next_keys) = (
            FirstPage::default(),
            path.as_ref().map(keys).unwrap_or_default(),
        );
        let next_at = self
            .next_header(&table)
            .map(NextAt::Header)
            .or(path.map(NextAt::Body));
        let mut inside = None;
        let next = match how.value {
            "link" => NextPage::Link(next_at),
            "cursor" if table.get("path").is_none() && table.get("header").is_none() => {
                let fault =
                    Diagnostic::error("`next: cursor` needs `path` or `header`").at(&how.span);
                let help = "say where a reply has the cursor: `path: meta.next_cursor` or `header: X-Next-Cursor`";
                self.report.push(fault.help(help));
                return None;
            }
            "cursor" => NextPage::Cursor(
                self.changing(&table, "cursor", draft, &mut inside)?,
                next_at?,
            ),
            "page" => {
                let index = self.changing(&table, "page", draft, &mut inside)?;
                first_page = start_pages(&mut draft.arguments.all[index].param);
                NextPage::Page(index)
            }
            _ => {
                let index = self.changing(&table, "offset", draft, &mut inside)?;
                first_page = start_offset(&mut draft.arguments.all[index].param);
                NextPage::Offset(index)
            }
        };
        if let NextPage::Page(index) | NextPage::Offset(index) = next {
            // The call supplies what no caller can give.
            let param = &mut draft.arguments.all[index].param;
            param.field.optional |= param.from == Some(ContextField::Nothing);
        }
        let list = self.paged_list(draft, matches!(how.value, "page" | "offset"));
        let mut count = |key, usual| {
            table
                .count(key, self.report)
                .map_or(usual, |count| count.value as usize)
        };
        let (max_items, max_pages) = (count("max_items", 1000), count("max_pages", 100));
        let is_documented = self
            .documented
            .clone()
            .is_some_and(|reply| matches!(self.resolve(&reply), Kind::Object(_)));
        draft.http.paginate = Some(Paginate {
            next,
            inside,
            list,
            is_documented,
            next_keys,
            first_page,
            has_more,
            max_items,
            states_max_items: table.get("max_items").is_some(),
            max_pages,
        });
        Some(())
    }

    /// Where a reply has the list that the API pages. A filter in `response_path` must not change how long that is.
    fn paged_list(&mut self, draft: &Draft<'_>, is_counted: bool) -> JsonPath {
        let whole = JsonPath {
            query: "$".to_owned(),
            singular: true,
        };
        let (list, rest) =
            json_path::split_at_plural(draft.http.response_path.as_ref().unwrap_or(&whole));
        if is_counted && rest.starts_with("..") {
            let fault = Diagnostic::error("`..` does not show which list has the items of a page")
                .at(&self.span_of("response_path"))
                .help("name that list, as in `$.items[*].id` or `$.items[*]..id`");
            self.report.push(fault);
        }
        list
    }

    fn require_list(&mut self, draft: &mut Draft<'_>, table: &Table<'_>) {
        let output = &mut draft.http.output;
        match self.resolve(output) {
            Kind::Array(_) => {}
            Kind::Any => output.kind = Kind::array(Kind::Any),
            other => {
                let fields = if let Kind::Object(fields) = &other {
                    &fields[..]
                } else {
                    &[]
                };
                let list = fields
                    .iter()
                    .find(|field| matches!(field.ty.kind, Kind::Array(_)));
                let help = format!(
                    "pick it, as in `response_path: {}`",
                    list.map_or("items", |field| &field.name)
                );
                let fault = Diagnostic::error(format!(
                    "`paginate` gathers a list, and the result is {other}"
                ));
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

    fn next_header(&mut self, table: &Table<'_>) -> Option<String> {
        let name = table.text("header", self.report)?;
        HeaderNames::default().add(&name, self.report);
        if let Some(at) = table.key_span("path") {
            self.report
                .error(at, "`paginate` has one of `path` and `header`");
        }
        Some(name.to_string())
    }

    /// The index of the parameter that changes from page to page. Callers see it only if `params` or `only` has it.
    /// For a member of another parameter it is a new one, and `inside` says where that goes.
    fn changing(
        &mut self,
        table: &Table<'_>,
        how: &str,
        draft: &mut Draft<'_>,
        inside: &mut Option<Inside>,
    ) -> Option<usize> {
        let written = table.text("param", self.report);
        let (name, at) = written
            .as_ref()
            .map_or((how, table.span), |name| (name.trim(), name.span()));
        let Draft {
            http,
            arguments,
            only,
            ..
        } = draft;
        let position = |name: &str| {
            arguments
                .all
                .iter()
                .position(|argument| argument.param.field.name == name)
        };
        let mut found = position(name);
        if found.is_none()
            && let Some((first, rest)) = name.split_once('.')
            && let Some(outer) = position(first)
        {
            let keys: Vec<_> = rest.split('.').map(str::to_owned).collect();
            let ty = self.member_type(&arguments.all[outer].param.field, &keys, at)?;
            found = Some(arguments.push(Field::new(name, ty).optional().into(), None, at));
            *inside = Some(Inside { outer, keys });
        }
        let Some(index) = found else {
            if self.table.get("operation").is_some() && self.schemas.is_some() {
                let names = arguments
                    .all
                    .iter()
                    .map(|argument| argument.param.field.name.as_str())
                    .chain(only.iter().flat_map(Only::left_out));
                let fault =
                    Diagnostic::error(format!("the operation has no parameter `{name}`")).at(at);
                let help =
                    "name the one that changes as `param`, or a member of one as in `page.cursor`";
                self.report.push(fault.help(help).suggest(name, names));
                return None;
            }
            let field = Field::new(
                name,
                if how == "cursor" {
                    Kind::String
                } else {
                    Kind::I64
                },
            )
            .optional();
            http.query.push(arguments.all.len());
            return Some(arguments.push(
                Param {
                    field,
                    from: Some(ContextField::Nothing),
                },
                None,
                at,
            ));
        };
        let argument = &mut arguments.all[index];
        let field = &mut argument.param.field;
        if how != "cursor"
            && !matches!(
                field.ty.kind,
                Kind::Integer(_) | Kind::Float | Kind::String | Kind::Any
            )
        {
            self.report.error(
                at,
                format!(
                    "`{name}` counts pages or items, so it cannot be {}",
                    field.ty.kind
                ),
            );
        }
        // A placeholder alone makes a required string, but the first request has no cursor.
        if how == "cursor" && argument.declared.is_none() && argument.used {
            let is_in_body = http
                .body
                .as_ref()
                .is_some_and(|body| body::holds(&body.tree, index));
            field.optional |= is_in_body || is_header_or_pair(http, index);
            if is_in_body {
                // It goes back as it came, be that a number or an object.
                field.ty = Type::default();
            }
        }
        let is_listed = inside.is_none() && only.as_ref().is_some_and(|only| only.lists(name));
        if argument.declared.is_none() && !is_listed && (field.optional || how != "cursor") {
            argument.param.from = Some(ContextField::Nothing);
        }
        Some(index)
    }

    /// The type of what `keys` lead to inside the parameter `outer`.
    fn member_type(&mut self, outer: &Field, keys: &[String], at: &Span) -> Option<Type> {
        let (mut ty, mut owner) = (outer.ty.clone(), &outer.name);
        for key in keys {
            let fault = Diagnostic::error(format!("`{owner}` has no member `{key}`")).at(at);
            ty = match self.resolve(&ty) {
                Kind::Object(fields) => {
                    let Some(field) = member(&fields, key) else {
                        self.report.push(
                            fault.suggest(key, fields.iter().map(|field| field.name.as_str())),
                        );
                        return None;
                    };
                    field.ty
                }
                Kind::Map(value) => *value,
                // Which variant the argument has is known only in a call.
                kind @ Kind::Union(_) if kind.is_nested() => Type::default(),
                Kind::Any => Type::default(),
                kind => {
                    self.report.push(fault.help(format!("it is {kind}")));
                    return None;
                }
            };
            owner = key;
        }
        Some(Type {
            nullable: false,
            is_read_only: false,
            is_required_to_send: false,
            ..ty
        })
    }
}

/// Whether the `paginate` of `tool` changes the parameter `name`, or a member of it.
pub(super) fn changes(tool: &Table<'_>, name: &str) -> bool {
    let text = |key| Some(tool.get("paginate")?.get(key)?.as_text()?.trim());
    let Some(next) = text("next").filter(|next| !next.eq_ignore_ascii_case("link")) else {
        return false;
    };
    let param = text("param").map_or_else(|| next.to_ascii_lowercase(), str::to_owned);
    param == name
        || param
            .split_once('.')
            .is_some_and(|(outer, _)| outer == name)
}

/// A wrong `header` under `paginate` looks like a last page, so it is held against those that a reply is `documented` to have.
pub(super) fn check_header(tool: &Table<'_>, documented: &[String], report: &mut Report) {
    let Some(name) = tool
        .get("paginate")
        .and_then(|paginate| paginate.get("header")?.as_text())
    else {
        return;
    };
    if !documented.is_empty()
        && !documented
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name.trim()))
    {
        let fault = Diagnostic::error(format!("the operation's reply has no header `{name}`"))
            .at(name.span());
        let help = format!(
            "it has `{}`; if the document is wrong, add it under `overrides`",
            documented.join("`, `")
        );
        report.push(
            fault
                .help(help)
                .suggest(name, documented.iter().map(String::as_str)),
        );
    }
}

/// Whether the argument at `index` is in a header or in the URL's query, where a request can do without it.
fn is_header_or_pair(http: &Http, index: usize) -> bool {
    let own = Part::Param(index);
    let mut query = http
        .url
        .0
        .iter()
        .skip_while(|part| !matches!(part, Part::Text(text) if text.contains('?')));
    query.any(|part| *part == own) || http.headers.iter().any(|(_, value)| value.0.contains(&own))
}

/// The names that `path` starts with.
fn keys(path: &JsonPath) -> Vec<String> {
    let mut keys = Vec::new();
    for step in json_path::steps(path).unwrap_or_default() {
        let PathSegment::Key(key) = step else { break };
        keys.push(key.to_owned());
    }
    keys
}
