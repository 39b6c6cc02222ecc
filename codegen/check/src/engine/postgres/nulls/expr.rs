//! Whether an expression always has a value.

use super::facts::{ANY_SUBLINK, RowFact, unwrapped};
use super::functions::{self, Needs};
use super::{QueryScope, results};
use crate::engine::postgres::tree::ParseNode;
use crate::engine::postgres::type_of::{ARRAY_SUBLINK, SCALAR_SUBLINK};

const EXISTS_SUBLINK: i64 = 0;
const ALL_SUBLINK: i64 = 1;

/// The type of `current_schema`, which is NULL if no schema of the search path exists.
const NAME_TYPE: i64 = 19;

/// The bit of a window's options that says that it has a frame of its own.
const HAS_FRAME: i64 = 0x1;
/// The bits that can leave the current row out: a frame that ends before it, starts after it, or has `EXCLUDE`.
const MAY_SKIP_ROW: i64 = 0x1000 | 0x2000 | 0x38000;

impl<'a> QueryScope<'a> {
    pub(super) fn has_value(&self, expr: &'a ParseNode) -> bool {
        if self.may_be_rolled_up(expr) {
            return false;
        }
        if self.knows(|fact| fact == RowFact::Expression(expr)) && !self.query.has("groupingSets") {
            return true;
        }
        if let Some(inner) = unwrapped(expr) {
            return self.has_value(inner);
        }
        let arguments = expr.list("args");
        match expr.kind() {
            "VAR" => self.column(expr),
            "CONST" => expr.word("constisnull") == "false",
            "NULLTEST" | "BOOLEANTEST" | "DISTINCTEXPR" | "ARRAY" | "ARRAYEXPR" | "ROW"
            | "ROWEXPR" | "GROUPINGFUNC" => true,
            "SQLVALUEFUNCTION" => expr.number("type") != NAME_TYPE,
            "BOOLEXPR" => self.all_have_values(arguments),
            "COALESCE" | "COALESCEEXPR" | "MINMAX" | "MINMAXEXPR" => {
                arguments.iter().any(|each| self.has_value(each))
            }
            "CASE" | "CASEEXPR" => {
                let branches = self.branches(expr);
                branches
                    .iter()
                    .all(|(scope, result)| scope.has_value(result))
            }
            "OPEXPR" | "FUNCEXPR" => match self.needs(expr) {
                Needs::Nothing => true,
                Needs::FirstArgument => self.has_value(expr.numbered("args", 1)),
                Needs::AllArguments => self.all_have_values(arguments),
                Needs::More => false,
            },
            "SCALARARRAYOPEXPR" => {
                let (value, array) = (expr.numbered("args", 1), expr.numbered("args", 2));
                let array = unwrapped(array).unwrap_or(array);
                self.needs(expr) == Needs::AllArguments
                    && self.has_value(value)
                    && array.has("elements")
                    && !array.is("multidims")
                    && self.all_have_values(array.list("elements"))
            }
            "AGGREF" => self.aggregate(expr),
            "WINDOWFUNC" => self.window_function(expr),
            "SUBLINK" => self.sublink(expr),
            _ => false,
        }
    }

    fn all_have_values(&self, exprs: &'a [ParseNode]) -> bool {
        exprs.iter().all(|expr| self.has_value(expr))
    }

