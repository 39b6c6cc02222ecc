//! The part of a placeholder's rustdoc that lists its arguments, and shows its statement or request.

use proc_macro2::TokenStream;
use quote::quote;
use toolwright_plan::{Action, BindRole, Http, Param, Part, Piece, Statement, Tool, names};

use super::types::in_words;
use crate::docs::{code_block, docs};

pub(crate) fn of(tool: &Tool) -> TokenStream {
    let params = &tool.signature.params;
    let arguments: Vec<_> = params.iter().map(argument).collect();
    let arguments = (!arguments.is_empty())
        .then(|| docs(&format!("# Arguments\n\n{}", arguments.join("\n")), ""));
    let source = match &tool.action {
        Action::Sql(sql) => {
            let statements: Vec<_> = sql
                .statements
                .iter()
                .map(|one| statement(one, &one.pieces, params))
                .collect();
            Some(("# Statement", statements.join(";\n")))
        }
        Action::Http(http) => Some(("# Request", request(http, params))),
        _ => None,
    };
    let source =
        source.map(|(title, text)| [docs(title, ""), code_block(&text)].into_iter().collect());
    let sections = arguments.into_iter().chain(source);
    quote!(#(#[doc = ""] #sections)*)
}

fn argument(param: &Param) -> String {
    let (field, name) = (&param.field, names::member(&param.field.name));
    let how = match (&param.from, &field.default) {
        (Some(_), _) => ", not set by the caller".to_owned(),
        (None, Some(default)) => format!(", by default {default}"),
        (None, None) if field.optional => ", optional".to_owned(),
        (None, None) => String::new(),
    };
    format!(
        "* `{name}`: {}{how}. {}",
        in_words(&field.ty.kind),
        field.ty.description.lines().next().unwrap_or_default()
    )
}

fn statement(whole: &Statement, pieces: &[Piece], params: &[Param]) -> String {
    let name = |index: &usize| {
        whole.step.as_ref().map_or_else(
            || &params[*index].field.name,
            |step| &step.inputs[*index].0.name,
        )
    };
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Param(index, BindRole::Given) => format!(":{}.given", name(index)),
        Piece::Param(index, _) => format!(":{}", name(index)),
        Piece::In { param, negated, .. } => {
            format!(
                "{}IN (:{})",
                if *negated { "NOT " } else { "" },
                name(param)
            )
        }
        Piece::InstantStart | Piece::InstantEnd | Piece::InstantOrder | Piece::Lock(_) => {
            String::new()
        }
        Piece::AfterWith => String::new(),
        Piece::Or(_) => "OR".to_owned(),
        Piece::NullTest(_, inner) | Piece::Filter(_, inner) => statement(whole, inner, params),
        Piece::Cast(inner, _) => statement(whole, std::slice::from_ref(inner), params),
        Piece::Choice { param, .. } => format!("{{{}}}", name(param)),
    };
    pieces.iter().map(text).collect()
}

/// Without credentials, the query, or a variable's default, any of which may be a secret.
fn request(http: &Http, params: &[Param]) -> String {
    let text = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Param(index) => format!("{{{}}}", params[*index].field.name),
        Part::Env { name, .. } => format!("${{{name}}}"),
    };
    let mut url: String = http.url.0.iter().map(text).collect();
    url.truncate(url.find('?').unwrap_or(url.len()));
    if let Some(start) = url.find("://").map(|at| at + 3)
        && let Some(end) = url[start..]
            .split('/')
            .next()
            .and_then(|authority| authority.rfind('@'))
    {
        url.replace_range(start..=start + end, "");
    }
    format!("{} {url}", http.method.as_str())
}
