//! Which tools a check keeps beside its errors.

use crate::check;

fn ping(name: &str) -> String {
    format!("- {{type: http, name: {name}, description: Pings, url: 'http://127.0.0.1:1/'}}\n")
}

/// The sound tools of a file that has one mistake.
#[track_caller]
fn kept(tools: &str, resources: &str) -> Vec<String> {
    let checked = check(tools, resources);
    crate::only_message(&checked);
    assert!(checked.bundle().is_none());
    let tools = checked.sound.tools.into_iter();
    tools.map(|tool| tool.signature.name).collect()
}

#[test]
fn a_tool_whose_name_is_taken_or_invalid_is_not_sound() {
    for name in ["a", "A", "a b"] {
        let tools = format!("tools:\n{}{}{}", ping("a"), ping(name), ping("c"));
        assert_eq!(kept(&tools, ""), ["a", "c"]);
        assert!(!check(&tools, "").lost_names.contains("A"));
    }
}

#[test]
fn a_syntax_error_costs_its_own_entry_and_those_that_use_its_anchors() {
    let (first, last) = (ping("first"), ping("last"));
    let user = ping("user").replace("Pings", "*words");
    for broken in [
        "- {type: http, name: broken, description: &words \"Größe}\n",
        "- type: http\n\tname: broken\n  description: &words A\n",
        "- name: broken\n  description: *wrods\n",
    ] {
        let tools = format!("tools:\n{first}{broken}{user}{last}version: 1\n");
        assert_eq!(kept(&tools, ""), ["first", "last"]);
        let lost = check(&tools, "").lost_names;
        assert!(lost.contains("BROKEN") && lost.contains("UserCall") && !lost.contains("FIRST"));
    }
}

#[test]
fn a_file_that_cannot_be_read_still_tells_its_names() {
    for start in [
        "things:\n",
        "version: 9\ntools:\n",
        "",
        "x-open: [\ntools:\n",
    ] {
        let tools = format!("{start}{}", ping("get_it"));
        assert_eq!(kept(&tools, ""), [""; 0]);
        assert!(check(&tools, "").lost_names.contains("GET_IT"), "{start}");
    }
}

#[test]
fn resources_that_do_not_parse_cost_only_the_tools_that_need_them() {
    let query = "- {type: sql, name: b, description: B, datasource: db, sql: SELECT 1}";
    assert_eq!(
        kept(&format!("tools:\n{}{query}", ping("a")), "datasources: {"),
        ["a"]
    );
}
