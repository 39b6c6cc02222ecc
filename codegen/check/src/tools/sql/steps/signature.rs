//! Gathers a tool's parameters from its steps, each of which may tell something of the same one.

use toolwright_plan::{Driver, Field, Kind, Param, Type, names};

use super::ITEM;
use crate::engine::kinds;
use crate::input::tree::Text;
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

pub(super) struct StepParams {
    driver: Option<Driver>,
    params: Vec<Param>,
    /// The parameters that a `for_each` names, each with its first mention.
    lists: Vec<(usize, Span)>,
}

/// What `params` says of the items of a list, as declarations of `:item` or of each `:item.field`.
pub(super) fn declared_parts(list: &Declared) -> Vec<Declared> {
    let Some(Kind::Array(item)) = list.ty.as_ref().map(|ty| &ty.kind) else {
        return Vec::new();
    };
    let part = |field: &Field| {
        list.part(
            &format!("{ITEM}.{}", field.name),
            field.ty.clone(),
            !field.optional || field.default.is_some(),
        )
    };
    match &item.kind {
        Kind::Object(fields) => fields.iter().map(part).collect(),
        Kind::Any | Kind::Map(_) => Vec::new(),
        _ => vec![list.part(ITEM, (**item).clone(), true)],
    }
}

impl StepParams {
    pub fn new(driver: Option<Driver>) -> Self {
        Self {
            driver,
            params: Vec::new(),
            lists: Vec::new(),
        }
    }

    /// The index of the parameter `name`, or a fault if it would be the same Rust field as another.
    fn find(&self, name: &str) -> Result<Option<usize>, Diagnostic> {
        position(self.params.iter().map(|param| &param.field), name)
    }

    /// Notes a step's use of a parameter, and gives its index.
    pub fn param(&mut self, param: &Param, span: &Span, report: &mut Report) -> Option<usize> {
        let name = &param.field.name;
        let noted = self.find(name).and_then(|found| match found {
            Some(index) if self.lists.iter().any(|(list, _)| *list == index) => {
                Err(list_as_value(name))
            }
            Some(index) => {
                join(&mut self.params[index].field, &param.field, self.driver).map(|()| index)
            }
            None => {
                self.params.push(param.clone());
                Ok(self.params.len() - 1)
            }
        });
        noted.map_err(|fault| report.push(fault.at(span))).ok()
    }

    /// Notes a `for_each`, and gives the index of its list.
    pub fn list(
        &mut self,
        name: &Text,
        declared: Option<&Declared>,
        report: &mut Report,
    ) -> Option<usize> {
        let fault = match self.find(name) {
            Ok(Some(index)) if self.lists.iter().any(|(list, _)| *list == index) => {
                return Some(index);
            }
            Ok(Some(_)) => list_as_value(name),
            Err(fault) => fault,
            Ok(None) if name.trim().is_empty() || name.contains(['.', ':', '{', ' ']) => {
                Diagnostic::error("`for_each` takes the name of a parameter")
                    .help("write it bare, as in `for_each: items`")
            }
            Ok(None) => {
                let unknown = Type::from(Kind::array(Kind::Any));
                let mut param = match declared {
                    Some(declared) if declared.ty.is_some() => declared.param(None, report),
                    Some(declared) => declared.param(Some(unknown), report),
                    None => Field::new(name.as_str(), unknown).into(),
                };
                if let Kind::Array(item) = &mut param.field.ty.kind {
                    // `object` alone leaves the fields to be inferred.
                    if matches!(item.kind, Kind::Map(_)) {
                        item.kind = Kind::Any;
                    }
                    self.lists.push((self.params.len(), name.span().clone()));
                    self.params.push(param);
                    return Some(self.params.len() - 1);
                }
                Diagnostic::error(format!(
                    "`for_each` takes a list, but `{name}` is declared as {}",
                    param.field.ty.kind
                ))
            }
        };
        report.push(fault.at(name.span()));
        None
    }

    fn item_type(&mut self, list: usize) -> &mut Type {
        match &mut self.params[list].field.ty.kind {
            Kind::Array(item) => item,
            _ => unreachable!("`list` gives only the indexes of lists"),
        }
    }

