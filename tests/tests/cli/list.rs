//! `tools list`.

use serde_json::json;
use toolwright_tests::data::shared;
use toolwright_tests::folder::run;
use toolwright_tests::toolwright;

use crate::project;

#[test]
fn the_table_has_one_line_for_each_tool() {
    let expected = "\
PLACEHOLDER  NAME         DESCRIPTION
GET_WEATHER  get_weather  查询城市天气
ECHO         echo         Sends its arguments.
REPORT       report       Formats a report (native: not in this program)
";
    assert_eq!(
        run(toolwright!(project(), "tools", "list")).stdout,
        expected
    );
}

#[test]
fn a_tag_narrows_the_list() {
    let folder = project();
    let ran = run(toolwright!(
        folder, "tools", "list", "--tag", "weather", "--format", "code"
    ));
    assert_eq!(ran.stdout, "GET_WEATHER(city: String)  // 查询城市天气\n");
    let ran = run(toolwright!(
        folder, "tools", "list", "--tag", "none", "--format", "json"
    ));
    assert_eq!(
        (ran.json(), &*ran.stderr),
        (json!([]), "no tool has the tag `none`\n")
    );
}

#[test]
fn json_gives_the_schemas_without_hidden_parameters() {
    let listed = run(toolwright!(project(), "tools", "list", "--format", "json")).json();
    let keys: Vec<_> = listed[0].as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        [
            "name",
            "placeholder",
            "description",
            "tags",
            "read_only",
            "input_schema",
            "output_schema"
        ]
    );
    assert_eq!(
        (&listed[0]["read_only"], &listed[1]["read_only"]),
        (&json!(true), &json!(false))
    );
    let properties: Vec<_> = listed[1]["input_schema"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(properties, ["text", "count", "ids", "loud", "any"]);
}

#[test]
#[ignore = "needs ../shared/cases/origin"]
fn plaita_s_own_files_are_listed_unchanged() {
    let file = shared("cases/origin/tools.yaml");
    let listed = run(toolwright!(
        project(),
        "tools",
        "list",
        "--format",
        "json",
        file
    ))
    .json();
    let names: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| &tool["placeholder"])
        .collect();
    assert_eq!(
        names,
        ["GET_WEATHER", "QUERY_ORDERS", "SEARCH_KB", "FORMAT_REPORT"]
    );
}
