//! Follows a template's own variables through its `{% %}` statements.

use minijinja::machinery::ast::{self, Expr, Stmt};
use toolwright_plan::Kind;

use super::inference::{TemplateCheck, range_of};
use super::known::KnownType;
use crate::Diagnostic;

/// The most variables of one template. Looking a name up takes time for each.
const LOCALS: usize = 200;

impl<'s, 'a> TemplateCheck<'s, 'a, '_> {
    pub fn statements(&mut self, statements: &[Stmt<'s>]) {
        for statement in statements {
            self.statement(statement);
        }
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
                self.infer_unwrapped(&choice.expr, "this condition");
                self.branches += 1;
                self.statements(&choice.true_body);
                self.statements(&choice.false_body);
                self.branches -= 1;
            }
            Stmt::WithBlock(with) => self.block(|walk| {
                for (target, value) in &with.assignments {
                    walk.assign(target, value);
                }
                walk.statements(&with.body);
            }),
            Stmt::Set(set) => self.assign(&set.target, &set.expr),
            Stmt::SetBlock(set) => {
                self.statements(&set.body);
                let known = set
                    .filter
                    .as_ref()
                    .map_or_else(|| Kind::String.into(), |filter| self.infer(filter));
                self.bind(&set.target, known);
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
                let fault = Diagnostic::error(
                    "a workflow's templates have no macros, includes or loop controls",
                );
                self.fault(fault, 0..self.text.len());
            }
        }
    }

    fn for_loop(&mut self, each: &ast::ForLoop<'s>) {
        let list = self.infer_unwrapped(&each.iter, "the list of this loop");
        if each.recursive {
            self.fault(
                Diagnostic::error("a loop cannot be recursive"),
                range_of(&each.iter),
            );
        }
        self.block(|walk| {
            let branches = std::mem::take(&mut walk.branches);
            if let Some(locals) = walk.locals.last_mut() {
                locals.push(("loop", KnownType::any()));
            }
            walk.bind(&each.target, list.item());
            if let Some(filter) = &each.filter_expr {
                walk.infer_unwrapped(filter, "this condition");
            }
            walk.statements(&each.body);
            walk.branches = branches;
        });
        self.branches += 1;
        self.statements(&each.else_body);
        self.branches -= 1;
    }

    fn assign(&mut self, target: &Expr<'s>, value: &Expr<'s>) {
        let known = self.infer(value);
        self.bind(target, known);
    }

    fn bind(&mut self, target: &Expr<'s>, mut known: KnownType<'a>) {
        match target {
            Expr::Var(var) => {
                // Where the branch is not taken, the name keeps what it meant before.
                if self.branches > 0 {
                    let is_taken = self.local(var.id).is_some() || self.scope.is_other(var.id);
                    known = if is_taken {
                        known.either(self.variable(var.id, range_of(target)))
                    } else {
                        known.or_null(true)
                    };
                }
                let count = self.locals.iter().map(Vec::len).sum::<usize>();
                let Some(locals) = self.locals.last_mut() else {
                    return;
                };
                match locals.iter_mut().find(|(name, _)| *name == var.id) {
                    Some(local) => local.1 = known,
                    None if count < LOCALS => locals.push((var.id, known)),
                    None => {
                        let fault =
                            format!("this template has more than the limit of {LOCALS} variables");
                        self.fault(Diagnostic::error(fault), 0..self.text.len());
                    }
                }
            }
            Expr::List(parts) => self.unpack(&parts.items, &known),
            Expr::Tuple(parts) => self.unpack(&parts.items, &known),
            // A value of unknown type is left to the run.
            Expr::GetAttr(member)
                if !matches!(*known.kind, Kind::Array(_) | Kind::Object(_) | Kind::Map(_)) =>
            {
                drop(self.infer(&member.expr))
            }
            _ => {
                let fault = Diagnostic::error(
                    "a namespace can only be given a number, a string or a boolean",
                );
                self.fault(
                    fault.help("end the value with `| int`, `| decimal`, `| float`, `| string` or `| bool`"),
                    range_of(target),
                );
            }
        }
    }

    fn unpack(&mut self, targets: &[Expr<'s>], whole: &KnownType<'a>) {
        for (index, target) in targets.iter().enumerate() {
            self.bind(
                target,
                whole
                    .member(&index.to_string(), "", "")
                    .unwrap_or_else(|_| KnownType::any()),
            );
        }
    }
}
