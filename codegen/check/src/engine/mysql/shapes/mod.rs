//! The shape of the JSON that a column builds. MySQL shows no parse tree, so the words give the keys,
//! and the server is asked for the type of each plain value.

mod sources;
mod values;

use toolwright_plan::Driver;

use self::sources::Level;
use super::session::MysqlSession;
use crate::engine::lock::LockedValue;
use crate::engine::server::{PreparedStatement, Refusal, SentStatement};
use crate::engine::shape::{Form, Gap, Shape};
use crate::sql::lexer::{Class, Token, Tokens, tokens};
use crate::sql::outline::{closing, items, outermost};

/// Each step may ask the server, and a common table is followed anew at each use.
const MOST_STEPS: usize = 5_000;
const MOST_DEPTH: usize = 100;

/// The shape of what builds JSON. `None` for any other expression.
type Built = Result<Option<Shape<LockedValue>>, Refusal>;

/// The shape of the column at `index` of a valid statement.
pub(super) fn of_column(
    session: &mut MysqlSession,
    sent: &SentStatement,
    prepared: &PreparedStatement,
    index: usize,
) -> Result<Shape<LockedValue>, Refusal> {
    let hints = sent.hints();
    let text = hints.returning().unwrap_or_else(|| hints.text.to_owned());
    let mut walk = ShapeWalk {
        session,
        steps: 0,
        depth: 0,
    };
    let column = &prepared.columns[index];
    let built = walk.named_in_text(&text, &column.name)?;
    let plain = || Form::Value(LockedValue::new(column.ty.clone(), None)).certain(false);
    Ok(built.unwrap_or_else(plain))
}

struct ShapeWalk<'s> {
    session: &'s mut MysqlSession,
    steps: usize,
    depth: usize,
}

impl ShapeWalk<'_> {
    /// What the query `text` builds in its column `name`.
    fn named_in_text(&mut self, text: &str, name: &str) -> Built {
        let tokens = tokens(text, Some(Driver::Mysql)).unwrap_or_default();
        let query = tokens.split(|token| token.is(";")).next();
        self.named(query.unwrap_or_default(), name, &Level::outermost(text))
    }

    /// Goes one level down, or gives up.
    fn deeper(&mut self, visit: impl FnOnce(&mut Self) -> Built) -> Built {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.depth > MOST_DEPTH {
            return Ok(Some(Form::from(Gap::TooLarge).certain(false)));
        }
        self.depth += 1;
        let built = visit(self);
        self.depth -= 1;
        built
    }

    fn built(&mut self, expr: Tokens, level: &Level) -> Built {
        self.deeper(|walk| match expr {
            [word] if word.is("NULL") => Ok(Some(Form::Null.certain(false))),
            [name] if name.is_name() => walk.column(None, name.name(), level),
            [table, dot, name] | [_, _, table, dot, name] if is_path(expr) && dot.is(".") => {
                walk.column(Some(table.name()), name.name(), level)
            }
            [open, inner @ .., _] if open.is("(") && closing(expr, 0) == expr.len() - 1 => {
                if !inner.first().is_some_and(|word| word.is_any("SELECT WITH")) {
                    return walk.built(inner, level);
                }
                let shape = walk.numbered(inner, 0, level)?;
                Ok(shape.map(|shape| shape.form.certain(false)))
            }
            [word, inner @ .., end] if word.is("CASE") && end.is("END") => match branches(inner) {
                Some((results, has_else)) => {
                    let shape = walk.one_of(&results, level, false)?;
                    Ok(shape.map(|shape| shape.form.certain(shape.not_null && has_else)))
                }
                None => Ok(None),
            },
            [name, open, ..] if name.class == Class::Word && open.is("(") => {
                let close = closing(expr, 1);
                match expr.get(close + 1..) {
                    Some(rest) if rest.is_empty() || is_window(rest) => {
                        walk.call(name, &expr[2..close], level)
                    }
                    _ => Ok(None),
                }
            }
            _ => Ok(None),
        })
    }

    fn call(&mut self, name: &Token, inside: Tokens, level: &Level) -> Built {
        let arguments = if inside.is_empty() {
            Vec::new()
        } else {
            items(inside)
        };
        match (name.text.to_ascii_uppercase().as_str(), &arguments[..]) {
            ("JSON_OBJECT", _) => {
                let mut members = Vec::new();
                for pair in arguments.chunks(2) {
                    let (Some(key), [_, value]) = (string(pair[0]), pair) else {
                        return Ok(Some(Form::from(Gap::ComputedKey).certain(true)));
                    };
                    members.push((key, self.part(value, level)?));
                }
                Ok(Some(Form::object(members).certain(true)))
            }
            ("JSON_ARRAYAGG", _) => {
                let item = self.part(aggregated(inside), &level.in_each_row())?;
                Ok(Some(Form::list(item).certain(false)))
            }
            ("JSON_ARRAY", []) => Ok(Some(Form::EmptyList.certain(true))),
            ("COALESCE" | "IFNULL", _) => self.one_of(&arguments, level, true),
            ("IF", [_, results @ ..]) => self.one_of(results, level, false),
            ("CAST", [[value @ .., word, ty]]) if word.is("AS") && ty.is("JSON") => {
                self.alternative(value, level)
            }
            _ => Ok(None),
        }
    }

    /// What `expr` becomes as an item or a member.
    fn part(&mut self, expr: Tokens, level: &Level) -> Result<Shape<LockedValue>, Refusal> {
        match self.built(expr, level)? {
            Some(shape) => Ok(shape),
            None => self.value(expr, level),
        }
    }

    /// What `expr` builds beside other JSON, where `'[]'` is a list.
    fn alternative(&mut self, expr: Tokens, level: &Level) -> Built {
        if string(expr).is_some_and(|text| text.replace(' ', "") == "[]") {
            return Ok(Some(Form::EmptyList.certain(true)));
        }
        self.built(expr, level)
    }

    /// What one of `results` builds. With `skips_nulls` it is the first that has a value.
    fn one_of(&mut self, results: &[Tokens], level: &Level, skips_nulls: bool) -> Built {
        let mut shapes = Vec::new();
        for result in results {
            shapes.push(self.alternative(result, level)?);
        }
        let has_value = shapes.iter().flatten().any(|shape| shape.not_null);
        let mut shape = either(shapes);
        if let Some(shape) = &mut shape {
            shape.not_null |= skips_nulls && has_value;
        }
        Ok(shape)
    }
}

