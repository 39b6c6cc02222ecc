//! Encodes a request's body: JSON, a form, multipart, or an argument as it is.

use reqwest::header::CONTENT_TYPE;
use reqwest::multipart::{Form, Part};
use reqwest::{Request, RequestBuilder};
use serde_json::{Map, Value};
use toolwright_plan::{Body, BodyFormat, Encoding, Http, JsonTemplate, Style};

use super::request::{refusal, styled_pairs};
use super::style::{self, percent_encoded};
use crate::source::arguments::{Arguments, texts_of};
use crate::value::Datum;
use crate::{Error, Result};

/// Gives `request` its body. The variables in `body` have been read.
pub(super) fn attach(
    mut request: Request,
    body: &Body,
    http: &Http,
    arguments: Arguments<'_>,
) -> Result<Request> {
    let Some(tree) = arguments.tree(&body.tree) else {
        return Ok(request);
    };
    let members = || members(body, http, arguments);
    if body.is_optional && matches!(body.tree, JsonTemplate::Object(_)) && members().is_empty() {
        request.headers_mut().remove(CONTENT_TYPE);
        return Ok(request);
    }
    check_members(body, arguments)?;
    let bytes = match (body.format, &body.tree) {
        (BodyFormat::Json, _) if body.rest.is_some() => {
            let object: Map<_, _> = members()
                .into_iter()
                .map(|member| (member.key, member.value))
                .collect();
            Value::Object(object).to_string().into_bytes()
        }
        (BodyFormat::Raw, JsonTemplate::Param(index)) => match &arguments.values[*index] {
            Datum::Bytes(bytes) => bytes.clone(),
            _ => arguments.text(*index).into_owned().into_bytes(),
        },
        (BodyFormat::Json | BodyFormat::Raw, _) => {
            serde_json::to_vec(&tree).map_err(Error::failed)?
        }
        (BodyFormat::Form, _) => form(members(), arguments)?.into_bytes(),
        (BodyFormat::Multipart, _) => {
            // Only reqwest's builder can attach a form, and it sets the header with the boundary.
            request.headers_mut().remove(CONTENT_TYPE);
            let builder = RequestBuilder::from_parts(crate::client::shared()?, request);
            let built = builder.multipart(multipart(members(), arguments)?).build();
            return built.map_err(|fault| Error::failed(fault.without_url()));
        }
    };
    *request.body_mut() = Some(bytes.into());
    Ok(request)
}

/// Refuses a body that lacks a member, or whose map of other members repeats a declared one.
fn check_members(body: &Body, arguments: Arguments<'_>) -> Result<()> {
    let is_missing =
        |index: &&usize| arguments.is_null(**index) && !arguments.params[**index].field.ty.nullable;
    if let Some(index) = body.needs.iter().find(is_missing) {
        return Err(refusal(
            &arguments.params[*index],
            "is missing; a request with a body needs it",
        ));
    }
    let (Some(index), JsonTemplate::Object(written)) = (body.rest, &body.tree) else {
        return Ok(());
    };
    let others = arguments.json(index);
    // A key that the body writes itself is refused, so that no caller can override a hidden parameter.
    match written.iter().find(|(key, _)| others.get(key).is_some()) {
        Some((key, _)) => Err(refusal(
            &arguments.params[index],
            &format!("cannot have the key `{key}`"),
        )),
        None => Ok(()),
    }
}

/// A member of a body that is an object.
struct Member<'a> {
    key: String,
    value: Value,
    /// The argument that it is or is a part of, if it has an encoding of its own.
    encoded: Option<(usize, &'a Encoding)>,
    /// Whether it is all of that argument.
    is_whole: bool,
}

fn members<'a>(body: &'a Body, http: &'a Http, arguments: Arguments<'a>) -> Vec<Member<'a>> {
    let encoded = |index: usize| http.encodings.get(&index).map(|encoding| (index, encoding));
    let (mut members, mut spread) = (Vec::new(), body.rest);
    match &body.tree {
        JsonTemplate::Object(written) => {
            members.extend(written.iter().filter_map(|(key, tree)| {
                let encoded = if let JsonTemplate::Param(index) = tree {
                    encoded(*index)
                } else {
                    None
                };
                Some(Member {
                    key: key.clone(),
                    value: arguments.tree(tree)?.to_value(),
                    encoded,
                    is_whole: true,
                })
            }))
        }
        JsonTemplate::Param(index) => spread = Some(*index),
        JsonTemplate::Constant(_) | JsonTemplate::Text(_) | JsonTemplate::Array(_) => {}
    }
    if let Some(index) = spread
        && let Value::Object(others) = arguments.json(index)
    {
        members.extend(others.into_iter().map(|(key, value)| Member {
            key,
            value,
            encoded: encoded(index),
            is_whole: false,
        }));
    }
    members
}

