//! What an operation answers when it succeeds.

use toolwright_plan::{Kind, Method, Type};

use super::schema::Hint;
use super::{Operation, Result, Schemas, scalars};
use crate::input::tree::{Entry, Node};

#[derive(Default)]
pub(crate) struct Reply {
    pub ty: Type,
    /// Whether it is text that is not to be parsed.
    pub is_text: bool,
    /// Whether the document allows it any media type.
    pub is_any_media_type: bool,
    /// What to ask for, if that is not JSON.
    pub accept: Option<String>,
}

/// `media_type` without its parameters, in lower case.
pub(super) fn essence(media_type: &str) -> String {
    media_type
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

pub(super) fn is_text(media_type: &str) -> bool {
    let essence = essence(media_type);
    let words = [
        "xml",
        "json",
        "jsonl",
        "json-seq",
        "yaml",
        "javascript",
        "sdp",
        "graphql",
        "urlencoded",
    ];
    essence.starts_with("text/") || words.iter().any(|word| essence.ends_with(word))
}

/// Whether a header can have `media_type`.
pub(crate) fn is_sendable(media_type: &str) -> bool {
    media_type.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

/// The entry of `content` for plain JSON, or else the first for another kind of it.
fn json_among(content: &[(String, Option<Node>)]) -> Option<&(String, Option<Node>)> {
    let plain = content
        .iter()
        .find(|(media_type, _)| essence(media_type) == "application/json");
    plain.or_else(|| content.iter().find(|(media_type, _)| is_json(media_type)))
}

/// What to call one of several replies: after its schema if the document names that, or else after its status.
pub(super) fn variant_name(status: &str, ty: &Type) -> String {
    match &ty.kind {
        Kind::Named(named) if !named.definition().is_of_tool => named.name().to_owned(),
        _ => format!("status {status}"),
    }
}

impl Schemas {
    /// The reply of `operation`, as the tool `tool` has it.
    pub fn reply(&mut self, operation: &Operation, tool: &str) -> Result<Reply> {
        let successes = self.successes(operation)?;
        let hint = Hint::of_tool(tool).nested("output");
        let (mut replies, mut may_be_empty) = (Vec::new(), false);
        for response in successes
            .iter()
            .filter(|_| operation.method != Method::Head)
        {
            let node = self.document.resolved(&response.value)?;
            let hint = if replies.is_empty() {
                hint.clone()
            } else {
                hint.nested(&response.key)
            };
            let content = self.content_of(&node, operation)?;
            match self
                .chosen_reply(&content, &hint)?
                .filter(|_| *response.key != *"204")
            {
                Some(reply) => replies.push((response.key.to_string(), reply)),
                None => may_be_empty = true,
            }
        }
        let Some((_, first)) = replies.first() else {
            return Ok(Reply::default());
        };
        if first.accept.is_some()
            && replies
                .iter()
                .all(|(_, other)| other.ty.kind == first.ty.kind)
        {
            return Ok(replies.swap_remove(0).1);
        }
        if replies.iter().any(|(_, reply)| reply.accept.is_some()) {
            return Ok(Reply::default());
        }
        let is_any_media_type = replies.iter().any(|(_, reply)| reply.is_any_media_type);
        let variant =
            |(status, reply): (String, Reply)| (variant_name(&status, &reply.ty), reply.ty);
        let mut ty = self.one_of(
            replies.into_iter().map(variant).collect(),
            &hint.nested("reply"),
        );
        ty.nullable = (ty.nullable || may_be_empty) && ty.kind != Kind::Any;
        ty.is_read_only = false;
        Ok(Reply {
            ty,
            is_any_media_type,
            ..Reply::default()
        })
    }

    /// The `Accept` for an operation whose JSON has a media type of its own, such as `application/vnd.api+json`.
    pub fn json_accept(&self, operation: &Operation) -> Option<String> {
        let mut wanted = Vec::new();
        for response in self.successes(operation).ok()? {
            let content = self
                .content_of(&self.document.resolved(&response.value).ok()?, operation)
                .ok()?;
            let Some((media_type, _)) = json_among(&content) else {
                continue;
            };
            let media_type = media_type.trim().to_owned();
            if is_sendable(&media_type)
                && !media_type.contains('*')
                && !wanted.contains(&media_type)
            {
                wanted.push(media_type);
            }
        }
        // A parameter other than the charset may choose the API's version.
        let is_usual = |media_type: &String| {
            let is_charset =
                |parameter: &str| parameter.trim().to_ascii_lowercase().starts_with("charset");
            essence(media_type) == "application/json"
                && media_type.split(';').skip(1).all(is_charset)
        };
        if wanted.iter().all(is_usual) {
            return None;
        }
        // Errors mostly come in another type.
        Some(wanted.join(", ") + ", application/json;q=0.9, */*;q=0.8")
    }

    /// The names of the headers that the document gives the operation's successes.
    pub fn reply_headers(&self, operation: &Operation) -> Vec<String> {
        let mut names = Vec::new();
        for response in self.successes(operation).unwrap_or_default() {
            let Ok(response) = self.document.resolved(&response.value) else {
                continue;
            };
            names.extend(
                super::entries(&response, "headers")
                    .iter()
                    .map(|entry| entry.key.to_string()),
            );
        }
        names
    }

    /// The entries of `responses` that are for a success.
    pub(super) fn successes(&self, operation: &Operation) -> Result<Vec<Entry>> {
        let responses = self.document.child(&operation.node, "responses")?;
        let responses = responses
            .as_ref()
            .and_then(Node::as_map)
            .unwrap_or_default();
        // With a status of its own beside it, `default` is for errors.
        let has_own = responses
            .iter()
            .any(|response| response.key.starts_with(['2', '3']));
        let succeeds = |status: &str| {
            if has_own {
                status.starts_with('2')
            } else {
                status == "default" && responses.len() == 1
            }
        };
        Ok(responses
            .iter()
            .filter(|response| succeeds(&response.key))
            .cloned()
            .collect())
    }

    /// The media types of a response, each with its schema.
    pub(super) fn content_of(
        &self,
        response: &Node,
        operation: &Operation,
    ) -> Result<Vec<(String, Option<Node>)>> {
        if self.document.is_swagger {
            let Some(schema) = response.get("schema") else {
                return Ok(Vec::new());
            };
            let media_types = self.media_types(operation, "produces").into_iter();
            return Ok(media_types
                .map(|media_type| (media_type, Some(schema.clone())))
                .collect());
        }
        let content = self.content(response)?.into_iter();
        Ok(content
            .map(|(media_type, media)| (media_type, media.get("schema").cloned()))
            .collect())
    }

    /// The entries of the `content` of `holder`.
    pub(super) fn content(&self, holder: &Node) -> Result<Vec<(String, Node)>> {
        let content = self.document.child(holder, "content")?;
        let entries = content
            .as_ref()
            .and_then(Node::as_map)
            .unwrap_or_default()
            .iter();
        entries
            .map(|entry| Ok((entry.key.to_string(), self.document.resolved(&entry.value)?)))
            .collect()
    }

    /// Swagger's `consumes` or `produces`; JSON, if nothing says.
    pub(super) fn media_types(&self, operation: &Operation, key: &str) -> Vec<String> {
        let listed = operation
            .node
            .get(key)
            .cloned()
            .or_else(|| self.document.node_at(&[key]));
        let listed = listed
            .as_ref()
            .and_then(Node::as_list)
            .unwrap_or_default()
            .iter();
        let listed: Vec<_> = listed
            .filter_map(Node::as_text)
            .map(|text| text.to_string())
            .collect();
        if listed.is_empty() {
            vec!["application/json".to_owned()]
        } else {
            listed
        }
    }

    /// The reply in JSON if there is one, else in the first media type.
    pub(super) fn chosen_reply(
        &mut self,
        content: &[(String, Option<Node>)],
        hint: &Hint,
    ) -> Result<Option<Reply>> {
        let json = json_among(content);
        let Some((media_type, schema)) = json.or(content.first()) else {
            return Ok(None);
        };
        // Some frameworks write `*/*` for whatever they send.
        let may_be_json = json.is_some() || essence(media_type) == "*/*";
        let ty = if may_be_json {
            self.read(schema.as_slice(), hint)?
        } else {
            Type::default()
        };
        if may_be_json && !scalars::is_binary(&ty) {
            return Ok(Some(Reply {
                ty,
                is_any_media_type: json.is_none(),
                ..Reply::default()
            }));
        }
        let is_text = !may_be_json && content.iter().all(|(media_type, _)| is_text(media_type));
        let all: Vec<_> = content
            .iter()
            .map(|(media_type, _)| essence(media_type))
            .collect();
        let accept = Some(all.join(", ") + ", */*;q=0.8").filter(|accept| is_sendable(accept));
        let ty = Type::open(if is_text { Kind::String } else { Kind::Bytes });
        Ok(Some(Reply {
            ty,
            is_text,
            accept: accept.or_else(|| Some("*/*".to_owned())),
            ..Reply::default()
        }))
    }
}
