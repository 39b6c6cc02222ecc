//! An operation's body: which media type is sent, and which parameters its schema becomes.

use toolwright_plan::{BodyFormat, Encoding, Field, Kind, Style, Type};

use super::reply::{essence, is_json, is_text};
use super::request::style_of;
use super::schema::Hint;
use super::{Input, Location, Request, Result, Schemas, scalars, text};
use crate::Diagnostic;
use crate::input::tree::{Node, Text};

impl Schemas {
    pub(super) fn add_body(
        &mut self,
        media_type: &str,
        media: &Node,
        hint: &Hint,
        request: &mut Request,
    ) -> Result<()> {
        let schema = media.get("schema").cloned();
        let parts = self.gather(schema.as_slice())?;
        let has_properties = !self.properties(&parts)?.is_empty();
        let is_closed = parts.get("additionalProperties").and_then(Node::as_flag) == Some(false);
        let is_empty = is_closed && !parts.0.iter().any(super::parts::Part::is_structural);
        let ty = self.read_parts(
            parts,
            &if has_properties {
                hint.clone()
            } else {
                hint.nested("body")
            },
        )?;
        let format = match format_of(media_type) {
            BodyFormat::Json if scalars::is_binary(&ty) => BodyFormat::Raw,
            format => format,
        };
        let media_type = match (media_type.contains('*'), format) {
            (true, BodyFormat::Json) => "application/json",
            (true, _) => "application/octet-stream",
            (false, _) => media_type,
        };
        request.body = Some((format, media_type.to_owned()));
        let whole = |ty: Type, request: &Request| {
            let optional = !request.is_body_required && format != BodyFormat::Raw;
            let field = Field {
                name: "body".into(),
                ty: Type {
                    is_read_only: false,
                    ..ty
                },
                optional,
                default: None,
            };
            let style = match format {
                BodyFormat::Form => Style::Deep,
                BodyFormat::Multipart => Style::Plain,
                BodyFormat::Json | BodyFormat::Raw => Style::Form,
            };
            Input {
                field,
                location: Location::Body,
                encoding: Encoding {
                    style,
                    ..Encoding::default()
                },
            }
        };
        let fields = match self.resolve(&ty.kind)? {
            _ if format == BodyFormat::Raw => {
                let kind = if is_text(media_type) && !scalars::is_binary(&ty) {
                    Kind::String
                } else {
                    Kind::Bytes
                };
                let raw =
                    Type::open(kind).described(format!("The body, as `{}`.", essence(media_type)));
                request.inputs.push(whole(raw, request));
                return Ok(());
            }
            _ if is_empty => Vec::new(),
            Kind::Object(fields) => fields,
            _ => {
                request.inputs.push(whole(ty, request));
                return Ok(());
            }
        };
        let encodings = self.document.child(media, "encoding")?;
        for mut field in fields.into_iter().filter(|field| !field.ty.is_read_only) {
            let location = if field.ty.is_rest {
                Location::Rest
            } else {
                Location::Member
            };
            (field.optional, field.ty.is_rest) = (field.optional || field.ty.is_rest, false);
            // A parameter is never in a reply, so it is required as any other is.
            field.optional &= !std::mem::take(&mut field.ty.is_required_to_send);
            let node = encodings.as_ref().and_then(|all| all.get(&field.name));
            let mut encoding = Encoding::default();
            if is_form(format) {
                encoding = member_encoding(&mut field.ty, node, format);
            }
            encoding.name = field.name.clone();
            request.inputs.push(Input {
                field,
                location,
                encoding,
            });
        }
        Ok(())
    }
}

impl Request {
    /// Settles the body that Swagger's `formData` parameters make.
    pub(super) fn finish_form_data(
        &mut self,
        consumed: &[String],
        wanted: Option<&Text>,
    ) -> Result<()> {
        if let Some(wanted) =
            wanted.filter(|wanted| !consumed.iter().any(|own| is_wanted(own, wanted)))
        {
            return Err(not_taken(wanted, consumed.iter()));
        }
        let takes = |format| {
            consumed
                .iter()
                .any(|own| format_of(own) == format && wanted.is_none_or(|w| is_wanted(own, w)))
        };
        let mut members: Vec<_> = self
            .inputs
            .iter_mut()
            .filter(|input| input.location == Location::Member)
            .collect();
        let has_file = members
            .iter()
            .any(|input| input.field.ty.has(scalars::is_binary));
        self.body = Some(
            if has_file || takes(BodyFormat::Multipart) && !takes(BodyFormat::Form) {
                members
                    .iter_mut()
                    .for_each(|input| as_file(&mut input.field.ty, false));
                (BodyFormat::Multipart, "multipart/form-data".to_owned())
            } else {
                (
                    BodyFormat::Form,
                    "application/x-www-form-urlencoded".to_owned(),
                )
            },
        );
        Ok(())
    }
}