    /// Notes a use of `:item`.
    pub fn item(
        &mut self,
        list: usize,
        used: &Field,
        span: &Span,
        report: &mut Report,
    ) -> Option<()> {
        let (driver, item) = (self.driver, self.item_type(list));
        let mut known = Field::new(ITEM, item.clone());
        let joined = match item.kind {
            Kind::Object(_) => Err(Diagnostic::error(
                "the items have fields, so `:item` needs one, as in `:item.id`",
            )),
            Kind::Any => {
                known = used.clone();
                Ok(())
            }
            _ => join(&mut known, used, driver),
        };
        *item = known.ty;
        joined.map_err(|fault| report.push(fault.at(span))).ok()
    }

    /// Notes a use of `:item.key`, and gives the field's index.
    pub fn item_field(
        &mut self,
        list: usize,
        key: &str,
        used: &Field,
        span: &Span,
        report: &mut Report,
    ) -> Option<usize> {
        let (driver, item) = (self.driver, self.item_type(list));
        if item.kind == Kind::Any {
            item.kind = Kind::Object(Vec::new());
        }
        let noted = match &mut item.kind {
            Kind::Object(fields) => position(fields.iter(), key).and_then(|found| match found {
                Some(index) => join(&mut fields[index], used, driver).map(|()| index),
                None => {
                    fields.push(Field {
                        name: key.to_owned(),
                        ..used.clone()
                    });
                    Ok(fields.len() - 1)
                }
            }),
            other => Err(Diagnostic::error(format!(
                "each item is {other}, so it has no field `{key}`"
            ))),
        };
        noted.map_err(|fault| report.push(fault.at(span))).ok()
    }

    /// The tool's parameters, once every step has been noted.
    pub fn finish(mut self, declared: &[Declared], report: &mut Report) -> Vec<Param> {
        for (list, span) in std::mem::take(&mut self.lists) {
            // The items may have been inferred since `finite: false` was read.
            if self.params[list].field.ty.admits_non_finite {
                self.params[list].field.ty.admit_non_finite();
            }
            if self.item_type(list).kind == Kind::Any {
                let fault = Diagnostic::error(format!(
                    "no step uses the items of `{}`",
                    self.params[list].field.name
                ));
                report.push(fault.at(&span).help(
                    "write `:item.field` in the statement, or `:item` for a list of plain values",
                ));
            }
        }
        for name in declared.iter().map(|declared| &declared.name) {
            let used = || self.params.iter().map(|param| param.field.name.as_str());
            if !used().any(|used| used == name.as_str()) {
                report.push(
                    Diagnostic::error(format!("no step uses the parameter `{name}`"))
                        .at(name.span())
                        .suggest(name, used()),
                );
            }
        }
        self.params
    }
}

fn position<'a>(
    fields: impl Iterator<Item = &'a Field>,
    name: &str,
) -> Result<Option<usize>, Diagnostic> {
    let member = names::member(name);
    match fields
        .enumerate()
        .find(|(_, field)| names::member(&field.name) == member)
    {
        Some((_, other)) if other.name != name => Err(Diagnostic::error(format!(
            "`{}` and `{name}` would both be the Rust field `{member}`",
            other.name
        ))
        .help("spell them alike if they are one, or rename one")),
        found => Ok(found.map(|(index, _)| index)),
    }
}

fn list_as_value(name: &str) -> Diagnostic {
    Diagnostic::error(format!(
        "`{name}` is the list of a `for_each`, and cannot also be `:{name}`"
    ))
}

/// Narrows `known` to what one more use of it takes too.
fn join(known: &mut Field, used: &Field, driver: Option<Driver>) -> Result<(), Diagnostic> {
    let (ours, theirs) = (&known.ty.kind, &used.ty.kind);
    // A string that is declared for an item is made more exact by its use, as any declared one is.
    let is_refined =
        *ours == Kind::String && (*theirs == Kind::Digits || kinds::is_textual(theirs));
    if !kinds::passes_as(ours, theirs, driver) {
        let are_integers = matches!((ours, theirs), (Kind::Integer(_), Kind::Integer(_)));
        if !(is_refined || are_integers || kinds::passes_as(theirs, ours, driver)) {
            return Err(Diagnostic::error(format!(
                "`:{}` is {theirs} here, and {ours} in an earlier step",
                used.name
            ))
            .help("cast it in one of them, or use two parameters"));
        }
        (known.ty.kind, known.ty.rust) = (theirs.clone(), used.ty.rust.clone());
    } else if ours == theirs && known.ty.rust.is_none() {
        known.ty.rust.clone_from(&used.ty.rust);
    }
    known.ty.nullable &= used.ty.nullable || used.optional;
    known.optional &= used.optional || known.default.is_some();
    Ok(())
}
