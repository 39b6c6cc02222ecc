//! What a condition proves: `WHERE note = :x` passes no row in which `note` is NULL.

use super::Scope;
use crate::engine::postgres::tree::Node;

const IS_NULL: i64 = 0;
const IS_TRUE: i64 = 0;
const IS_FALSE: i64 = 2;
pub(super) const ANY_SUBLINK: i64 = 2;

/// Something that is known to have a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fact<'a> {
    /// An entry of the range table and one of its columns, by their numbers.
    Column(i64, i64),
    Expression(&'a Node),
}

pub(super) type Facts<'a> = Vec<Fact<'a>>;

/// The expression that `node` only relabels, if that is what it does.
pub(super) fn unwrapped(node: &Node) -> Option<&Node> {
    let only_passes = matches!(
        node.kind(),
        "RELABELTYPE"
            | "COERCEVIAIO"
            | "ARRAYCOERCEEXPR"
            | "COERCETODOMAIN"
            | "COLLATE"
            | "COLLATEEXPR"
            | "NAMEDARGEXPR"
    );
    only_passes.then(|| node.get("arg"))
}

impl<'a> Scope<'a> {
    /// What a column of a join, or of the groups, stands for.
    pub(super) fn aliased(&self, column: &Node) -> Option<&'a Node> {
        let entry = self.query.numbered("rtable", column.number("varno"));
        let list = ["joinaliasvars", "groupexprs"]
            .into_iter()
            .find(|list| entry.has(list))?;
        Some(entry.numbered(list, column.number("varattno")))
    }

    /// What has a value wherever `condition` is true.
    pub(super) fn proven_by(&self, condition: &'a Node) -> Facts<'a> {
        let arguments = condition.list("args");
        match (condition.kind(), condition.word("boolop")) {
            ("BOOLEXPR", "and") => arguments
                .iter()
                .flat_map(|each| self.proven_by(each))
                .collect(),
            ("BOOLEXPR", "or") => {
                let each = arguments.iter().map(|each| self.proven_by(each));
                each.reduce(|all, next| {
                    all.into_iter().filter(|fact| next.contains(fact)).collect()
                })
                .unwrap_or_default()
            }
            ("BOOLEXPR", _) => {
                let negated = condition.numbered("args", 1);
                [self.proven_unless(negated), self.implied_by_value(negated)].concat()
            }
            ("NULLTEST", _)
                if condition.number("nulltesttype") != IS_NULL && !condition.is("argisrow") =>
            {
                self.implied_by_value(condition.get("arg"))
            }
            ("BOOLEANTEST", _)
                if matches!(condition.number("booltesttype"), IS_TRUE | IS_FALSE) =>
            {
                self.implied_by_value(condition.get("arg"))
            }
            // `x <> ALL(..)` is true of NULL if the array is empty.
            ("SCALARARRAYOPEXPR", _) if condition.is("useOr") && self.is_strict(condition) => {
                self.implied_by_value(condition.numbered("args", 1))
            }
            ("SUBLINK", _) if condition.number("subLinkType") == ANY_SUBLINK => {
                self.proven_by(condition.get("testexpr"))
            }
            _ => self.implied_by_value(condition),
        }
    }

    /// What has a value wherever `condition` is not true.
    pub(super) fn proven_unless(&self, condition: &'a Node) -> Facts<'a> {
        match (condition.kind(), condition.word("boolop")) {
            ("BOOLEXPR", "or") => condition
                .list("args")
                .iter()
                .flat_map(|each| self.proven_unless(each))
                .collect(),
            ("NULLTEST", _)
                if condition.number("nulltesttype") == IS_NULL && !condition.is("argisrow") =>
            {
                self.implied_by_value(condition.get("arg"))
            }
            _ => Facts::new(),
        }
    }

    /// What has a value wherever `expr` has one.
    fn implied_by_value(&self, expr: &'a Node) -> Facts<'a> {
        if let Some(inner) = unwrapped(expr) {
            return self.implied_by_value(inner);
        }
        match expr.kind() {
            "VAR" if expr.number("varlevelsup") > 0 => Facts::new(),
            "VAR" => match self.aliased(expr) {
                Some(aliased) => self.implied_by_value(aliased),
                None => vec![Fact::Column(expr.number("varno"), expr.number("varattno"))],
            },
            "OPEXPR" | "FUNCEXPR" | "AGGREF" => {
                let mut facts = Facts::new();
                if expr.kind() != "AGGREF" && self.is_strict(expr) {
                    facts.extend(
                        expr.list("args")
                            .iter()
                            .flat_map(|each| self.implied_by_value(each)),
                    );
                }
                // A volatile function, or a subquery with no order, may give another value the next time.
                let varies = |node: &Node| {
                    node.kind() == "SUBLINK"
                        || self
                            .context
                            .catalog
                            .function(node)
                            .is_some_and(|f| f.is_volatile)
                };
                if !expr.contains(varies) {
                    facts.push(Fact::Expression(expr));
                }
                facts
            }
            _ => Facts::new(),
        }
    }

    fn is_strict(&self, call: &Node) -> bool {
        self.context
            .catalog
            .function(call)
            .is_some_and(|function| function.is_strict)
    }
}
