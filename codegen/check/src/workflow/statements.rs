//! Follows a template's own variables through its `{% %}` statements.

use minijinja::machinery::ast::{self, BinOpKind, Expr, Stmt};
use toolwright_plan::Kind;

use super::inference::{Walk, range_of};
use super::known::Known;
use crate::Diagnostic;

/// Looking a name up is linear in them.
const LOCALS: usize = 200;

impl<'s, 'a> Walk<'s, 'a, '_> {
    pub fn statements(&mut self, statements: &[Stmt<'s>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn block(&mut self, walk: impl FnOnce(&mut Self)) {
        self.locals.push(Vec::new());
        walk(self);
        self.locals.pop();
    }

    fn statement(&mut self, statement: &Stmt<'s>) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(_) => {}
            Stmt::EmitExpr(emit) => drop(self.infer(&emit.expr)),
            Stmt::ForLoop(each) => self.for_loop(each),
            Stmt::IfCond(choice) => {
                self.infer(&choice.expr);
                self.branches += 1;
                self.statements(&choice.true_body);
                self.statements(&choice.false_body);
                self.branches -= 1;
            }
            Stmt::WithBlock(with) => self.block(|walk| {
                with.assignments.iter().for_each(|(target, value)| walk.assign(target, value));
                walk.statements(&with.body);
            }),
            Stmt::Set(set) => self.assign(&set.target, &set.expr),
            Stmt::SetBlock(set) => {
                self.statements(&set.body);
                let known =
                    set.filter.as_ref().map_or_else(|| Kind::String.into(), |filter| self.infer(filter));
                self.bind(&set.target, known, set.filter.is_none());
            }
            Stmt::AutoEscape(escape) => {
                self.infer(&escape.enabled);
                self.statements(&escape.body);
            }
            Stmt::FilterBlock(filter) => {
                self.infer(&filter.filter);
                self.statements(&filter.body);
            }
            Stmt::Do(call) => drop(self.call(&call.call)),
            #[allow(
                unreachable_patterns,
                reason = "another crate in the build may turn on more of minijinja"
            )]
            _ => {
                let fault =
                    Diagnostic::error("a workflow's templates have no macros, includes or loop controls");
                self.fault(fault, 0..self.text.len());
            }
        }
    }

    fn for_loop(&mut self, each: &ast::ForLoop<'s>) {
        let list = self.infer(&each.iter);
        if each.recursive {
            self.fault(Diagnostic::error("a loop cannot be recursive"), range_of(&each.iter));
        }
        self.block(|walk| {
            let branches = std::mem::take(&mut walk.branches);
            walk.locals.last_mut().into_iter().for_each(|locals| locals.push(("loop", Known::any())));
            walk.bind(&each.target, list.item(), false);
            each.filter_expr.iter().for_each(|filter| drop(walk.infer(filter)));
            walk.statements(&each.body);
            walk.branches = branches;
        });
        self.branches += 1;
        self.statements(&each.else_body);
        self.branches -= 1;
    }

    fn assign(&mut self, target: &Expr<'s>, value: &Expr<'s>) {
        let known = self.infer(value);
        self.bind(target, known, is_scalar(value));
    }

    fn bind(&mut self, target: &Expr<'s>, mut known: Known<'a>, is_scalar: bool) {
        match target {
            Expr::Var(var) => {
                // Where the branch is not taken, the name keeps what it meant before.
                if self.branches > 0 {
                    let is_taken = self.local(var.id).is_some() || self.scope.is_other(var.id);
                    known = match is_taken {
                        true => known.either(self.variable(var.id, range_of(target))),
                        false => known.or_null(true),
                    };
                }
                let count = self.locals.iter().map(Vec::len).sum::<usize>();
                let Some(locals) = self.locals.last_mut() else { return };
                match locals.iter_mut().find(|(name, _)| *name == var.id) {
                    Some(local) => local.1 = known,
                    None if count < LOCALS => locals.push((var.id, known)),
                    None => {
                        let fault = format!("this template has more than the limit of {LOCALS} variables");
                        self.fault(Diagnostic::error(fault), 0..self.text.len());
                    }
                }
            }
            Expr::List(parts) => parts.items.iter().for_each(|part| self.bind(part, Known::any(), false)),
            Expr::Tuple(parts) => parts.items.iter().for_each(|part| self.bind(part, Known::any(), false)),
            Expr::GetAttr(member) if is_scalar => drop(self.infer(&member.expr)),
            // Only a namespace outlives a turn of a loop, so only there could a value be nested without end.
            _ => {
                let fault =
                    Diagnostic::error("a namespace can only be given a number, a string or a boolean");
                self.fault(
                    fault.help("end the value with `| int`, `| float`, `| string` or `| bool`"),
                    range_of(target),
                );
            }
        }
    }
}

/// Whether `expr` can hold no other value, whatever its variables are.
fn is_scalar(expr: &Expr<'_>) -> bool {
    match expr {
        Expr::Const(_) | Expr::UnaryOp(_) | Expr::Compare(_) | Expr::Test(_) => true,
        Expr::BinOp(binary) => match binary.op {
            BinOpKind::Add => is_scalar(&binary.left) || is_scalar(&binary.right),
            BinOpKind::Mul | BinOpKind::ScAnd | BinOpKind::ScOr => {
                is_scalar(&binary.left) && is_scalar(&binary.right)
            }
            _ => true,
        },
        Expr::IfExpr(choice) => {
            is_scalar(&choice.true_expr) && choice.false_expr.as_ref().is_none_or(is_scalar)
        }
        Expr::Filter(filter) => {
            matches!(
                filter.name,
                "int" | "float" | "string" | "bool" | "length" | "count" | "round" | "abs" | "join"
            )
        }
        _ => false,
    }
}
