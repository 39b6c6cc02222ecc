//! No claim is ever wrong: random statements run on random rows, and each value is held against its column's type.
//!
//! `PROPTEST_CASES` sets the number of statements, and `PROPTEST_RNG_SEED` the first seed.

use rusqlite::types::{Value, ValueRef};
use toolwright_plan::{Kind, Type};

use super::queries::{Generator, SCHEMA};
use super::schema;
use crate::sqlite::connection::Database;

const DATABASES: u64 = 4;

fn fits(value: ValueRef, ty: &Type) -> bool {
    match (value, &ty.kind) {
        (ValueRef::Null, _) => ty.nullable,
        (ValueRef::Integer(integer), Kind::Boolean) => matches!(integer, 0 | 1),
        (ValueRef::Integer(_), Kind::Integer(_) | Kind::Float)
        | (ValueRef::Real(_), Kind::Float)
        | (ValueRef::Text(_), Kind::String)
        | (ValueRef::Blob(_), Kind::Bytes)
        | (_, Kind::Scalar) => true,
        _ => false,
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

#[derive(Debug, Default)]
struct Tally {
    statements: u64,
    columns: u64,
    typed: u64,
    never_null: u64,
    values: u64,
}

#[test]
fn every_value_fits_the_type_claimed_for_it() {
    let (cases, first) = (setting("PROPTEST_CASES", 2_000), setting("PROPTEST_RNG_SEED", 0));
    let schema = schema(SCHEMA);
    let databases: Vec<_> = (0..DATABASES).map(|_| Database::in_memory().unwrap()).collect();
    databases.iter().for_each(|database| database.run(SCHEMA).unwrap());
    let arguments = [Value::Null, Value::Integer(0), Value::Real(1.5), Value::Text("a".into())];
    let mut tally = Tally::default();
    let mut wrong = Vec::new();

    for seed in first..first + cases {
        let sql = Generator::new(seed).statement();
        let Ok(analysis) = schema.analyze(&sql) else { continue };
        tally.statements += 1;
        for column in &analysis.columns {
            tally.columns += 1;
            tally.typed += u64::from(column.ty.kind != Kind::Scalar);
            tally.never_null += u64::from(!column.ty.nullable);
        }
        for (index, (database, argument)) in (0..).zip(databases.iter().zip(&arguments)) {
            let rows = Generator::new(!(seed * DATABASES + index)).rows();
            database.run(&rows).unwrap();
            let mut statement = database.connection.prepare(&sql).unwrap();
            if statement.parameter_count() > 0 {
                statement.raw_bind_parameter(1, argument).unwrap();
            }
            // A statement may fail, on malformed JSON for one. The rows before that still count.
            let mut results = statement.raw_query();
            while let Ok(Some(row)) = results.next() {
                tally.values += analysis.columns.len() as u64;
                let values = analysis
                    .columns
                    .iter()
                    .enumerate()
                    .map(|(at, column)| (at, row.get_ref_unwrap(at), &column.ty));
                if let Some((at, value, ty)) = values.into_iter().find(|(_, value, ty)| !fits(*value, ty)) {
                    let claim = format!("{:?}, nullable: {}", ty.kind, ty.nullable);
                    wrong.push(format!("seed {seed}: column {at} is {value:?}, not {claim}\n{sql}\n{rows}"));
                    break;
                }
            }
        }
    }

    println!("{tally:?}");
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} wrong claims, such as\n{}",
        wrong.len(),
        wrong[..wrong.len().min(8)].join("\n\n")
    );
    assert!(
        tally.statements * 4 > cases * 3 && tally.values > cases * 10,
        "too few statements run: {tally:?}"
    );
    assert!(tally.typed * 5 > tally.columns * 4, "too many columns are unknown: {tally:?}");
    assert!(tally.never_null * 3 > tally.columns, "too many columns are nullable: {tally:?}");
}
