//! Applies the plan's rules for operators to minijinja's syntax.

use std::ops::Range;

use minijinja::machinery::ast::BinOpKind;
use toolwright_plan::workflow::deferred::Requirement;
use toolwright_plan::workflow::operators::{OperatorClass, operator_fault};
use toolwright_plan::workflow::typing::Complaint;

use super::inference::TemplateCheck;
use super::known::KnownType;
use crate::Diagnostic;

pub(super) fn diagnostic(complaint: Complaint) -> Diagnostic {
    Diagnostic::error(complaint.message).maybe_help(complaint.help)
}

/// The class of `operator`, unless it takes values of any type.
pub(super) fn class_of(operator: BinOpKind) -> Option<OperatorClass> {
    use BinOpKind::*;
    Some(match operator {
        ScAnd | ScOr | Concat => return None,
        Eq | Ne => OperatorClass::Equality,
        Lt | Lte | Gt | Gte => OperatorClass::Order,
        In => OperatorClass::In,
        Add => OperatorClass::Add,
        Mul => OperatorClass::Multiply,
        Rem => OperatorClass::Remainder,
        Pow => OperatorClass::Power,
        Sub | Div | FloorDiv => OperatorClass::OtherArithmetic,
    })
}

/// The class of the operator that a test such as `gt` stands for.
pub(super) fn class_of_test(test: &str) -> Option<OperatorClass> {
    match test {
        "eq" | "equalto" | "==" | "ne" | "!=" => Some(OperatorClass::Equality),
        "lt" | "lessthan" | "<" | "le" | "<=" | "gt" | "greaterthan" | ">" | "ge" | ">=" => {
            Some(OperatorClass::Order)
        }
        _ => None,
    }
}

impl<'a> TemplateCheck<'_, 'a, '_> {
    /// The fault of the operation at `range`. `key` is the left operand, if that is a constant.
    ///
    /// With an operand from a Rust function, the question is also kept for the program to ask.
    pub fn operation(
        &mut self,
        operator: OperatorClass,
        [left, right]: [&KnownType<'a>; 2],
        key: Option<String>,
        range: Range<usize>,
    ) -> Option<Diagnostic> {
        let fault = operator_fault(operator, &left.kind, &right.kind, key.as_deref());
        let open = if left.origin.is_some() { left } else { right };
        self.expect(open, range, || Requirement::Operands {
            operator,
            operands: [left.open_type(), right.open_type()],
            key,
        });
        fault.map(diagnostic)
    }
}
