//! Holds arguments to the decimal places of columns of which the check knew nothing.
//!
//! That is so for a datasource that is not checked, and for a lock file of version 1. A call whose arguments have a
//! fraction then asks the catalog first, on its own connection, since what a name means can differ from call to call.

use std::sync::{Arc, OnceLock};

use toolwright_plan::judge::Digits;
use toolwright_plan::{
    self as plan, CheckedTypes, ColumnName, Driver, Field, Kind, MarkerType, Param, Returns,
    RowLimit, TableName, Type, UnknownScale, Verb, is_number_type, scale_of_type,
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
    suspects: Vec<Suspect>,
}

/// A value that some columns would not store as it is.
struct Suspect {
    /// Where it is in the arguments, such as `lines[2].amount`.
    path: String,
    doubt: Doubt,
    column: ColumnName,
}

enum Doubt {
    Fraction(Digits),
    /// It is a string of no known type, such as `1e999`, of which a column of numbers would make an infinity or NaN.
    NotFinite,
}

impl Doubt {
    fn about(datum: &Datum, ty: &Type) -> Option<Self> {
        if let (Datum::Text(text), Kind::Scalar, false) = (datum, &ty.kind, ty.admits_non_finite)
            && text
                .trim()
                .parse()
                .is_ok_and(|number: f64| !number.is_finite())
        {
            return Some(Self::NotFinite);
        }
        datum
            .digits(&ty.kind)
            .filter(|digits| !digits.fits(0))
            .map(Self::Fraction)
    }

    /// The limit that the value breaks in a column of this type, in words that follow "must".
    fn broken_limit(&self, type_name: &str) -> Option<String> {
        match self {
            Self::Fraction(digits) => digits.broken_scale(scale_of_type(type_name)?),
            Self::NotFinite => is_number_type(type_name).then(|| "be a finite number".to_owned()),
        }
    }
}

/// What must be asked before a call with these `arguments` writes. Mostly that is nothing.
pub(super) fn questions(
    unknown: &[UnknownScale],
    params: &[Param],
    arguments: &[Datum],
    driver: Driver,
) -> Vec<Question> {
    let mut questions: Vec<Question> = Vec::new();
    for UnknownScale {
        param,
        field,
        destination,
    } in unknown
    {
        let (Field { name, ty, .. }, mut found) = (&params[*param].field, Vec::new());
        find_suspects(&arguments[*param], ty, *field, name.clone(), &mut found);
        if found.is_empty() {
            continue;
        }
        let column = &destination.column;
        let suspects = found.into_iter().map(|(path, doubt)| Suspect {
            path,
            doubt,
            column: column.clone(),
        });
        match questions
            .iter_mut()
            .find(|question| question.table == destination.table)
        {
            Some(question) => question.suspects.extend(suspects),
            None => questions.push(Question {
                query: query(driver),
                table: destination.table.clone(),
                suspects: suspects.collect(),
            }),
        }
    }
    questions
}

/// Adds the values in `datum` that are in doubt. Of an object, only `field` is looked at.
fn find_suspects(
    datum: &Datum,
    ty: &Type,
    field: Option<usize>,
    path: String,
    found: &mut Vec<(String, Doubt)>,
) {
    match (datum, &ty.kind, field) {
        (Datum::List(items), Kind::Array(item), _) => {
            for (index, each) in items.iter().enumerate() {
                find_suspects(each, item, field, format!("{path}[{index}]"), found);
            }
        }
        (Datum::Record(values), Kind::Object(fields), Some(index)) => {
            let Field { name, ty, .. } = &fields[index];
            find_suspects(&values[index], ty, None, format!("{path}.{name}"), found);
        }
        _ => found.extend(Doubt::about(datum, ty).map(|doubt| (path, doubt))),
    }
}

fn query(driver: Driver) -> Arc<Statement> {
    static QUERIES: [OnceLock<Arc<Statement>>; Driver::COUNT] =
        [const { OnceLock::new() }; Driver::COUNT];
    let make = || {
        let text = |name| Field::new(name, Kind::String);
        let statement = plan::Statement {
            pieces: backend::columns_query(driver),
            dates_by_value: None,
            access: Default::default(),
            verb: Verb::Query,
            returns: Returns::Many,
            row_limit: RowLimit::None,
            columns: Some(vec![text("name"), text("declared")]),
            nested: None,
            success: None,
            step: None,
            reach: None,
            types: Some(CheckedTypes {
                params: vec![Some(MarkerType::text()); 3],
                gives_rows: true,
            }),
        };
        let params = ["written", "schema", "name"].map(|name| Param::from(text(name)));
        Arc::new(Statement::new(&statement, &params, true))
    };
    QUERIES[driver as usize].get_or_init(make).clone()
}

impl Question {
    /// The statement that asks it, as a part of `call`.
    pub fn request(&self, call: &Request) -> Request {
        let TableName {
            written,
            schema,
            name,
        } = self.table.clone();
        let arguments = vec![
            Datum::Text(written),
            schema.map_or(Datum::Null, Datum::Text),
            Datum::Text(name),
        ];
        Request {
            max_rows: u64::MAX,
            max_bytes: usize::MAX,
            via: Via::Program,
            ..call.part(&self.query, arguments)
        }
    }

    /// Refuses the first value that its column would not store as it is, given the result of [`Self::request`].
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
        for Suspect {
            path,
            doubt,
            column,
        } in &self.suspects
        {
            // A column that does not exist is the statement's own fault, which the database will name.
            let Some(index) = column.position(&names) else {
                continue;
            };
            if let Some(limit) = doubt.broken_limit(types[index]) {
                return Err(Error::invalid_arguments(format_args!(
                    "`{path}` must {limit}"
                )));
            }
        }
        Ok(())
    }
}
