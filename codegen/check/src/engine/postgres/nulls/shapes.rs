//! The shape of the JSON that an expression builds, with what is never NULL in it.

use super::expr::has_one_row;
use super::facts::unwrapped;
use super::{QueryScope, results};
use crate::engine::postgres::constants;
use crate::engine::postgres::tree::ParseNode;
use crate::engine::postgres::type_of::{
    ARRAY_SUBLINK, JSON_TYPES, RECORD_TYPES, SCALAR_SUBLINK, type_of,
};
use crate::engine::shape::{Form, Gap, PlainValue, Shape};

/// The sorts of the SQL standard's constructors, from version 16 on.
const JSON_OBJECT: i64 = 1;
const JSON_ARRAY: i64 = 2;
const JSON_ARRAYAGG: i64 = 4;

/// A column is followed anew at each use, which must not add up without bound.
const MOST_STEPS: usize = 50_000;

/// A plain value, by the catalog's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine::postgres) struct TreeValue {
    pub ty: i64,
    /// The table and the column that it shows.
    pub origin: Option<(i64, i64)>,
}

impl PlainValue for TreeValue {
    fn either(self, other: Self) -> Option<Self> {
        (self.ty == other.ty).then_some(Self {
            ty: self.ty,
            origin: self.origin.filter(|_| self.origin == other.origin),
        })
    }
}

pub(super) type TreeShape = Shape<TreeValue>;

/// A value of the type `ty`, of which nothing more is known.
pub(super) fn plain(ty: Option<i64>) -> Form<TreeValue> {
    match ty {
        Some(ty) if !RECORD_TYPES.contains(&ty) => Form::Value(TreeValue { ty, origin: None }),
        _ => Gap::Expression.into(),
    }
}

/// The form of a value of the type `ty` that is one of `forms`.
pub(super) fn one_of(forms: Vec<Form<TreeValue>>, ty: Option<i64>) -> Form<TreeValue> {
    let is_built = forms
        .iter()
        .any(|form| form.is_built() || matches!(form, Form::Unknown { .. }));
    let is_json = ty.is_some_and(|ty| JSON_TYPES.contains(&ty));
    match forms.into_iter().fold(Form::Null, Form::either) {
        // The server has given the alternatives one type, which says all unless it is JSON with parts that we know.
        Form::Unknown {
            why: Gap::Alternatives,
        } if !(is_built && is_json) => plain(ty),
        form => form,
    }
}

impl<'a> QueryScope<'a> {
    pub(super) fn shape(&self, expr: &'a ParseNode) -> TreeShape {
        let steps = self.context.steps;
        steps.set(steps.get() + 1);
        if steps.get() > MOST_STEPS {
            return Form::from(Gap::TooLarge).certain(false);
        }
        let followed = self.followed(expr);
        let shape = followed.unwrap_or_else(|| plain(type_of(expr)).certain(false));
        let not_null = (shape.not_null && !self.may_be_rolled_up(expr)) || self.has_value(expr);
        shape.form.certain(not_null)
    }

    /// `None` for an expression of which only the type and [`Self::has_value`] tell something.
    fn followed(&self, expr: &'a ParseNode) -> Option<TreeShape> {
        let arguments = expr.list("args");
        match expr.kind() {
            "VAR" => self.column_shape(expr),
            "CONST" if constants::is_empty_list(expr) => Some(Form::EmptyList.certain(true)),
            "CONST" if expr.is("constisnull") && constants::has_no_plain_type(expr) => {
                Some(Form::Null.certain(false))
            }
            "ARRAY" | "ARRAYEXPR" if !expr.has("elements") => Some(Form::EmptyList.certain(true)),
            "COALESCE" | "COALESCEEXPR" => {
                let shapes: Vec<_> = arguments.iter().map(|each| self.shape(each)).collect();
                let not_null = shapes.iter().any(|shape| shape.not_null);
                let forms = shapes.into_iter().map(|shape| shape.form).collect();
                Some(one_of(forms, type_of(expr)).certain(not_null))
            }
            "CASE" | "CASEEXPR" => {
                let branches = self.branches(expr);
                let shapes: Vec<_> = branches
                    .iter()
                    .map(|(scope, result)| scope.shape(result))
                    .collect();
                let not_null = shapes.iter().all(|shape| shape.not_null);
                let forms = shapes.into_iter().map(|shape| shape.form).collect();
                Some(one_of(forms, type_of(expr)).certain(not_null))
            }
            "ROW" | "ROWEXPR" if RECORD_TYPES.contains(&expr.number("row_typeid")) => {
                let names = expr.list("colnames");
                let members = names
                    .iter()
                    .zip(arguments)
                    .map(|(name, value)| (name.text().to_owned(), self.shape(value)));
                (names.len() == arguments.len()).then(|| Form::object(members).certain(true))
            }
            "AGGREF" => self.gathered(expr, expr.numbered("args", 1).get("expr")),
            "WINDOWFUNC" => self.gathered(expr, expr.numbered("args", 1)),
            "FUNCEXPR" | "OPEXPR" => self.call_shape(expr),
            "SUBLINK" => self.sublink_shape(expr),
            "JSONCONSTRUCTOREXPR" => self.constructed(expr),
            "JSONVALUEEXPR" if expr.has("formatted_expr") => {
                Some(self.shape(expr.get("formatted_expr")))
            }
            "JSONVALUEEXPR" => Some(self.shape(expr.get("raw_expr"))),
            _ => {
                // A cast between `json` and `jsonb` keeps the shape.
                let inner = unwrapped(expr)?;
                let is_json = |node| type_of(node).is_some_and(|ty| JSON_TYPES.contains(&ty));
                (is_json(expr) && is_json(inner)).then(|| self.shape(inner))
            }
        }
    }

