//! Follows types through a minijinja expression, and reports the names in it that do not exist.

use std::ops::Range;
use std::sync::LazyLock;

use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, UnaryOpKind};
use minijinja::{Environment, Value};
use toolwright_plan::Kind;
use toolwright_plan::workflow::Root;
use toolwright_plan::workflow::deferred::{Requirement, Segment, TemplateGaps};

use super::Word;
use super::known::KnownType;
use super::numbers::{self, NumberSort};
use super::operands;
use super::scope::ValueScope;
use crate::Diagnostic;

const FUNCTIONS: [&str; 3] = ["range", "dict", "namespace"];

/// One template under check.
pub(super) struct TemplateCheck<'s, 'a, 'r> {
    pub scope: &'s mut ValueScope<'a, 'r>,
    pub text: &'s Word,
    /// The template's own variables, the innermost block's last.
    pub locals: Vec<Vec<(&'s str, KnownType<'a>)>>,
    /// How many `if` blocks are open.
    pub branches: usize,
    pub roots: Vec<Root>,
    /// Each `.result` that stands for a node's whole result, and has to go before the template runs.
    pub aliases: Vec<Range<usize>>,
    /// Each node's name that stands for its error, and the variable that holds that.
    pub renames: Vec<(Range<usize>, String)>,
    /// Each `| float` so far that is applied to a decimal.
    pub decimals_made_floats: Vec<Range<usize>>,
    pub has_untyped_operands: bool,
    pub gaps: TemplateGaps,
}

pub(super) fn range_of(expr: &Expr<'_>) -> Range<usize> {
    expr.span().start_offset as usize..expr.span().end_offset as usize
}

/// The name and the constant keys that are all of `expr`.
pub(super) fn path_of(expr: &Expr<'_>) -> Option<Vec<String>> {
    let (owner, key) = match expr {
        Expr::Var(var) => return Some(vec![var.id.to_owned()]),
        Expr::GetAttr(attr) => (&attr.expr, attr.name.to_owned()),
        Expr::GetItem(item) => (&item.expr, key_of(&item.subscript_expr)?),
        _ => return None,
    };
    let mut path = path_of(owner)?;
    path.push(key);
    Some(path)
}

pub(super) fn key_of(expr: &Expr<'_>) -> Option<String> {
    match expr {
        Expr::Const(key) if key.value.is_integer() || key.value.as_str().is_some() => {
            Some(key.value.to_string())
        }
        _ => None,
    }
}

/// Whether minijinja has the `sort` (a filter or a test) of this name.
pub(super) fn exists(sort: &str, name: &str) -> bool {
    static BUILT_IN: LazyLock<Environment<'static>> = LazyLock::new(Environment::new);
    matches!(
        (sort, name),
        ("test", "null") | ("filter", "fromjson" | "decimal")
    ) || BUILT_IN
        .empty_state()
        .perform_test(sort, &[Value::from(name)])
        .unwrap_or(false)
}

impl<'s, 'a, 'r> TemplateCheck<'s, 'a, 'r> {
    pub fn new(scope: &'s mut ValueScope<'a, 'r>, text: &'s Word) -> Self {
        Self {
            scope,
            text,
            locals: vec![Vec::new()],
            branches: 0,
            roots: Vec::new(),
            aliases: Vec::new(),
            renames: Vec::new(),
            decimals_made_floats: Vec::new(),
            has_untyped_operands: false,
            gaps: TemplateGaps::default(),
        }
    }

