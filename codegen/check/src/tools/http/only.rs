//! `only`: which of an operation's parameters a tool offers.
//!
//! The others are dropped before their types are read, unless the tool itself gives them a value.

use toolwright_plan::{ContextField, Kind, Style, Type};

use super::pages;
use crate::input::tree::{Table, Text};
use crate::openapi::{Input, Location, Request};
use crate::report::suggest;
use crate::tools::arguments::{Argument, Arguments};
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

pub(super) struct Only {
    names: Vec<Text>,
    /// Where the key is.
    span: Span,
    /// The operation's parameters that it does not name.
    unlisted: Vec<Unlisted>,
    /// The names of those that `headers`, `auth` or `idempotency_key` fill.
    filled: Vec<String>,
}

struct Unlisted {
    name: String,
    is_required: bool,
    /// Whether `paginate` changes it.
    is_paged: bool,
    /// The name that it has in the request, if a listed parameter in another place has taken that.
    shares_name: Option<String>,
}

impl Only {
    pub fn read(table: &Table<'_>, report: &mut Report) -> Option<Self> {
        // With no value, as when its last item is commented out, it lists nothing and not everything.
        let span = table.entry("only")?.key.span().clone();
        let faults = report.faults();
        let names = table.texts("only", report);
        // Half a list would bring errors about the other half.
        (report.faults() == faults).then_some(Self {
            names,
            span,
            unlisted: Vec::new(),
            filled: Vec::new(),
        })
    }

