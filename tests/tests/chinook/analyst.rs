//! An analyst's tools over the Chinook database, with every type inferred.

use std::collections::BTreeSet;

use serde_json::Value;
use toolwright_tests::data::shared;
use toolwright_tests::scratch::Scratch;

use crate::oracle::{Oracle, agrees};

const TOOLS: &str = include_str!("../../chinook/tools.yaml");

fn project(package: &str) -> Scratch {
    let project = Scratch::new(package);
    project
        .write("tools.yaml", TOOLS)
        .write(
            "resources.yaml",
            include_str!("../../chinook/resources.yaml"),
        )
        .write("src/main.rs", include_str!("../../chinook/main.rs"))
        .copy("chinook.sql", shared("data/chinook/Chinook_Sqlite.sql"));
    project
}

#[test]
#[ignore = "needs ../shared/data/chinook and the sqlite3 program"]
fn each_result_equals_that_of_the_sqlite3_program() {
    let file: Value = serde_yaml::from_str(TOOLS).unwrap();
    let tools = file["tools"].as_array().unwrap();
    assert!(tools.len() >= 20);
    assert!(
        tools
            .iter()
            .all(|tool| tool.get("params").is_none() && tool.get("columns").is_none())
    );

    let project = project("analyst");
    let log = project.build().unwrap_or_else(|log| panic!("{log}"));
    assert!(!log.contains("warning"), "{log}");

    for way in ["typed", "by-name"] {
        let oracle = Oracle::new(
            project.path(&format!("{way}.db")),
            &project.path("chinook.sql"),
        );
        let mut found_something = BTreeSet::new();
        for line in project.run(&[way]).lines() {
            let call: Value = serde_json::from_str(line).unwrap();
            let tool = tools
                .iter()
                .find(|tool| tool["name"] == call["tool"])
                .unwrap();
            let expected = oracle.call(tool, &call["arguments"]);
            assert!(
                agrees(&call["result"], &expected),
                "{way}: {call}\nsqlite3: {expected}"
            );
            if !expected.is_null()
                && expected["rows"] != Value::Array(Vec::new())
                && expected["rows_affected"] != 0
            {
                found_something.insert(call["tool"].to_string());
            }
        }
        assert_eq!(
            found_something.len(),
            tools.len(),
            "only {found_something:?}"
        );
    }
}

#[test]
#[ignore = "needs ../shared/data/chinook"]
fn the_build_follows_the_tools_and_the_schema() {
    let project = project("analyst-edits");
    project.build().unwrap_or_else(|log| panic!("{log}"));
    let again = project.build().unwrap();
    assert!(!again.contains("Compiling"), "{again}");

    let place = |word: &str| {
        let (line, text) = TOOLS
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(word))
            .unwrap();
        format!("tools.yaml:{}:{}", line + 1, text.find(word).unwrap() + 1)
    };
    project.write("tools.yaml", TOOLS.replace("BillingState", "BilingState"));
    let log = project.build().unwrap_err();
    for part in [
        "no column `BilingState` in table `Invoice`",
        &place("BillingState"),
        "did you mean `BillingState`?",
    ] {
        assert!(log.contains(part), "no {part} in {log}");
    }
    project.write("tools.yaml", TOOLS).build().unwrap();

    project.write(
        "chinook.sql",
        project
            .read("chinook.sql")
            .replace("[BillingState]", "[Region]"),
    );
    let log = project.build().unwrap_err();
    assert!(
        log.contains("no column `BillingState`") && log.contains(&place("BillingState")),
        "{log}"
    );
}
