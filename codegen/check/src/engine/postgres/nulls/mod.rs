//! Which columns of a result, and which parts of the JSON that it builds, are never NULL, judged from the server's own parse tree.
//!
//! Every answer is "certainly has a value" or "cannot tell", and whatever is not known here is the second.

mod column_shapes;
mod expr;
mod facts;
mod functions;
mod shapes;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use self::facts::RowFacts;
use self::shapes::TreeValue;
use super::catalog::CatalogCache;
use super::tree::ParseNode;
use super::type_of::type_of;
use crate::engine::shape::{Form, Gap, Shape};

const SELECT: i64 = 1;
const MERGE: i64 = 5;

const INNER_JOIN: i64 = 0;
const LEFT_JOIN: i64 = 1;
const RIGHT_JOIN: i64 = 3;

const INTERSECT: i64 = 2;
const EXCEPT: i64 = 3;

/// For each column of the result of `query`, whether it always has a value.
pub(super) fn never_null(query: &ParseNode, catalog: &CatalogCache) -> Vec<bool> {
    with_context(catalog, |context| columns(query, context, None))
}

/// What `query` builds in the column at `index`.
pub(super) fn shape(query: &ParseNode, index: usize, catalog: &CatalogCache) -> Shape<TreeValue> {
    let ty = results(query).nth(index).and_then(type_of);
    let found = with_context(catalog, |context| {
        QueryScope::of(query, context, None).result_shape(index as i64 + 1, ty)
    });
    found.unwrap_or(Form::from(Gap::Expression).certain(false))
}

fn with_context<T>(catalog: &CatalogCache, judge: impl FnOnce(Context) -> T) -> T {
    judge(Context {
        catalog,
        views: &RefCell::default(),
        steps: &Cell::default(),
        trusts_constraints: true,
    })
}

#[derive(Clone, Copy)]
struct Context<'a> {
    catalog: &'a CatalogCache,
    /// The views that were judged already, by their number and `trusts_constraints`.
    views: &'a RefCell<HashMap<(i64, bool), Vec<bool>>>,
    /// How many expressions have been followed for their shape.
    steps: &'a Cell<usize>,
    /// A materialized view may hold rows from before a column became `NOT NULL`.
    trusts_constraints: bool,
}

/// One level of a query.
#[derive(Clone)]
struct QueryScope<'a> {
    context: Context<'a>,
    query: &'a ParseNode,
    outer: Option<&'a QueryScope<'a>>,
    common_tables: Vec<(&'a str, Vec<bool>)>,
    /// The columns of each entry of the range table, before joins.
    relations: Vec<Vec<bool>>,
    /// The numbers of the entries that an outer join may fill with NULL.
    outer_joined: Vec<i64>,
    /// What the conditions of the whole query prove.
    facts: RowFacts<'a>,
    /// What the branches of a `CASE` prove, which holds only for the current row.
    row_facts: RowFacts<'a>,
}

fn columns<'a>(
    query: &'a ParseNode,
    context: Context<'a>,
    outer: Option<&'a QueryScope<'a>>,
) -> Vec<bool> {
    let scope = QueryScope::of(query, context, outer);
    if query.has("setOperations") {
        return scope.set_operation(query.get("setOperations"));
    }
    results(query).map(|expr| scope.has_value(expr)).collect()
}

/// The expressions of the columns of the result of `query`.
fn results(query: &ParseNode) -> impl Iterator<Item = &ParseNode> {
    let list = if query.number("commandType") == SELECT {
        "targetList"
    } else {
        "returningList"
    };
    query
        .list(list)
        .iter()
        .filter(|entry| !entry.is("resjunk"))
        .map(|entry| entry.get("expr"))
}

impl<'a> QueryScope<'a> {
    fn of(query: &'a ParseNode, context: Context<'a>, outer: Option<&'a Self>) -> Self {
        let mut scope = QueryScope {
            context,
            query,
            outer,
            common_tables: Vec::new(),
            relations: Vec::new(),
            outer_joined: Vec::new(),
            facts: RowFacts::default(),
            row_facts: RowFacts::default(),
        };
        for table in query.list("cteList") {
            scope.add_common_table(table);
        }
        scope.read_joins(query.get("jointree"), false);
        scope.learn(query.get("havingQual"));
        // In order, since a lateral subquery can use the entries before it.
        for (number, entry) in (1..).zip(query.list("rtable")) {
            let relation = scope.relation(number, entry);
            scope.relations.push(relation);
        }
        scope
    }

    fn up(&self, levels: i64) -> Option<&Self> {
        if levels == 0 {
            Some(self)
        } else {
            self.outer?.up(levels - 1)
        }
    }

    fn subquery(&self, query: &'a ParseNode) -> Vec<bool> {
        columns(query, self.context, Some(self))
    }

