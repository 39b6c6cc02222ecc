//! What an operation takes: its parameters, each with its place and style. `body.rs` adds those of the body.

use std::collections::HashSet;

use toolwright_plan::{BodyFormat, Encoding, Field, Kind, Method, Style, Type, names, shortened};

use super::body::{chosen, format_of, member_encoding};
use super::reply::is_json;
use super::schema::Hint;
use super::{Operation, Result, Schemas, flag, text};
use crate::Diagnostic;
use crate::input::tree::{Node, Text};

/// Where in a request a value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Location {
    Path,
    Query,
    Header,
    Cookie,
    /// It is a member of the body.
    Member,
    /// Its members are the body's other ones.
    Rest,
    /// It is the body.
    Body,
}

pub(crate) struct Input {
    pub field: Field,
    pub location: Location,
    pub encoding: Encoding,
}

#[derive(Default)]
pub(crate) struct Request {
    pub inputs: Vec<Input>,
    /// How the body is encoded and its media type, if there is one.
    pub body: Option<(BodyFormat, String)>,
    pub is_body_required: bool,
    /// The members that a body needs, if the document says outright that there need be no body.
    pub needed_members: Vec<String>,
}

/// Headers that OpenAPI says to ignore, and those that follow from the request.
const OWN_HEADERS: [&str; 6] = [
    "accept",
    "content-type",
    "authorization",
    "content-length",
    "transfer-encoding",
    "host",
];

impl Schemas {
    /// The request of `operation`, as the tool `tool` has it. `wanted` is the tool's `content_type`.
    pub fn request(
        &mut self,
        operation: &Operation,
        tool: &str,
        wanted: Option<&Text>,
    ) -> Result<Request> {
        let (mut request, hint) = (Request::default(), Hint::of_tool(tool));
        let mut content = Vec::new();
        for parameter in &operation.parameters {
            let (Some(name), Some(place)) = (text(parameter, "name"), text(parameter, "in")) else {
                return Err(
                    Diagnostic::error("a parameter needs `name` and `in`").at(&parameter.span)
                );
            };
            let location = match place {
                "path" if !placeholders(&operation.path).any(|own| bare(own) == bare(name)) => {
                    continue;
                }
                "path" => Location::Path,
                "query" | "querystring" => Location::Query,
                // Swagger has no rule to ignore it, and some APIs choose their version by it.
                "header" if self.document.is_swagger && name.eq_ignore_ascii_case("accept") => {
                    Location::Header
                }
                "header"
                    if name.is_empty() || OWN_HEADERS.contains(&&*name.to_ascii_lowercase()) =>
                {
                    continue;
                }
                "header" => Location::Header,
                "cookie" => Location::Cookie,
                "formData" => Location::Member,
                "body" => {
                    content.extend(
                        self.media_types(operation, "consumes")
                            .into_iter()
                            .map(|own| (own, parameter.clone())),
                    );
                    request.is_body_required = flag(parameter, "required") == Some(true);
                    continue;
                }
                _ => {
                    return Err(
                        Diagnostic::error(format!("a parameter cannot be in `{place}`"))
                            .at(&parameter.span),
                    );
                }
            };
            let mut input = self.parameter(parameter, name, location, &hint)?;
            if place == "querystring" {
                self.as_whole_query(parameter, &mut input)?;
            }
            request.inputs.push(input);
        }
        request.add_undeclared(&operation.path);
        let mut may_lack_body = false;
        if let Some(body) = self.document.child(&operation.node, "requestBody")? {
            // Most documents that are silent on this have only forgotten it.
            may_lack_body = flag(&body, "required") == Some(false);
            (content, request.is_body_required) =
                (self.content(&body)?, flag(&body, "required") == Some(true));
        }
        let is_ignored =
            matches!(operation.method, Method::Get | Method::Head) && !request.is_body_required;
        if request
            .inputs
            .iter()
            .any(|input| input.location == Location::Member)
        {
            request.finish_form_data(&self.media_types(operation, "consumes"), wanted)?;
        } else if let Some((media_type, media)) = chosen(&content, wanted)?.filter(|_| !is_ignored)
        {
            self.add_body(media_type, media, &hint, &mut request)?;
        }
        for input in &mut request.inputs {
            if may_lack_body && input.location == Location::Member && !input.field.optional {
                input.field.optional = true;
                request.needed_members.push(input.encoding.name.clone());
            }
        }
        request.inputs.sort_by_key(|input| input.location);
        request.make_names_distinct();
        Ok(request)
    }

