//! Turns a text with `{{ }}` and `{% %}` into an expression.

use std::ops::Range;

use minijinja::machinery::ast::{Expr, Stmt};
use minijinja::machinery::parse;
use minijinja::syntax::SyntaxConfig;
use toolwright_plan::Kind;
use toolwright_plan::workflow::{Expression, JinjaTemplate, RESULT};

use super::inference::{TemplateCheck, path_of};
use super::scope::ValueScope;
use super::values::{TypedExpression, refused};
use super::{Word, complexity};
use crate::Diagnostic;

impl<'a> ValueScope<'a, '_> {
    /// Checks `text` as a value of `want`.
    ///
    /// One `{{ }}` alone keeps the type of its value. With blanks around it, it is text wherever
    /// text is welcome, though the line end of a block is never a part of that text.
    pub fn template(&mut self, text: &Word, want: &Kind) -> TypedExpression<'a> {
        let (parsed, inside) = match parsed(text) {
            Ok(parsed) => parsed,
            Err((message, range)) => {
                self.push(Diagnostic::error(message), text.span_of(range));
                return refused();
            }
        };
        let Stmt::Template(template) = &parsed else {
            return refused();
        };
        let takes_text = *want == Kind::String || *want == Kind::Any && !text.is_block();
        let has_blanks = template
            .children
            .iter()
            .any(|part| matches!(part, Stmt::EmitRaw(raw) if !raw.raw.is_empty()));
        let only = only_expression(&template.children);

        let mut walk = TemplateCheck::new(self, text);
        let Some(value) = only.filter(|_| !(takes_text && has_blanks)) else {
            walk.statements(&template.children);
            let mut template = walk.into_template(None);
            if only.is_some() && text.is_block() {
                template.source.truncate(template.source.trim_end().len());
            }
            return (Expression::Template(template), Kind::String.into());
        };
        let known = walk.infer(value);
        if let (Some(path), [root]) = (path_of(value), walk.roots.as_slice()) {
            let keys = path[1 + walk.aliases.len()..].to_vec();
            return (Expression::Path(*root, keys), known);
        }
        (
            Expression::Template(walk.into_template(Some(inside))),
            known,
        )
    }
}

/// A message, and the bytes of the template that it is about.
type SyntaxFault = (String, Range<usize>);

/// The syntax tree of `text`, and the bytes between the braces of its `{{ }}` if it has only one.
fn parsed(text: &str) -> Result<(Stmt<'_>, Range<usize>), SyntaxFault> {
    let inside = complexity::scan(text)?;
    let syntax = SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .unwrap_or_default();
    match parse(text, "", syntax) {
        Ok(parsed) => Ok((parsed, inside)),
        Err(error) => {
            let detail = match error.detail() {
                Some(detail) => detail.to_owned(),
                None => error.kind().to_string(),
            };
            let range = error.range().unwrap_or(0..text.len());
            Err((format!("this template cannot be read: {detail}"), range))
        }
    }
}

/// Whether `text` has the syntax of a template.
pub(crate) fn is_template(text: &str) -> bool {
    parsed(text).is_ok()
}

/// The one `{{ }}` of a template that has nothing else but blanks.
fn only_expression<'t, 's>(parts: &'t [Stmt<'s>]) -> Option<&'t Expr<'s>> {
    let is_blank =
        |part: &&Stmt<'_>| matches!(part, Stmt::EmitRaw(raw) if raw.raw.trim().is_empty());
    let mut parts = parts.iter().filter(|part| !is_blank(part));
    match (parts.next(), parts.next()) {
        (Some(Stmt::EmitExpr(emit)), None) => Some(&emit.expr),
        _ => None,
    }
}

impl TemplateCheck<'_, '_, '_> {
    /// The template that runs. If it keeps the type of its one expression, `value` has the bytes of that.
    fn into_template(mut self, mut value: Option<Range<usize>>) -> JinjaTemplate {
        let mut source = self.text.to_string();
        for alias in self.aliases {
            source.replace_range(alias.clone(), &" ".repeat(alias.len()));
        }
        // The last name is replaced first, since a replacement moves all that follows it.
        self.renames
            .sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
        for (place, name) in self.renames {
            let moved = |offset: usize| offset + name.len() - place.len();
            if let Some(value) = &mut value {
                value.end = moved(value.end);
            }
            for (_, gap) in &mut self.gaps.results {
                if gap.start >= place.end {
                    *gap = moved(gap.start)..moved(gap.end);
                }
            }
            source.replace_range(place, &name);
        }
        if let Some(value) = value.clone() {
            let opening = format!("{{% set {RESULT} = (");
            let moved = |offset: usize| offset + opening.len() - value.start;
            for (_, gap) in &mut self.gaps.results {
                *gap = moved(gap.start)..moved(gap.end);
            }
            source = format!("{opening}{}) %}}", source.get(value).unwrap_or_default());
        }
        self.roots.sort_unstable();
        self.roots.dedup();
        JinjaTemplate {
            source,
            keeps_type: value.is_some(),
            roots: self.roots,
            has_untyped_operands: self.has_untyped_operands,
            gaps: self.gaps,
        }
    }
}