    /// The list that an aggregate makes of `argument`.
    fn gathered(&self, call: &'a ParseNode, argument: &'a ParseNode) -> Option<TreeShape> {
        let drops_nulls = match self.built_in(call) {
            "json_agg" | "jsonb_agg" | "array_agg" => false,
            "json_agg_strict" | "jsonb_agg_strict" => true,
            _ => return None,
        };
        let mut rows = self.in_any_row();
        rows.row_facts = self.proven_by(call.get("aggfilter"));
        let mut item = rows.shape(argument);
        item.not_null |= drops_nulls;
        Some(Form::list(item).certain(false))
    }

    fn call_shape(&self, call: &'a ParseNode) -> Option<TreeShape> {
        let arguments = call.list("args");
        match (self.built_in(call), arguments) {
            ("json_build_object" | "jsonb_build_object", _) => {
                Some(self.object(arguments).certain(!call.is("funcvariadic")))
            }
            ("json_build_array" | "jsonb_build_array", []) => Some(Form::EmptyList.certain(true)),
            ("to_json" | "to_jsonb" | "row_to_json", [value])
            | ("array_to_json", [value])
            // A key that is missing reads as null.
            | ("json_strip_nulls" | "jsonb_strip_nulls", [value]) => Some(self.shape(value)),
            ("jsonb_concat", [left, right]) => {
                let (left, right) = (self.shape(left), self.shape(right));
                let not_null = left.not_null && right.not_null;
                let (Form::Object { mut members }, Form::Object { members: later }) =
                    (left.form, right.form)
                else {
                    return None;
                };
                members.retain(|member| later.iter().all(|other| other.key != member.key));
                let all = members.into_iter().chain(later);
                Some(Form::object(all.map(|each| (each.key, each.shape))).certain(not_null))
            }
            ("jsonb_delete", [object, key]) => {
                let (key, mut shape) = (constants::text(key)?, self.shape(object));
                let Form::Object { members } = &mut shape.form else {
                    return None;
                };
                members.retain(|member| member.key != key);
                Some(shape)
            }
            _ => None,
        }
    }

    /// The object of keys and values that take turns.
    fn object(&self, arguments: &'a [ParseNode]) -> Form<TreeValue> {
        let mut members = Vec::new();
        for pair in arguments.chunks(2) {
            let (Some(key), Some(value)) = (constants::text(&pair[0]), pair.get(1)) else {
                return Gap::ComputedKey.into();
            };
            members.push((key, self.shape(value)));
        }
        Form::object(members)
    }

    fn constructed(&self, expr: &'a ParseNode) -> Option<TreeShape> {
        // `RETURNING text` makes a string.
        type_of(expr).filter(|ty| JSON_TYPES.contains(ty))?;
        match (expr.number("type"), expr.list("args")) {
            (JSON_OBJECT, arguments) => Some(self.object(arguments).certain(true)),
            (JSON_ARRAY, []) => Some(Form::EmptyList.certain(true)),
            (JSON_ARRAYAGG, _) => self.followed(expr.get("func")),
            _ => None,
        }
    }

    fn sublink_shape(&self, link: &'a ParseNode) -> Option<TreeShape> {
        let (sort, query) = (link.number("subLinkType"), link.get("subselect"));
        if sort != SCALAR_SUBLINK && sort != ARRAY_SUBLINK {
            return None;
        }
        let ty = type_of(results(query).next()?);
        let shape = QueryScope::of(query, self.context, Some(self)).result_shape(1, ty)?;
        Some(if sort == ARRAY_SUBLINK {
            Form::list(shape).certain(true)
        } else {
            shape.form.certain(shape.not_null && has_one_row(query))
        })
    }
}
