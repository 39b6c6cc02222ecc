//! Holds arguments to the decimal places of columns of which the check knew nothing.
//!
//! That is so for a datasource that is not checked, and for a lock file of version 1. A call whose arguments have a
//! fraction then asks the catalog first, on its own connection, since what a name means can differ from call to call.

use std::sync::{Arc, OnceLock};

use toolwright_plan::judge::Digits;
use toolwright_plan::{
    self as plan, ColumnName, Driver, Field, Kind, Param, Returns, RowLimit, TableName, Type, UnknownScale,
    Verb, scale_of_type,
};

use super::{Request, Statement, backend};
use crate::core::call::Via;
use crate::value::Datum;
use crate::{Error, Result};

/// The parameters of each database's query for a table's columns, which gives the name and the type of each.
#[allow(dead_code, reason = "each database needs only some")]
pub(super) mod param {
    pub const WRITTEN: usize = 0;
    pub const SCHEMA: usize = 1;
    pub const NAME: usize = 2;
}

/// One table to ask about.
pub(crate) struct Question {
    query: Arc<Statement>,
    table: TableName,
    fractions: Vec<Fraction>,
}

/// A number that has a fraction, and is to be stored.
struct Fraction {
    /// Where it is in the arguments, such as `lines[2].amount`.
    path: String,
    digits: Digits,
    column: ColumnName,
}

/// What must be asked before a call with these `arguments` writes. Mostly that is nothing.
pub(super) fn questions(
    unknown: &[UnknownScale],
    params: &[Param],
    arguments: &[Datum],
    driver: Driver,
) -> Vec<Question> {
    let mut questions: Vec<Question> = Vec::new();
    for UnknownScale { param, field, destination } in unknown {
        let (Field { name, ty, .. }, mut found) = (&params[*param].field, Vec::new());
        find_fractions(&arguments[*param], ty, *field, name.clone(), &mut found);
        if found.is_empty() {
            continue;
        }
        let column = &destination.column;
        let fractions =
            found.into_iter().map(|(path, digits)| Fraction { path, digits, column: column.clone() });
        match questions.iter_mut().find(|question| question.table == destination.table) {
            Some(question) => question.fractions.extend(fractions),
            None => questions.push(Question {
                query: query(driver),
                table: destination.table.clone(),
                fractions: fractions.collect(),
            }),
        }
    }
    questions
}

/// Adds the numbers in `datum` that have a fraction. Of an object, only `field` is looked at.
fn find_fractions(
    datum: &Datum,
    ty: &Type,
    field: Option<usize>,
    path: String,
    found: &mut Vec<(String, Digits)>,
) {
    match (datum, &ty.kind, field) {
        (Datum::List(items), Kind::Array(item), _) => {
            for (index, each) in items.iter().enumerate() {
                find_fractions(each, item, field, format!("{path}[{index}]"), found);
            }
        }
        (Datum::Record(values), Kind::Object(fields), Some(index)) => {
            let Field { name, ty, .. } = &fields[index];
            find_fractions(&values[index], ty, None, format!("{path}.{name}"), found);
        }
        _ => {
            found.extend(datum.digits(&ty.kind).filter(|digits| !digits.fits(0)).map(|digits| (path, digits)))
        }
    }
}

fn query(driver: Driver) -> Arc<Statement> {
    static QUERIES: [OnceLock<Arc<Statement>>; Driver::COUNT] = [const { OnceLock::new() }; Driver::COUNT];
    let make = || {
        let text = |name| Field::new(name, Kind::String);
        let statement = plan::Statement {
            pieces: backend::columns_query(driver),
            verb: Verb::Query,
            returns: Returns::Many,
            row_limit: RowLimit::None,
            columns: Some(vec![text("name"), text("declared")]),
            success: None,
            step: None,
            reach: None,
        };
        let params = ["written", "schema", "name"].map(|name| Param::from(text(name)));
        Arc::new(Statement::new(&statement, &params, true))
    };
    QUERIES[driver as usize].get_or_init(make).clone()
}

impl Question {
    /// The statement that asks it, as a part of `call`.
    pub fn request(&self, call: &Request) -> Request {
        let TableName { written, schema, name } = self.table.clone();
        let arguments =
            vec![Datum::Text(written), schema.map_or(Datum::Null, Datum::Text), Datum::Text(name)];
        Request {
            max_rows: u64::MAX,
            max_bytes: usize::MAX,
            via: Via::Program,
            ..call.part(&self.query, arguments)
        }
    }

    /// Refuses the first number that its column would round, given the result of [`Self::request`].
    pub fn check(&self, answer: &Datum) -> Result<()> {
        let (mut names, mut types) = (Vec::new(), Vec::new());
        if let Datum::Record(result) = answer
            && let [Datum::List(rows), _] = &result[..]
        {
            for row in rows {
                if let Datum::Record(values) = row
                    && let [Datum::Text(name), Datum::Text(declared)] = &values[..]
                {
                    names.push(name.as_str());
                    types.push(declared);
                }
            }
        }
        for Fraction { path, digits, column } in &self.fractions {
            // A column that does not exist is the statement's own fault, which the database will name.
            let scale = column.position(&names).and_then(|index| scale_of_type(types[index]));
            if let Some(limit) = scale.and_then(|scale| digits.broken_scale(scale)) {
                return Err(Error::invalid_arguments(format_args!("`{path}` must {limit}")));
            }
        }
        Ok(())
    }
}