    pub fn fault(&mut self, fault: Diagnostic, range: Range<usize>) -> KnownType<'a> {
        self.scope.push(fault, self.text.span_of(range));
        KnownType::any()
    }

    /// Notes a `requirement` of the value at `range`, if that is a part of a function's result.
    pub fn expect(
        &mut self,
        value: &KnownType<'a>,
        range: Range<usize>,
        requirement: impl FnOnce() -> Requirement,
    ) {
        if value.origin.is_some() {
            self.scope
                .expect(value, self.text.span_of(range), requirement);
        }
    }

    /// Where a name that the parser borrowed from the template is in it.
    pub fn place_of(&self, name: &str) -> Range<usize> {
        let start = name
            .as_ptr()
            .addr()
            .saturating_sub(self.text.as_ptr().addr());
        start..start + name.len()
    }

    pub fn local(&self, name: &str) -> Option<&KnownType<'a>> {
        self.locals
            .iter()
            .flatten()
            .rev()
            .find(|(own, _)| *own == name)
            .map(|(_, known)| known)
    }

    pub fn variable(&mut self, name: &str, range: Range<usize>) -> KnownType<'a> {
        self.note_names(&range);
        if let Some(known) = self.local(name) {
            return known.clone();
        }
        if name == "null" {
            return KnownType::any();
        }
        let text = self.text;
        match self.scope.root(name, || text.span_of(range.clone())) {
            Some((root, known)) => {
                self.roots.push(root);
                known
            }
            None => KnownType::any(),
        }
    }

    /// Infers `expr` in a place where a `.rows` or a `.result` is easily forgotten. A message calls it `what`.
    pub fn infer_unwrapped(&mut self, expr: &Expr<'s>, what: &str) -> KnownType<'a> {
        let known = self.infer(expr);
        if let Some(fault) = known.wraps(what) {
            return self.fault(fault, range_of(expr));
        }
        self.expect(&known, range_of(expr), || Requirement::Unwrapped {
            what: what.to_owned(),
        });
        known
    }

    pub fn infer(&mut self, expr: &Expr<'s>) -> KnownType<'a> {
        let known = self.type_of(expr);
        self.note_expression(range_of(expr), &known);
        known
    }

    fn type_of(&mut self, expr: &Expr<'s>) -> KnownType<'a> {
        match expr {
            Expr::Var(var) => self.variable(var.id, self.place_of(var.id)),
            Expr::Const(constant) if constant.value.as_str().is_some() => Kind::String.into(),
            Expr::Const(constant) if constant.value.is_integer() => Kind::I64.into(),
            Expr::Const(constant) if constant.value.kind() == minijinja::value::ValueKind::Bool => {
                Kind::Boolean.into()
            }
            // `2.0` may stand for an integer.
            Expr::Const(constant)
                if f64::try_from(constant.value.clone()).is_ok_and(|n| n.fract() != 0.0) =>
            {
                Kind::Float.into()
            }
            Expr::Const(constant) if constant.value.is_number() => KnownType::any()
                .with_number(Some(NumberSort::Float))
                .certain(true),
            Expr::Const(_) => KnownType::any(),
            Expr::GetAttr(attr) => {
                self.member(expr, &attr.expr, attr.name, self.place_of(attr.name))
            }
            Expr::GetItem(item) => match key_of(&item.subscript_expr) {
                Some(key) => self.member(expr, &item.expr, &key, range_of(&item.subscript_expr)),
                None => {
                    self.infer(&item.subscript_expr);
                    self.infer(&item.expr).item().or_null(true)
                }
            },
            Expr::Slice(slice) => {
                self.all(
                    [&slice.start, &slice.stop, &slice.step]
                        .into_iter()
                        .flatten(),
                );
                let whole = self.infer_unwrapped(&slice.expr, "what is sliced");
                if matches!(*whole.kind, Kind::Array(_) | Kind::String) {
                    whole
                } else {
                    KnownType::any()
                }
            }
            Expr::UnaryOp(unary) => {
                match (&unary.op, self.infer_unwrapped(&unary.expr, "this operand")) {
                    (UnaryOpKind::Not, _) => Kind::Boolean.into(),
                    (_, operand) if matches!(*operand.kind, Kind::Integer(_)) => Kind::I64.into(),
                    (_, operand) => numbers::like(&operand),
                }
            }
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => {
                self.all(chain.ops.iter().map(|op| &op.expr).chain([&chain.expr]));
                Kind::Boolean.into()
            }
            Expr::IfExpr(choice) => {
                self.infer_unwrapped(&choice.test_expr, "this condition");
                let known = self.infer(&choice.true_expr);
                match &choice.false_expr {
                    Some(other) => {
                        self.scope.has_fallback = true;
                        known.either(self.infer(other))
                    }
                    None => known.or_null(true),
                }
            }
            Expr::Filter(filter) => self.filter(filter),
            Expr::Test(test) if test.name == "failed" && test.args.is_empty() => {
                self.failure_of(&test.expr, "is failed");
                Kind::Boolean.into()
            }
            Expr::Test(test) => {
                let operand = self.infer(&test.expr);
                self.integer_test(test, &operand);
                self.arguments(&test.args);
                if !exists("test", test.name) {
                    self.fault(
                        Diagnostic::error(format!("unknown test `{}`", test.name)),
                        self.place_of(test.name),
                    );
                }
                Kind::Boolean.into()
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => self.list(&list.items),
            Expr::Tuple(tuple) => self.list(&tuple.items),
            Expr::Map(map) => {
                self.all(map.keys.iter().chain(&map.values));
                Kind::any_object().into()
            }
        }
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr<'s>>)
    where
        's: 'e,
    {
        for expr in exprs {
            self.infer(expr);
        }
    }

    fn list(&mut self, items: &[Expr<'s>]) -> KnownType<'a> {
        let numbers: Vec<_> = items.iter().map(|item| self.infer(item).number()).collect();
        match numbers.into_iter().reduce(NumberSort::either).flatten() {
            Some(number) => KnownType::list_of(KnownType::any().with_number(Some(number))),
            None => Kind::array(Kind::Any).into(),
        }
    }

    pub fn arguments(&mut self, arguments: &[CallArg<'s>]) -> Vec<KnownType<'a>> {
        let each = arguments.iter().map(|argument| match argument {
            CallArg::Pos(expr) | CallArg::Kwarg(_, expr) => self.infer(expr),
            CallArg::PosSplat(expr) | CallArg::KwargSplat(expr) => self.fault(
                Diagnostic::error("arguments cannot be spread with `*` or `**`"),
                range_of(expr),
            ),
        });
        each.collect()
    }

    fn member(
        &mut self,
        whole: &Expr<'s>,
        owner: &Expr<'s>,
        key: &str,
        at: Range<usize>,
    ) -> KnownType<'a> {
        let known = self.infer(owner);
        let root = match owner {
            Expr::Var(var) if self.local(var.id).is_none() => self.scope.find(var.id),
            _ => None,
        };
        self.note_fields(&at, &known, root);
        let text = self.text;
        let access = || text[..at.start].rfind(['.', '[']).unwrap_or(at.start)..range_of(whole).end;
        if self.scope.is_alias(root, key) {
            self.aliases.push(access());
            return known;
        }
        let name = path_of(owner).map_or_else(|| "this value".to_owned(), |path| path.join("."));
        let mut part = match self.scope.member(&known, root, &name, key) {
            Ok(part) => part,
            Err(fault) => return self.fault(fault, at),
        };
        if let (Some(Root::Step(step)), "result", Some(_)) = (root, key, &known.origin) {
            self.gaps.results.push((step, access()));
            part = part.reached_from(&known, Segment::Result);
        }
        self.expect(&part, at, || Requirement::Exists);
        part
    }

    fn binary(&mut self, binary: &ast::BinOp<'s>) -> KnownType<'a> {
        use BinOpKind::*;
        let [left, right] = [&binary.left, &binary.right].map(|operand| match binary.op {
            ScAnd | In | Add => self.infer_unwrapped(operand, "this operand"),
            _ => self.infer(operand),
        });
        self.scope.has_fallback |= matches!(binary.op, ScOr);
        // Beside a string, as in `'0' * width`, they are meant to join and repeat.
        if matches!(binary.op, Add | Mul)
            && *left.kind != Kind::String
            && *right.kind != Kind::String
        {
            self.note_untyped_operands([&left, &right]);
        }
        let range = range_of(&binary.left).start..range_of(&binary.right).end;
        let mut fault = operands::class_of(binary.op).and_then(|operator| {
            self.operation(
                operator,
                [&left, &right],
                key_of(&binary.left),
                range.clone(),
            )
        });
        for (expr, known, other) in [
            (&binary.left, &left, &right),
            (&binary.right, &right, &left),
        ] {
            if other.number() == Some(NumberSort::Decimal) {
                fault = fault.or_else(|| numbers::beside_decimal(binary.op, expr, known));
            }
        }
        if let Some(fault) = fault {
            return self.fault(fault, range);
        }
        match (binary.op, &*left.kind, &*right.kind) {
            (Eq | Ne | Lt | Lte | Gt | Gte | In, ..) => Kind::Boolean.into(),
            (Concat, ..) | (Add, Kind::String, Kind::String) => Kind::String.into(),
            (ScAnd, ..) => left.either(right),
            (ScOr, ..) => {
                let is_certain = !right.may_be_null();
                left.either(right).certain(is_certain)
            }
            (Add | Sub | Mul | FloorDiv | Rem, Kind::Integer(_), Kind::Integer(_)) => {
                Kind::I64.into()
            }
            (Add, Kind::Array(_), Kind::Array(_)) => left.either(right),
            (Add, Kind::Array(_), Kind::Any) | (Add, Kind::Any, Kind::Array(_)) => {
                Kind::array(Kind::Any).into()
            }
            (op, ..) => numbers::arithmetic(op, &left, &right),
        }
    }

    /// Notes whether a `+` or a `*` may meet a decimal in the form of a string.
    fn note_untyped_operands(&mut self, operands: [&KnownType<'a>; 2]) {
        if operands.iter().all(|operand| operand.origin.is_none()) {
            self.has_untyped_operands |= operands.iter().any(|operand| operand.is_untyped());
            return;
        }
        let open = operands
            .iter()
            .filter(|operand| operand.origin.is_some() || operand.is_untyped());
        self.gaps
            .operands
            .push(open.map(|operand| operand.origin.clone()).collect());
    }

    pub fn call(&mut self, call: &ast::Call<'s>) -> KnownType<'a> {
        self.arguments(&call.args);
        let (fault, name) = match &call.expr {
            Expr::Var(function) if function.id == "range" => return Kind::array(Kind::I64).into(),
            Expr::Var(function) if FUNCTIONS.contains(&function.id) => return KnownType::any(),
            Expr::Var(function) if exists("filter", function.id) => {
                let fault =
                    Diagnostic::error(format!("`{}` is a filter, not a function", function.id));
                (
                    fault.help(format!("write `value | {}`", function.id)),
                    function.id,
                )
            }
            Expr::Var(function) => {
                let fault = Diagnostic::error(format!("unknown function `{}`", function.id));
                (
                    fault.help(
                        "the functions are `range`, `dict` and `namespace`; a tool is called by a node",
                    ),
                    function.id,
                )
            }
            Expr::GetAttr(method) => {
                self.infer(&method.expr);
                if matches!(&method.expr, Expr::Var(owner) if owner.id == "loop")
                    && self.local("loop").is_some()
                {
                    return KnownType::any();
                }
                let fault =
                    Diagnostic::error(format!("values have no methods, such as `{}`", method.name));
                let help = match method.name {
                    "format" => "use the filter, which is like printf: `'%.2f' | format(value)`",
                    _ => "use a filter, as in `name | upper` or `object | items`",
                };
                (fault.help(help), method.name)
            }
            other => {
                return self.fault(Diagnostic::error("this cannot be called"), range_of(other));
            }
        };
        self.fault(fault, self.place_of(name))
    }
}