/// The shape of one of these, unless none of them builds anything.
fn either(shapes: Vec<Option<Shape<LockedValue>>>) -> Option<Shape<LockedValue>> {
    let is_neutral = |shape: &Shape<_>| matches!(shape.form, Form::Null | Form::EmptyList);
    if shapes.iter().any(Option::is_none) && shapes.iter().flatten().all(is_neutral) {
        return None;
    }
    let other = || Form::from(Gap::Alternatives).certain(false);
    let shapes = shapes.into_iter().map(|shape| shape.unwrap_or_else(other));
    shapes.reduce(Shape::either)
}

fn is_path(expr: Tokens) -> bool {
    crate::sql::outline::path_length(expr) == expr.len()
}

/// Whether all that follows a call is its `OVER`.
fn is_window(rest: Tokens) -> bool {
    match rest {
        [over, _name] => over.is("OVER"),
        [over, open, ..] => over.is("OVER") && open.is("(") && closing(rest, 1) == rest.len() - 1,
        _ => false,
    }
}

/// An aggregate's argument, without MariaDB's `DISTINCT`, `ORDER BY` and `LIMIT`.
fn aggregated<'t, 'a>(inside: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    let start = usize::from(inside.first().is_some_and(|word| word.is("DISTINCT")));
    let end = outermost(inside).find(|(_, word)| word.is_any("ORDER LIMIT"));
    &inside[start..end.map_or(inside.len(), |(at, _)| at)]
}

/// The results between a `CASE` and its `END`, and whether one is an `ELSE`. `None` if that `END` is another's.
fn branches<'t, 'a>(inner: Tokens<'t, 'a>) -> Option<(Vec<Tokens<'t, 'a>>, bool)> {
    let (mut results, mut has_else) = (Vec::new(), false);
    let (mut open_cases, mut start) = (0_usize, None);
    for (at, word) in outermost(inner) {
        if word.is("CASE") {
            open_cases += 1;
        } else if word.is("END") {
            open_cases = open_cases.checked_sub(1)?;
        } else if open_cases == 0 && word.is_any("WHEN THEN ELSE") {
            results.extend(start.map(|start| &inner[start..at]));
            start = (!word.is("WHEN")).then_some(at + 1);
            has_else |= word.is("ELSE");
        }
    }
    results.push(&inner[start?..]);
    Some((results, has_else))
}

/// The value of a string literal. `None` too if it has an escape, whose meaning depends on `sql_mode`.
fn string(expr: Tokens) -> Option<String> {
    // A view's definition may name the character set, as in `_utf8mb4'id'`.
    let literal = match expr {
        [literal] => literal,
        [charset, literal] if charset.text.starts_with('_') => literal,
        _ => return None,
    };
    let text = literal.text;
    let quote = text.get(..1).filter(|first| ["'", "\""].contains(first))?;
    let inner = text.get(1..text.len() - 1)?;
    (!inner.contains('\\')).then(|| inner.replace(&quote.repeat(2), quote))
}