    fn parameter(
        &mut self,
        node: &Node,
        name: &str,
        location: Location,
        hint: &Hint,
    ) -> Result<Input> {
        let content = self.content(node)?.into_iter().next();
        // Swagger has the schema's keywords in the parameter itself.
        let schema = content
            .as_ref()
            .map_or(node, |(_, media)| media)
            .get("schema")
            .unwrap_or(node);
        let hint = hint.nested(name);
        let read = self.read(std::slice::from_ref(schema), &hint);
        let mut ty = read.unwrap_or_else(|fault| self.broken(fault, &hint));
        ty.description = self
            .document
            .text(node, "description")
            .map_or(ty.description, |own| shortened(&own, 600).into());
        (ty.nullable, ty.is_read_only) = (false, false);

        let is_in_pairs = !matches!(location, Location::Path | Location::Header);
        let mut encoding = style_of(
            node,
            if is_in_pairs {
                Style::Form
            } else {
                Style::Simple
            },
        );
        if self.document.is_swagger {
            (encoding.style, encoding.explode) = match text(node, "collectionFormat") {
                Some("multi") => (encoding.style, true),
                Some("ssv") => (Style::Delimited(' '), false),
                Some("tsv") => (Style::Delimited('\t'), false),
                Some("pipes") => (Style::Delimited('|'), false),
                _ => (encoding.style, false),
            };
        }
        if content.is_some_and(|(media_type, _)| is_json(&media_type)) {
            encoding.style = Style::Json;
        }
        let keeps_slashes = ["x-multi-segment", "allowReserved", "x-ms-skip-url-encoding"];
        if location == Location::Path
            && keeps_slashes
                .iter()
                .any(|key| flag(node, key) == Some(true))
        {
            encoding.style = Style::Segments;
        }
        encoding.keeps_reserved &= location != Location::Header && encoding.style != Style::Cookie;
        let name = if location == Location::Path {
            bare(name)
        } else {
            name
        };
        let optional = location != Location::Path && flag(node, "required") != Some(true);
        encoding.name = name.to_owned();
        Ok(Input {
            field: Field {
                name: name.to_owned(),
                ty,
                optional,
                default: None,
            },
            location,
            encoding,
        })
    }

    /// Makes `input` OpenAPI 3.2's `querystring`, which is written as its media type says.
    fn as_whole_query(&mut self, parameter: &Node, input: &mut Input) -> Result<()> {
        let content = self.content(parameter)?.into_iter().next();
        let media = match content {
            Some((media_type, media)) if format_of(&media_type) == BodyFormat::Form => Some(media),
            Some(_) => {
                input.encoding.is_whole_query = true;
                return Ok(());
            }
            None => None,
        };
        (input.encoding.style, input.encoding.explode) = (Style::Form, true);
        let (Some(media), Ok(Kind::Object(fields))) = (media, self.resolve(&input.field.ty.kind))
        else {
            return Ok(());
        };
        let encodings = self.document.child(&media, "encoding")?;
        for mut field in fields {
            let node = encodings.as_ref().and_then(|all| all.get(&field.name));
            let encoding = member_encoding(&mut field.ty, node, BodyFormat::Form);
            input.encoding.members.push(Encoding {
                name: field.name,
                ..encoding
            });
        }
        Ok(())
    }
}

pub(super) fn style_of(node: &Node, usual: Style) -> Encoding {
    let style = match text(node, "style") {
        Some("label") => Style::Label,
        Some("matrix") => Style::Matrix,
        Some("spaceDelimited") => Style::Delimited(' '),
        Some("pipeDelimited") => Style::Delimited('|'),
        Some("deepObject") => Style::Deep,
        Some("cookie") if text(node, "in") == Some("cookie") => Style::Cookie,
        _ => usual,
    };
    let explode = flag(node, "explode").unwrap_or(matches!(style, Style::Form | Style::Cookie));
    Encoding {
        style,
        explode,
        keeps_reserved: flag(node, "allowReserved") == Some(true),
        ..Encoding::default()
    }
}

/// What stands between the braces of `path`.
pub(crate) fn placeholders(path: &str) -> impl Iterator<Item = &str> {
    path.split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// A placeholder's name, without the mark that some documents give one whose value has several segments.
pub(crate) fn bare(placeholder: &str) -> &str {
    placeholder.trim_matches(['+', '*'])
}

impl Request {
    /// Adds a string for each placeholder of `path` that the document forgot to declare.
    fn add_undeclared(&mut self, path: &str) {
        for placeholder in placeholders(path) {
            let name = bare(placeholder);
            let is_it =
                |input: &Input| input.location == Location::Path && input.field.name == name;
            let at = self.inputs.iter().position(is_it).unwrap_or_else(|| {
                let encoding = Encoding {
                    name: name.to_owned(),
                    style: Style::Simple,
                    ..Encoding::default()
                };
                let field = Field::new(name, Type::open(Kind::String));
                self.inputs.push(Input {
                    field,
                    location: Location::Path,
                    encoding,
                });
                self.inputs.len() - 1
            });
            if name != placeholder {
                self.inputs[at].encoding.style = Style::Segments;
            }
        }
    }

    /// Where a name is taken, or would be the same field in Rust, the later input has its place before it.
    fn make_names_distinct(&mut self) {
        let mut taken = HashSet::new();
        let is_first: Vec<_> = self
            .inputs
            .iter()
            .map(|input| taken.insert(names::member(&input.field.name)))
            .collect();
        for (input, _) in self
            .inputs
            .iter_mut()
            .zip(is_first)
            .filter(|(_, is_first)| !is_first)
        {
            let name = &input.field.name;
            let prefixed = match input.location {
                Location::Path => format!("path_{name}"),
                Location::Query => format!("query_{name}"),
                Location::Header => format!("header_{name}"),
                Location::Cookie => format!("cookie_{name}"),
                Location::Member | Location::Rest | Location::Body => format!("body_{name}"),
            };
            let numbered = (2..).map(|n| format!("{prefixed}_{n}"));
            let mut candidates = [names::spelt_out(name), prefixed.clone()]
                .into_iter()
                .chain(numbered);
            input.field.name = candidates
                .find(|name| taken.insert(names::member(name)))
                .unwrap_or_default();
        }
    }
}