    /// A recursive one starts from the hope that no column is NULL, and loses it until nothing changes.
    fn add_common_table(&mut self, table: &'a ParseNode) {
        let index = self.common_tables.len();
        self.common_tables.push((
            table.word("ctename"),
            vec![true; table.list("ctecolnames").len()],
        ));
        loop {
            let mut found = self.subquery(table.get("ctequery"));
            let assumed = &mut self.common_tables[index].1;
            found
                .iter_mut()
                .zip(&*assumed)
                .for_each(|(found, assumed)| *found &= assumed);
            if std::mem::replace(assumed, found) == *assumed || !table.is("cterecursive") {
                return;
            }
        }
    }

    fn read_joins(&mut self, node: &'a ParseNode, is_outer_joined: bool) {
        match node.kind() {
            "RANGETBLREF" if is_outer_joined => self.outer_joined.push(node.number("rtindex")),
            "FROMEXPR" => {
                node.list("fromlist")
                    .iter()
                    .for_each(|item| self.read_joins(item, is_outer_joined));
                self.learn(node.get("quals"));
            }
            "JOINEXPR" => {
                let kind = node.number("jointype");
                self.read_joins(
                    node.get("larg"),
                    is_outer_joined || !matches!(kind, INNER_JOIN | LEFT_JOIN),
                );
                self.read_joins(
                    node.get("rarg"),
                    is_outer_joined || !matches!(kind, INNER_JOIN | RIGHT_JOIN),
                );
                if kind == INNER_JOIN && !is_outer_joined {
                    self.learn(node.get("quals"));
                }
            }
            _ => {}
        }
    }

    /// A write's conditions are about the rows before it, and it returns those after it.
    fn learn(&mut self, condition: &'a ParseNode) {
        if self.query.number("commandType") == SELECT {
            let proven = self.proven_by(condition);
            self.facts.extend(proven);
        }
    }

    /// The kinds of entry have other numbers in other versions, so each is known by its fields.
    fn relation(&self, number: i64, entry: &'a ParseNode) -> Vec<bool> {
        let is_written = number == self.query.number("resultRelation");
        if self.query.number("commandType") == MERGE && !is_written {
            // Its source has no row where none matched.
            Vec::new()
        } else if entry.has("subquery") {
            self.subquery(entry.get("subquery"))
        } else if entry.has("ctename") {
            let tables = self
                .up(entry.number("ctelevelsup"))
                .map_or(&[][..], |scope| &scope.common_tables);
            let found = tables
                .iter()
                .find(|(name, _)| *name == entry.word("ctename"));
            found
                .map(|(_, columns)| columns.clone())
                .unwrap_or_default()
        } else if let rows @ [first, ..] = entry.list("values_lists") {
            let has_values = |at: usize| rows.iter().all(|row| self.has_value(&row.items()[at]));
            (0..first.items().len()).map(has_values).collect()
        } else if let calls @ [first, others @ ..] = entry.list("functions") {
            // Several functions side by side are padded with NULL to the longest.
            let function = self.context.catalog.function(first.get("funcexpr"));
            let gives_values =
                others.is_empty() && function.is_some_and(functions::gives_rows_of_values);
            let count = calls
                .iter()
                .map(|call| call.number("funccolcount"))
                .sum::<i64>();
            (0..count)
                .map(|_| gives_values)
                .chain(entry.is("funcordinality").then_some(true))
                .collect()
        } else {
            self.table(entry, is_written)
        }
    }

    fn table(&self, entry: &ParseNode, is_written: bool) -> Vec<bool> {
        let Some(table) = self.context.catalog.table(entry) else {
            return Vec::new();
        };
        // A rule, or a view's trigger, can return anything for a write.
        if is_written && table.has_rules {
            return Vec::new();
        }
        let Some(query) = &table.query else {
            let never_null =
                |number| self.context.trusts_constraints && table.not_null.contains(&number);
            return (1..=table.columns.len() as i64).map(never_null).collect();
        };
        let trusts_constraints = self.context.trusts_constraints && table.kind == "v";
        let key = (entry.number("relid"), trusts_constraints);
        let views = self.context.views;
        if !views.borrow().contains_key(&key) {
            // Before version 16 a view's query lists the view itself, which then finds this.
            views.borrow_mut().insert(key, Vec::new());
            let judged = columns(
                query,
                Context {
                    trusts_constraints,
                    ..self.context
                },
                None,
            );
            views.borrow_mut().insert(key, judged);
        }
        views.borrow()[&key].clone()
    }

    fn set_operation(&self, node: &ParseNode) -> Vec<bool> {
        if node.kind() == "RANGETBLREF" {
            return self.columns_of(node.number("rtindex")).to_vec();
        }
        let sides = self
            .set_operation(node.get("larg"))
            .into_iter()
            .zip(self.set_operation(node.get("rarg")));
        let combine = |(left, right)| match node.number("op") {
            INTERSECT => left || right,
            EXCEPT => left,
            _ => left && right,
        };
        sides.map(combine).collect()
    }

    fn columns_of(&self, relation: i64) -> &[bool] {
        let index = usize::try_from(relation - 1).ok();
        index
            .and_then(|index| self.relations.get(index))
            .map_or(&[], Vec::as_slice)
    }
}
