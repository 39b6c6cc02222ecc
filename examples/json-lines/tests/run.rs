//! Runs the example.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn only_the_record_that_fits_its_schema_is_appended() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("expenses.jsonl");
    fs::write(&file, "").unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_json-lines"))
        .arg(&file)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let expected = r#"ADD_EXPENSE(what: String, amount: Decimal)  // Records one expense.
COUNT_EXPENSES()  // Counts the expenses so far.
"recorded"
tool `add_expense`: `amount` must be above 0
1
"#;
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    let kept = fs::read_to_string(&file).unwrap();
    assert_eq!(kept, "{\"what\":\"tea\",\"amount\":\"4.50\"}\n");
}
