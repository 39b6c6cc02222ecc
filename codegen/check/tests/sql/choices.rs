//! `{name}` and its fragments.

use toolwright_check::Level::Error;
use toolwright_plan::{Driver, Kind, Rendered};

use crate::Project;

#[test]
fn a_choice_is_an_enum_that_picks_a_fragment() {
    let sql = "SELECT id FROM orders WHERE {which} ORDER BY id; -- by {id}";
    let keys = "params: {which: {choices: {all: 'TRUE -- no filter', others: 'id not in (:ids)'}}}";
    let outcome = Project::orders().check(sql, keys);
    let (signature, sql) = outcome.tool();
    let kinds: Vec<_> = signature
        .visible()
        .map(|field| field.ty.kind.clone())
        .collect();
    assert_eq!(
        kinds,
        [
            Kind::Enum(vec!["all".into(), "others".into()]),
            Kind::array(Kind::I64)
        ]
    );
    let text = |choice| {
        Rendered::new(&sql.last().pieces, Driver::Sqlite, &|param| {
            [choice, 2][param]
        })
        .text
    };
    assert_eq!(text(0), "SELECT id FROM orders WHERE TRUE ORDER BY id");
    assert_eq!(
        text(1),
        "SELECT id FROM orders WHERE id NOT IN (?, ?) ORDER BY id"
    );
}

#[test]
fn a_column_has_a_type_that_holds_for_every_choice() {
    let keys = "params: {a: {choices: {x: status, y: note}}, b: {choices: {x: id, y: amount}}}";
    let outcome = Project::orders().check("SELECT {a} AS a, {b} AS b FROM orders", keys);
    let columns = outcome.tool().1.last().columns.iter().flatten();
    let types: Vec<_> = columns
        .map(|column| (column.ty.kind.clone(), column.ty.nullable))
        .collect();
    assert_eq!(types, [(Kind::String, true), (Kind::Float, false)]);
}

#[test]
fn a_fault_is_shown_once_where_it_is_written() {
    let sorted = "SELECT id FROM orders ORDER BY {by} {way}";
    let cases = [
        (sorted, "{a: id, b: amuont}", "amuont", "`amount`"),
        (
            sorted,
            "{a: id, b: 'id; DROP TABLE orders'}",
            ";",
            "fragment",
        ),
        (sorted, "{a: id, b: '?'}", "?", ":name"),
        (
            "SELECT di FROM orders ORDER BY {by} {way}",
            "{a: id, b: amount}",
            "di",
            "`di`",
        ),
        (
            "SELECT id FROM orders ORDER BY {bi}, {by} {way}",
            "{a: id}",
            "{bi}",
            "did you mean `by`?",
        ),
        (
            "SELECT id FROM orders ORDER BY :by {way}",
            "{a: id}",
            ":by",
            "write `{by}`",
        ),
        (
            "SELECT 0 -{by} + :n AS n {way}",
            "{a: '-1'}",
            "SELECT 0 -",
            "put a space",
        ),
        (
            "SELECT {by} FROM orders ORDER BY 1 {way}",
            "{a: id, b: amount}",
            "amount",
            "same columns",
        ),
    ];
    let project = Project::orders();
    for (sql, by, place, words) in cases {
        let keys =
            format!("params: {{by: {{choices: {by}}}, way: {{choices: {{up: '', down: DESC}}}}}}");
        project.check(sql, &keys).assert_only(Error, place, words);
    }
}

#[test]
fn too_many_combinations_are_refused_unchecked() {
    let names: Vec<_> = (0..70).map(|n| format!("c{n}")).collect();
    let declared: Vec<_> = names
        .iter()
        .map(|name| format!("{name}: {{choices: {{a: id, b: note}}}}"))
        .collect();
    let sql = format!("SELECT id FROM orders ORDER BY {{{}}}", names.join("}, {"));
    let outcome = Project::orders().check(&sql, &format!("params: {{{}}}", declared.join(", ")));
    outcome.assert_only(Error, "c69", "1024 combinations");
}