    pub(super) fn knows(&self, is: impl Fn(RowFact<'a>) -> bool) -> bool {
        self.facts
            .iter()
            .chain(&self.row_facts)
            .any(|fact| is(*fact))
    }

    fn needs(&self, call: &ParseNode) -> Needs {
        self.context
            .catalog
            .function(call)
            .map_or(Needs::More, |function| functions::needs(function, call))
    }

    /// A grouping set puts NULL in place of a whole grouped expression. Columns are dealt with in [`Self::column`].
    pub(super) fn may_be_rolled_up(&self, expr: &ParseNode) -> bool {
        if !self.query.has("groupingSets")
            || expr.contains(|node| matches!(node.kind(), "AGGREF" | "GROUPINGFUNC"))
        {
            return false;
        }
        let is_grouped = |entry: &&ParseNode| {
            let mut groups = self.query.list("groupClause").iter();
            groups.any(|group| group.number("tleSortGroupRef") == entry.number("ressortgroupref"))
        };
        self.query
            .list("targetList")
            .iter()
            .filter(is_grouped)
            .any(|entry| entry.get("expr").kind() != "VAR")
    }

    fn column(&self, column: &ParseNode) -> bool {
        let Some(scope) = self.up(column.number("varlevelsup")) else {
            return false;
        };
        if scope.may_blank(column) {
            return false;
        }
        if let Some(aliased) = scope.aliased(column) {
            return scope.has_value(aliased);
        }
        let (relation, number) = (column.number("varno"), column.number("varattno"));
        if scope.knows(|fact| fact == RowFact::Column(relation, number)) {
            return true;
        }
        let index = usize::try_from(number - 1).ok();
        scope.has_row(relation)
            && index.is_some_and(|index| scope.columns_of(relation).get(index) == Some(&true))
    }

    /// Whether the query may put NULL in a column's place, whatever its relation holds.
    pub(super) fn may_blank(&self, column: &ParseNode) -> bool {
        // `old.x` and `new.x` of a `RETURNING` have no row in an insert and in a delete.
        self.query.has("groupingSets") || column.number("varreturningtype") != 0
    }

    /// An outer join fills all of a relation's columns with NULL, so one with a value shows that it has not.
    pub(super) fn has_row(&self, relation: i64) -> bool {
        !self.outer_joined.contains(&relation)
            || self.knows(|fact| matches!(fact, RowFact::Column(own, _) if own == relation))
    }

    /// Each result of a `CASE`, with what is known where it is taken.
    pub(super) fn branches(&self, case: &'a ParseNode) -> Vec<(Self, &'a ParseNode)> {
        let (mut branches, mut later) = (Vec::new(), self.clone());
        for branch in case.list("args") {
            let mut taken = later.clone();
            // In `CASE x WHEN ..` the conditions have a placeholder for `x`, which is another value in each `CASE`.
            if !case.has("arg") {
                taken.row_facts.extend(self.proven_by(branch.get("expr")));
                later
                    .row_facts
                    .extend(self.proven_unless(branch.get("expr")));
            }
            branches.push((taken, branch.get("result")));
        }
        branches.push((later, case.get("defresult")));
        branches
    }

    fn aggregate(&self, call: &'a ParseNode) -> bool {
        let has_rows = self.query.has("groupClause")
            && !self.query.has("groupingSets")
            && call.number("agglevelsup") == 0
            && !call.has("aggfilter");
        self.over_rows(call, has_rows, call.numbered("args", 1).get("expr"))
    }

    /// An aggregate of `argument` over a set of rows, which may be empty unless it `has_rows`.
    fn over_rows(&self, call: &ParseNode, has_rows: bool, argument: &'a ParseNode) -> bool {
        match self.built_in(call) {
            "count" => true,
            "array_agg" | "json_agg" | "jsonb_agg" | "json_object_agg" | "jsonb_object_agg" => {
                has_rows
            }
            "sum" | "avg" | "min" | "max" | "string_agg" | "bool_and" | "bool_or" | "every"
            | "bit_and" | "bit_or" | "first_value" | "last_value" => {
                has_rows && self.in_any_row().has_value(argument)
            }
            _ => false,
        }
    }

    pub(super) fn in_any_row(&self) -> Self {
        Self {
            row_facts: Vec::new(),
            ..self.clone()
        }
    }

    pub(super) fn built_in(&self, call: &ParseNode) -> &'a str {
        let function = self
            .context
            .catalog
            .function(call)
            .filter(|function| function.is_built_in);
        function.map_or("", |function| &function.name)
    }

    fn window_function(&self, call: &'a ParseNode) -> bool {
        let arguments = call.list("args");
        match self.built_in(call) {
            "row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist" => true,
            "ntile" => self.in_any_row().all_have_values(arguments),
            "lag" | "lead" => arguments.len() == 3 && self.in_any_row().all_have_values(arguments),
            _ => {
                let mut windows = self.query.list("windowClause").iter();
                let Some(window) =
                    windows.find(|window| window.number("winref") == call.number("winref"))
                else {
                    return false;
                };
                // Before version 11, which added `inRangeAsc`, the bits meant other things.
                let options = window.number("frameOptions");
                let has_own_row = options & HAS_FRAME == 0
                    || (window.has("inRangeAsc") && options & MAY_SKIP_ROW == 0);
                self.over_rows(
                    call,
                    has_own_row && !call.has("aggfilter"),
                    call.numbered("args", 1),
                )
            }
        }
    }

    fn sublink(&self, link: &'a ParseNode) -> bool {
        let query = link.get("subselect");
        match link.number("subLinkType") {
            EXISTS_SUBLINK | ARRAY_SUBLINK => true,
            SCALAR_SUBLINK => has_one_row(query) && self.subquery(query) == [true],
            ANY_SUBLINK | ALL_SUBLINK => {
                let test = link.get("testexpr");
                let item = test.numbered("args", 2);
                test.kind() == "OPEXPR"
                    && self.needs(test) == Needs::AllArguments
                    && unwrapped(item).unwrap_or(item).kind() == "PARAM"
                    && self.has_value(test.numbered("args", 1))
                    && self.subquery(query) == [true]
            }
            _ => false,
        }
    }
}

/// Whether `query` gives a row whatever the data.
pub(super) fn has_one_row(query: &ParseNode) -> bool {
    let clauses = [
        "groupClause",
        "groupingSets",
        "havingQual",
        "limitCount",
        "limitOffset",
        "setOperations",
    ];
    let from = query.get("jointree");
    let gives_set = |node: &ParseNode| node.is("funcretset") || node.is("opretset");
    !clauses.iter().any(|clause| query.has(clause))
        && !query.is("hasTargetSRFs")
        && !results(query).any(|expr| expr.contains(gives_set))
        && (query.is("hasAggs") || !(from.has("fromlist") || from.has("quals")))
}