impl Member<'_> {
    /// Whether the part at this place, of those that it makes in a multipart body, is JSON.
    fn is_json(&self, at: usize) -> bool {
        let part = self.value.get(at).unwrap_or(&self.value);
        let is_nested = part.is_object() || part.is_array();
        match self.encoded.map(|(_, encoding)| encoding) {
            None
            | Some(Encoding {
                style: Style::Plain,
                ..
            }) => is_nested,
            Some(Encoding {
                style: Style::Form,
                explode: true,
                ..
            }) => is_nested && self.value.is_array(),
            Some(encoding) => encoding.style == Style::Json,
        }
    }

    fn pairs(
        &self,
        arguments: Arguments<'_>,
        escape: style::Escape,
    ) -> Result<Option<Vec<(String, String)>>> {
        let Some((index, encoding)) = self.encoded else {
            return Ok(None);
        };
        let encoding = Encoding {
            name: self.key.clone(),
            ..encoding.clone()
        };
        styled_pairs(&encoding, &self.value, &arguments.params[index], escape).map(Some)
    }
}

fn form(members: Vec<Member<'_>>, arguments: Arguments<'_>) -> Result<String> {
    let escape =
        |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let mut pairs = Vec::new();
    for member in members {
        match member.pairs(arguments, percent_encoded)? {
            Some(styled) => pairs.extend(styled),
            None => pairs.extend(
                texts_of(member.value)
                    .iter()
                    .map(|text| (escape(&member.key), escape(text))),
            ),
        }
    }
    Ok(pairs
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join("&"))
}

fn multipart(members: Vec<Member<'_>>, arguments: Arguments<'_>) -> Result<Form> {
    // Servers do not read `name*=`, so a name is only quoted.
    let mut form = Form::new().percent_encode_noop();
    for mut member in members {
        // A list's null has no part, as it has no text.
        if let (None, Value::Array(items)) = (member.encoded, &mut member.value) {
            items.retain(|item| !item.is_null());
        }
        let media_type = member
            .encoded
            .and_then(|(_, encoding)| encoding.media_type.as_deref());
        let files = member
            .encoded
            .filter(|_| member.is_whole)
            .map(|(index, _)| files_of(&arguments.values[index]));
        let parts = match (member.encoded, files) {
            (Some((_, encoding)), Some(files)) if !files.is_empty() => {
                let name = file_name(encoding, arguments)?;
                let guessed = mime_guess::from_path(&name).first_or_octet_stream();
                let file = |bytes: &[u8]| {
                    let part = Part::bytes(bytes.to_vec()).file_name(name.clone());
                    Ok((
                        member.key.clone(),
                        typed(part, Some(media_type.unwrap_or(guessed.as_ref())))?,
                    ))
                };
                files.into_iter().map(file).collect::<Result<Vec<_>>>()?
            }
            _ => {
                let plain = || {
                    texts_of(member.value.clone())
                        .into_iter()
                        .map(|text| (member.key.clone(), text))
                };
                let pairs = member
                    .pairs(arguments, str::to_owned)?
                    .unwrap_or_else(|| plain().collect());
                let field = |(at, (key, text)): (usize, (String, String))| {
                    let media_type =
                        media_type.or(member.is_json(at).then_some("application/json"));
                    Ok((key, typed(Part::text(text), media_type)?))
                };
                pairs
                    .into_iter()
                    .enumerate()
                    .map(field)
                    .collect::<Result<_>>()?
            }
        };
        for (key, part) in parts {
            // As a browser writes them.
            form = form.part(
                key.replace('"', "%22")
                    .replace('\r', "%0D")
                    .replace('\n', "%0A"),
                part,
            );
        }
    }
    Ok(form)
}

fn typed(part: Part, media_type: Option<&str>) -> Result<Part> {
    match media_type {
        Some(media_type) => part.mime_str(media_type).map_err(Error::failed),
        None => Ok(part),
    }
}

fn files_of(datum: &Datum) -> Vec<&[u8]> {
    match datum {
        Datum::Bytes(bytes) => vec![bytes],
        Datum::List(items) => items.iter().flat_map(files_of).collect(),
        _ => Vec::new(),
    }
}

fn file_name(encoding: &Encoding, arguments: Arguments<'_>) -> Result<String> {
    let Some(index) = encoding
        .file_name
        .filter(|index| !arguments.is_null(*index))
    else {
        return Ok(encoding.name.clone());
    };
    match arguments.text(index) {
        name if name.is_empty() || name.contains(char::is_control) => Err(refusal(
            &arguments.params[index],
            "is a file's name, so it cannot be empty or hold a control character",
        )),
        name => Ok(name.into_owned()),
    }
}
