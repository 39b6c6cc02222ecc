//! No claim about nested rows is ever wrong: random statements build JSON of random rows, and each part of it is
//! held against its shape.

use rusqlite::types::ValueRef;
use serde_json::Value;
use toolwright_plan::Kind;

use super::queries::{Generator, Integers, SCHEMA};
use super::schema;
use super::soundness::setting;
use crate::engine::shape::{Form, Leaf, Shape, WantedShape};
use crate::engine::sqlite::analyser::connection::GuardedConnection;

#[derive(Debug, Default)]
struct Tally {
    values: u64,
    never_null: u64,
    unknown: u64,
}

/// The JSON that SQLite has written. It has a number for infinity, which serde_json refuses.
fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(&text.replace("9.0e+999", "9.0e+99")).ok()
}

fn fits(json: &Value, shape: &Shape<Leaf>, tally: &mut Tally) -> bool {
    tally.values += 1;
    tally.never_null += u64::from(shape.not_null);
    match (json, &shape.form) {
        (_, Form::Unknown { .. }) => {
            tally.unknown += 1;
            true
        }
        (_, Form::Value(leaf)) if leaf.ty.kind == Kind::Any => true,
        (Value::Null, _) => !shape.not_null,
        (_, Form::Value(leaf)) => match leaf.ty.kind {
            Kind::Boolean => *json == 0 || *json == 1,
            Kind::Integer(_) => json.is_i64(),
            Kind::Float => json.is_number(),
            // A cast can keep the mark of JSON, and a call then takes the JSON's text.
            Kind::String => json.is_string() || json.is_array() || json.is_object(),
            _ => leaf.ty.kind == Kind::Scalar,
        },
        // It has lost that mark.
        (Value::String(text), _) => parse(text).is_some_and(|json| fits(&json, shape, tally)),
        (Value::Array(items), Form::EmptyList) => items.is_empty(),
        (Value::Array(items), Form::List { item }) => {
            items.iter().all(|each| fits(each, item, tally))
        }
        (Value::Object(object), Form::Object { members }) => {
            let mut pairs = object.iter().zip(members);
            object.len() == members.len()
                && pairs.all(|((key, json), own)| *key == own.key && fits(json, &own.shape, tally))
        }
        _ => false,
    }
}

#[test]
fn soundness_holds_for_every_part_of_nested_rows() {
    let (cases, first) = (
        setting("PROPTEST_CASES", 1_000),
        setting("PROPTEST_RNG_SEED", 0),
    );
    let (schema, database) = (schema(SCHEMA), GuardedConnection::in_memory().unwrap());
    database.run(SCHEMA).unwrap();
    let wanted = [WantedShape {
        column: "n".to_owned(),
        is_required: true,
    }];
    let mut tally = Tally::default();
    for seed in first..first + cases {
        let mut generator = Generator::new(seed, Integers::Tame);
        let sql = generator.nested_statement();
        let Ok(analysis) = schema.analyze_with_shapes(&sql, &wanted) else {
            continue;
        };
        let shape = analysis.columns[0].shape.as_ref().unwrap();
        for _ in 0..3 {
            let rows = generator.rows();
            database.run(&rows).unwrap();
            let mut statement = database.connection.prepare(&sql).unwrap();
            // A statement may fail, on a blob for one. The rows before that still count.
            let mut results = statement.raw_query();
            while let Ok(Some(row)) = results.next() {
                let json = match row.get_ref_unwrap(0) {
                    ValueRef::Text(text) => parse(&String::from_utf8_lossy(text)).expect(&sql),
                    _ => Value::Null,
                };
                assert!(
                    fits(&json, shape, &mut tally),
                    "{sql}\ngives {json}, not {shape:?}\nseed {seed}: {rows}"
                );
            }
        }
    }
    assert!(
        tally.values > cases * 10
            && tally.never_null * 3 > tally.values
            && tally.unknown * 10 < tally.values,
        "too little is claimed: {tally:?}"
    );
}