    pub fn lists(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.as_str() == name)
    }

    /// The names of the operation's parameters that it does not list.
    pub fn left_out(&self) -> impl Iterator<Item = &str> + Clone {
        self.unlisted.iter().map(|one| one.name.as_str())
    }

    /// Takes out of `request` what is neither listed, under `params`, nor paged. `filled` are no parameters anyway.
    pub fn select(
        &mut self,
        request: &mut Request,
        filled: &[Input],
        declared: &[Declared],
        table: &Table<'_>,
    ) {
        self.filled = filled
            .iter()
            .map(|input| input.field.name.clone())
            .collect();
        let declaration = |name: &str| declared.iter().find(|own| *own.name == *name);
        let is_used = |input: &Input| {
            let name = &input.field.name;
            self.lists(name) || declaration(name).is_some() || pages::changes(table, name)
        };
        let is_only_hidden = |name: &str| {
            let has_no_value =
                |own: &Declared| own.from == Some(ContextField::Nothing) && !own.has_default();
            declaration(name).is_some_and(has_no_value) && !pages::changes(table, name)
        };
        let (mut inputs, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut request.inputs)
            .into_iter()
            .partition(is_used);

        // What is never sent needs no type.
        for input in inputs
            .iter_mut()
            .filter(|input| is_only_hidden(&input.field.name))
        {
            input.field.ty = Type::default();
        }

        // An optional body needs its required members only if it has any.
        let has_body = inputs
            .iter()
            .any(|input| input.location >= Location::Member && !is_only_hidden(&input.field.name));
        for input in inputs.iter().chain(&dropped) {
            let (name, sent_name) = (&input.field.name, &input.encoding.name);
            if self.lists(name) {
                continue;
            }
            let is_needed = has_body
                && input.location == Location::Member
                && request.needed_members.contains(sent_name);
            // A path's parameters change only with the operation, so a new one cannot have taken the name.
            let has_its_name =
                |other: &Input| other.field.name == *sent_name && other.location != Location::Path;
            let is_ambiguous = self.lists(sent_name)
                && declaration(name).is_none()
                && inputs.iter().any(has_its_name);
            self.unlisted.push(Unlisted {
                name: name.clone(),
                is_required: !input.field.optional || is_needed,
                is_paged: pages::changes(table, name),
                shares_name: is_ambiguous.then(|| sent_name.clone()),
            });
        }

        let open_places: Vec<_> = inputs.iter().filter_map(place_of_any_names).collect();
        for mut input in dropped {
            if input.location == Location::Body {
                request.body = None;
            }
            // It stays as a hidden parameter, whose name a call refuses among those others.
            if open_places.contains(&input.location) {
                (input.field.ty, input.field.optional) = (Type::default(), true);
                inputs.push(input);
            }
        }
        request.inputs = inputs;
    }

    /// Hides what is not listed, and reports what is wrong with the list. The tool has all its `arguments` by now.
    pub fn settle(&self, arguments: &mut Arguments<'_>, report: &mut Report) {
        let mut meant = Vec::new();
        for name in &self.names {
            let found = arguments
                .all
                .iter()
                .find(|argument| argument.param.field.name == **name);
            match found {
                Some(argument) if argument.param.from.is_none() => {}
                Some(argument) => {
                    let fault =
                        Diagnostic::error(format!("`only` offers `{name}`, which the tool hides"))
                            .at(name.span());
                    report.push(
                        fault
                            .also(&argument.span, "it is hidden or filled here")
                            .help("remove it from `only`"),
                    );
                }
                None => {
                    report.push(self.unknown(name));
                    meant.extend(suggest::nearest(name, self.left_out()));
                }
            }
        }
        for one in &self.unlisted {
            let argument = arguments
                .all
                .iter_mut()
                .find(|argument| argument.param.field.name == one.name);
            // One misspelt name is one error.
            if !meant.contains(&one.name.as_str())
                && let Some(fault) = self.cannot_leave_out(one, argument.as_deref())
            {
                report.push(fault);
            }
            if let Some(argument) = argument {
                argument.param.from.get_or_insert(ContextField::Nothing);
            }
        }
    }

    fn unknown(&self, name: &Text) -> Diagnostic {
        if self.filled.iter().any(|own| *own == **name) {
            let message = format!(
                "`{name}` is no parameter, since `headers`, `auth` or `idempotency_key` fills it"
            );
            return Diagnostic::error(message)
                .at(name.span())
                .help("remove it from `only`");
        }
        let others: Vec<_> = self.left_out().take(40).collect();
        let help = match (name.split_once('.'), &others[..]) {
            (Some((outer, _)), _) if self.left_out().any(|own| own == outer) => {
                let fault = Diagnostic::error(format!(
                    "`only` names whole parameters, and `{name}` is a part of one"
                ));
                return fault.at(name.span()).help(format!(
                    "list `{outer}`, and narrow its type under `params`"
                ));
            }
            (_, []) => "remove it from `only`".to_owned(),
            _ => format!("its others are `{}`", others.join("`, `")),
        };
        Diagnostic::error(format!("the operation has no parameter `{name}`"))
            .at(name.span())
            .help(help)
            .suggest(name, self.left_out())
    }

    /// Why the tool must offer `one`, if it must. `argument` is what the tool has under its name.
    fn cannot_leave_out(
        &self,
        one: &Unlisted,
        argument: Option<&Argument<'_>>,
    ) -> Option<Diagnostic> {
        let name = &one.name;
        if argument.is_some_and(|own| own.param.from.is_some() || own.param.field.default.is_some())
        {
            return None;
        }
        let fault = |message: String| Diagnostic::error(message).at(&self.span);
        let help =
            format!("add `{name}` to `only`, or give it a `default` or `from` under `params`");
        if one.is_required {
            return Some(
                fault(format!(
                    "the operation requires `{name}`, which `only` leaves out"
                ))
                .help(help),
            );
        }
        if let Some(shared) = &one.shares_name {
            let message = format!(
                "the operation has `{shared}` in two places, and `only` does not say which it means"
            );
            return Some(fault(message).help(format!(
                "the later one is `{name}`: list that, or for the other alone write `{name}: {{hidden: true}}` under `params`"
            )));
        }
        let argument = argument?;
        let is_meant = argument.used || argument.declared.is_some() && !one.is_paged;
        is_meant.then(|| {
            fault(format!(
                "`only` leaves out `{name}`, so it would never have a value"
            ))
            .also(&argument.span, "the tool uses it here")
            .help(help)
        })
    }
}

/// The place in which the members of `input` become names of the caller's choice, if there is one.
fn place_of_any_names(input: &Input) -> Option<Location> {
    let is_spread = input.encoding.explode && input.encoding.style != Style::Deep;
    // An object that has not been read yet is any value.
    let may_be_object = matches!(
        *input.field.ty.kind.resolved(),
        Kind::Any | Kind::Map(_) | Kind::Object(_) | Kind::Union(_)
    );
    match input.location {
        Location::Rest => Some(Location::Member),
        Location::Query | Location::Cookie if is_spread && may_be_object => Some(input.location),
        _ => None,
    }
}
