//! Follows types through a filter, and checks the names that its arguments hold.

use minijinja::machinery::ast::{self, CallArg, Expr};
use toolwright_plan::Kind;
use toolwright_plan::workflow::deferred::{Requirement, Segment};
use toolwright_plan::workflow::operators::filter_fault;

use super::inference::{TemplateCheck, exists, key_of, range_of};
use super::known::KnownType;
use super::numbers::{self, NumberSort};
use super::operands;
use crate::Diagnostic;

const COMMON_FILTERS: &str = "abs batch bool capitalize count decimal default dictsort error first float format fromjson groupby indent int \
    items join last length lines list lower map max min reject rejectattr replace reverse round select selectattr \
    slice sort split string sum title tojson trim unique upper zip";

const LIST_FILTERS: &str = "batch chain count first groupby join last length list map max min reject rejectattr \
    reverse select selectattr slice sort sum unique zip";

impl<'s, 'a> TemplateCheck<'s, 'a, '_> {
    pub fn filter(&mut self, filter: &ast::Filter<'s>) -> KnownType<'a> {
        self.scope.has_fallback |= matches!(filter.name, "default" | "d");
        let input = match &filter.expr {
            Some(expr) if filter.name == "error" && filter.args.is_empty() => {
                return self.failure_of(expr, "| error");
            }
            Some(expr) if LIST_FILTERS.split(' ').any(|name| name == filter.name) => {
                self.infer_unwrapped(expr, &format!("what `{}` is given", filter.name))
            }
            Some(expr) => self.infer(expr),
            None => KnownType::any(),
        };
        let arguments = self.arguments(&filter.args);
        self.named_by(filter);
        if !exists("filter", filter.name) {
            let fault = Diagnostic::error(format!("unknown filter `{}`", filter.name));
            let help = (filter.name == "len").then(|| "did you mean `length`?".to_owned());
            let fault = fault
                .suggest(filter.name, COMMON_FILTERS.split_whitespace())
                .maybe_help(help);
            return self.fault(fault, self.place_of(filter.name));
        }
        let names_it_first = matches!(filter.name, "selectattr" | "rejectattr" | "groupby");
        let attribute =
            filter
                .args
                .iter()
                .enumerate()
                .find_map(|(index, argument)| match argument {
                    CallArg::Kwarg("attribute", expr) => Some(expr),
                    CallArg::Pos(expr) if index == 0 && names_it_first => Some(expr),
                    _ => None,
                });
        let attribute = attribute.map(|expr| self.attribute(&input, expr));
        let item = attribute.clone().unwrap_or_else(|| input.item());
        if let Some(fault) = self.misuse(filter, &input, &item, &arguments) {
            return self.fault(fault, self.place_of(filter.name));
        }
        let is_list = matches!(*input.kind, Kind::Array(_));
        let may_be_null = input.nullable || input.kind.is_dynamic();
        match filter.name {
            "length" | "count" => Kind::I64.into(),
            "int" | "float" | "decimal" => self.conversion(filter, &input),
            "round" if input.number() == Some(NumberSort::Product) => {
                numbers::like(&Kind::Float.into())
            }
            "round" | "abs" => numbers::like(&input).or_null(input.nullable),
            "sum" => numbers::like(&item),
            "bool" => Kind::Boolean.into(),
            "join" | "tojson" => Kind::String.into(),
            "upper" | "lower" | "title" | "capitalize" | "trim" | "string" | "replace"
            | "format" | "indent" => KnownType::from(Kind::String).or_null(may_be_null),
            "split" | "lines" => KnownType::from(Kind::array(Kind::String)).or_null(may_be_null),
            "batch" | "slice" if arguments.len() == 1 => {
                KnownType::list_of(KnownType::list_of(input.item()))
            }
            "zip" => {
                let parts = [&input]
                    .into_iter()
                    .chain(&arguments)
                    .map(|list| (None, list.item()));
                KnownType::list_of(KnownType::tuple(parts.collect()))
            }
            "groupby" => {
                let grouper = attribute
                    .filter(|_| arguments.len() == 1)
                    .unwrap_or_else(KnownType::any);
                let list = KnownType::list_of(input.item());
                KnownType::list_of(KnownType::tuple(vec![
                    (Some("grouper"), grouper),
                    (Some("list"), list),
                ]))
            }
            "first" | "last" | "min" | "max" => input.item().or_null(true),
            "sort" | "reverse" | "unique" | "list" | "select" | "reject" | "selectattr"
            | "rejectattr" => {
                if is_list {
                    input
                } else {
                    KnownType::any().reached_from(&input, Segment::Filtered)
                }
            }
            "map" if let Some(number) = mapped_number(filter) => {
                KnownType::list_of(KnownType::any().with_number(Some(number)))
            }
            "map" => Kind::array(
                attribute
                    .filter(|_| filter.args.len() == 1)
                    .unwrap_or_else(KnownType::any)
                    .into_type(),
            )
            .into(),
            // With an empty list to fall back on, the items are still the input's.
            "default" | "d"
                if is_list
                    && matches!(filter.args.first(), Some(CallArg::Pos(Expr::List(list))) if list.items.is_empty()) =>
            {
                input
            }
            "default" | "d" if let Some(default) = arguments.first() => {
                let number = NumberSort::either(input.number(), default.number());
                KnownType::any()
                    .with_number(number)
                    .certain(!default.may_be_null())
            }
            _ => KnownType::any(),
        }
    }

    /// The fault of `filter` on `input`, of whose items it reads `item`.
    fn misuse(
        &mut self,
        filter: &ast::Filter<'s>,
        input: &KnownType<'a>,
        item: &KnownType<'a>,
        arguments: &[KnownType<'a>],
    ) -> Option<Diagnostic> {
        let test_index = match filter.name {
            "select" | "reject" => 0,
            "selectattr" | "rejectattr" => 1,
            "format" => {
                let text = key_of(filter.expr.as_ref()?)?;
                if text.contains('%') || arguments.is_empty() {
                    return None;
                }
                let fault = Diagnostic::error("this text has no `%` for `format` to fill");
                return Some(fault.help("it is like printf: `'%.2f' | format(value)`"));
            }
            name => return filter_fault(name, &input.kind, &item.kind).map(operands::diagnostic),
        };
        let CallArg::Pos(test) = filter.args.get(test_index)? else {
            return None;
        };
        let operator = operands::class_of_test(&key_of(test)?)?;
        let other = arguments.get(test_index + 1)?;
        self.operation(operator, [item, other], None, self.place_of(filter.name))
    }

    /// Checks the filter or test that `filter` is given by name.
    fn named_by(&mut self, filter: &ast::Filter<'s>) {
        let (sort, index) = match filter.name {
            "map" => ("filter", 0),
            "select" | "reject" => ("test", 0),
            "selectattr" | "rejectattr" => ("test", 1),
            _ => return,
        };
        let Some(CallArg::Pos(expr)) = filter.args.get(index) else {
            return;
        };
        let Some(name) = key_of(expr).filter(|name| !exists(sort, name)) else {
            return;
        };
        let fault = Diagnostic::error(format!("unknown {sort} `{name}`"));
        let fault = match filter.name {
            "map" => fault
                .help(format!("for a field, write `map(attribute='{name}')`"))
                .suggest(&name, COMMON_FILTERS.split_whitespace()),
            "select" | "reject" => fault.help(format!(
                "for a field, write `{}attr('{name}')`",
                filter.name
            )),
            _ => fault.help("tests include `eq`, `ne`, `lt`, `le`, `gt`, `ge`, `in` and `none`"),
        };
        self.fault(fault, range_of(expr));
    }

    /// The part of each item of `list` that a filter's `attribute` names. `sort` takes several, between commas.
    fn attribute(&mut self, list: &KnownType<'a>, expr: &Expr<'s>) -> KnownType<'a> {
        let mut known = KnownType::any();
        for path in key_of(expr).iter().flat_map(|paths| paths.split(',')) {
            known = list.item();
            for key in path.trim().split('.') {
                known = self
                    .scope
                    .member(&known, None, "item", key)
                    .unwrap_or_else(|fault| self.fault(fault, range_of(expr)));
                self.expect(&known, range_of(expr), || Requirement::Exists);
            }
        }
        known
    }
}

/// The sort of number that a `map` converts each item to, if it does.
fn mapped_number(filter: &ast::Filter<'_>) -> Option<NumberSort> {
    let CallArg::Pos(name) = filter.args.first()? else {
        return None;
    };
    match key_of(name)?.as_str() {
        "int" => Some(NumberSort::Plain),
        "float" => Some(NumberSort::Float),
        "decimal" => Some(NumberSort::Decimal),
        _ => None,
    }
}
