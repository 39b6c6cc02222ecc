//! Follows a column, or a whole row, to the table or the query that it comes from.

use super::facts::RowFact;
use super::shapes::{TreeShape, TreeValue, one_of, plain};
use super::{Context, QueryScope, results};
use crate::engine::postgres::tree::ParseNode;
use crate::engine::postgres::type_of::type_of;
use crate::engine::shape::Form;

impl<'a> QueryScope<'a> {
    /// The shape of the result's column with this `number`, whose type is `ty`.
    pub(super) fn result_shape(&self, number: i64, ty: Option<i64>) -> Option<TreeShape> {
        if !self.query.has("setOperations") {
            let expr = results(self.query).nth(usize::try_from(number - 1).ok()?)?;
            return Some(self.shape(expr));
        }
        let mut arms = Vec::new();
        self.add_arms(self.query.get("setOperations"), &mut arms);
        let (mut forms, mut not_null) = (Vec::new(), true);
        for arm in arms {
            let shape = self.relation_column(arm, number, ty);
            not_null &= shape.not_null;
            forms.push(shape.form);
        }
        Some(one_of(forms, ty).certain(not_null))
    }

    fn add_arms(&self, node: &ParseNode, arms: &mut Vec<i64>) {
        if node.kind() == "SETOPERATIONSTMT" {
            self.add_arms(node.get("larg"), arms);
            self.add_arms(node.get("rarg"), arms);
        } else {
            arms.push(node.number("rtindex"));
        }
    }

    pub(super) fn column_shape(&self, column: &'a ParseNode) -> Option<TreeShape> {
        let scope = self.up(column.number("varlevelsup"))?;
        let may_be_blank = scope.may_blank(column);
        let (relation, number) = (column.number("varno"), column.number("varattno"));
        let mut shape = if let Some(aliased) = scope.aliased(column) {
            scope.shape(aliased)
        } else {
            let mut shape = if number == 0 {
                scope.whole_row(relation)?.certain(true)
            } else {
                scope.relation_column(relation, number, type_of(column))
            };
            shape.not_null &= scope.has_row(relation);
            shape
        };
        shape.not_null &= !may_be_blank;
        Some(shape)
    }

    /// An object of a relation's columns, as they are where the relation has a row.
    fn whole_row(&self, relation: i64) -> Option<Form<TreeValue>> {
        let entry = self.query.numbered("rtable", relation);
        let mut columns = Vec::new();
        if let Some(table) = self.context.catalog.table(entry) {
            // Whether an alias renames the keys depends on the server's version.
            if entry.get("alias").has("colnames") {
                return None;
            }
            for (name, ty) in table.columns.iter().zip(&table.types) {
                columns.push((name.as_str(), Some(*ty)));
            }
        } else {
            let (query, _) = self.query_of(entry)?;
            let names = entry.get("eref").list("colnames");
            for (name, expr) in names.iter().zip(results(query)) {
                columns.push((name.text(), type_of(expr)));
            }
        }
        let mut members = Vec::new();
        // A column that was dropped has no type.
        for (number, (name, ty)) in (1..).zip(columns).filter(|(_, (_, ty))| *ty != Some(0)) {
            let mut shape = self.relation_column(relation, number, ty);
            shape.not_null |= self.knows(|fact| fact == RowFact::Column(relation, number));
            members.push((name.to_owned(), shape));
        }
        Some(Form::object(members))
    }

    /// The query of a subquery or a common table, and the scope that it stands in.
    fn query_of(&self, entry: &'a ParseNode) -> Option<(&'a ParseNode, &Self)> {
        if entry.has("subquery") {
            return Some((entry.get("subquery"), self));
        }
        let scope = self.up(entry.number("ctelevelsup"))?;
        let mut tables = scope.query.list("cteList").iter();
        let table = tables.find(|table| table.word("ctename") == entry.word("ctename"))?;
        Some((table.get("ctequery"), scope))
    }

    /// A column of an entry of the range table, as it is where that has a row.
    fn relation_column(&self, relation: i64, number: i64, ty: Option<i64>) -> TreeShape {
        let entry = self.query.numbered("rtable", relation);
        let judged = self.columns_of(relation);
        let index = usize::try_from(number - 1).ok();
        let not_null = index.is_some_and(|index| judged.get(index) == Some(&true));
        // A relation that was not judged may give anything, as a write under a rule does.
        let followed = if judged.is_empty() || entry.is("self_reference") {
            None
        } else {
            self.defined_column(entry, number, ty)
        };
        let mut shape = followed.unwrap_or_else(|| plain(ty).certain(false));
        shape.not_null |= not_null;
        // As for a column of the result, the origin is the view and not the table behind it.
        if let (Form::Value(value), Some(_)) = (&mut shape.form, self.context.catalog.table(entry))
        {
            value.origin = Some((entry.number("relid"), number));
        }
        shape
    }

    /// A column of a view, a subquery or a common table, by its query.
    fn defined_column(
        &self,
        entry: &'a ParseNode,
        number: i64,
        ty: Option<i64>,
    ) -> Option<TreeShape> {
        if let Some(view) = self.context.catalog.table(entry) {
            let context = Context {
                trusts_constraints: self.context.trusts_constraints && view.kind == "v",
                ..self.context
            };
            return QueryScope::of(view.query.as_ref()?, context, None).result_shape(number, ty);
        }
        let (query, outer) = self.query_of(entry)?;
        QueryScope::of(query, self.context, Some(outer)).result_shape(number, ty)
    }
}