/// How a member of a form is written. In a multipart one, a file's type becomes bytes.
pub(super) fn member_encoding(ty: &mut Type, node: Option<&Node>, format: BodyFormat) -> Encoding {
    let media_type = node.and_then(|node| text(node, "contentType"));
    let is_styled = node.is_some_and(|node| node.get("style").or(node.get("explode")).is_some());
    let mut encoding = node
        .map(|node| style_of(node, Style::Form))
        .unwrap_or_default();
    if format == BodyFormat::Multipart {
        as_file(
            ty,
            media_type.is_some_and(|media_type| !is_text(media_type)),
        );
        // Of a list or a range of types, the file's name picks one.
        let is_one = |own: &&str| own.contains('/') && !own.contains([',', '*']) && own.is_ascii();
        encoding.media_type = media_type.filter(is_one).map(str::to_owned);
        encoding.keeps_reserved = false;
    }
    if !is_styled {
        let is_json = media_type.is_some_and(is_json) && ty.kind != Kind::Bytes;
        encoding.style = if is_json { Style::Json } else { Style::Plain };
    }
    encoding
}

fn is_form(format: BodyFormat) -> bool {
    matches!(format, BodyFormat::Form | BodyFormat::Multipart)
}

/// Makes bytes of a file, of a list of files, or of a union with a file in it.
fn as_file(ty: &mut Type, has_binary_media_type: bool) {
    let is_file = |ty: &Type| {
        scalars::is_binary(ty)
            || has_binary_media_type && matches!(ty.kind, Kind::Any | Kind::String)
    };
    let has_file = |kind: &Kind| matches!(kind, Kind::Union(union) if union.variants.iter().any(|one| one.ty.has(scalars::is_binary)));
    if let Kind::Array(item) = &mut ty.kind {
        return as_file(item, has_binary_media_type);
    }
    let kind = match &*ty.kind.resolved() {
        Kind::Union(union)
            if union
                .variants
                .iter()
                .any(|one| !is_file(&one.ty) && one.ty.has(scalars::is_binary)) =>
        {
            Kind::array(Type::open(Kind::Bytes))
        }
        kind if is_file(ty) || has_file(kind) => Kind::Bytes,
        _ => return,
    };
    *ty = Type::open(kind).described(std::mem::take(&mut ty.description));
}

pub(super) fn format_of(media_type: &str) -> BodyFormat {
    match essence(media_type).as_str() {
        "application/x-www-form-urlencoded" => BodyFormat::Form,
        "multipart/form-data" => BodyFormat::Multipart,
        other if other == "*/*" || is_json(other) => BodyFormat::Json,
        _ => BodyFormat::Raw,
    }
}

/// The media type that the tool asks for, or else the one that is best typed.
pub(super) fn chosen<'a>(
    content: &'a [(String, Node)],
    wanted: Option<&Text>,
) -> Result<Option<&'a (String, Node)>> {
    let rank = |media_type: &str| {
        (
            format_of(media_type) as u8,
            essence(media_type) != "application/json",
        )
    };
    let Some(wanted) = wanted else {
        return Ok(content
            .iter()
            .min_by_key(|(media_type, _)| rank(media_type)));
    };
    let found = content
        .iter()
        .find(|(media_type, _)| is_wanted(media_type, wanted));
    found
        .map(Some)
        .ok_or_else(|| not_taken(wanted, content.iter().map(|(media_type, _)| media_type)))
}

fn is_wanted(media_type: &str, wanted: &str) -> bool {
    match essence(wanted).as_str() {
        "json" => format_of(media_type) == BodyFormat::Json,
        "form" => format_of(media_type) == BodyFormat::Form,
        "multipart" => format_of(media_type) == BodyFormat::Multipart,
        other => essence(media_type) == other,
    }
}

fn not_taken<'a>(wanted: &Text, taken: impl Iterator<Item = &'a String>) -> Diagnostic {
    let taken: Vec<_> = taken.map(String::as_str).collect();
    let help = if taken.is_empty() {
        "it takes no body".to_owned()
    } else {
        format!("it takes `{}`", taken.join("`, `"))
    };
    Diagnostic::error(format!("the operation takes no `{wanted}`"))
        .at(wanted.span())
        .help(help)
}
