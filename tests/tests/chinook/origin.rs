//! A configuration that was written for plaita-ai works unchanged, with no database at hand.

use toolwright_tests::data::shared;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::Scratch;

const MAIN: &str = r#"
mod tools {
    toolwright::include_tools!();
}

mod formatters {
    /// Words a temperature.
    #[toolwright::tool]
    pub fn weather_report(city: &str, degrees: i64) -> String {
        format!("{city}: {degrees}")
    }
}

#[tokio::main]
async fn main() {
    let registry = toolwright::Registry::global();
    registry.register(tools::toolkit());
    println!("{}", registry.list_as_code());
    let cx = toolwright::ToolContext::new();
    println!("{}", tools::FORMAT_REPORT().city("北京").degrees(21).call(&cx).await.unwrap());
}
"#;

const PLACEHOLDERS: [&str; 4] = ["GET_WEATHER", "QUERY_ORDERS", "SEARCH_KB", "FORMAT_REPORT"];

fn original(name: &str) -> String {
    std::fs::read_to_string(shared("cases/origin").join(name)).unwrap()
}

#[test]
#[ignore = "needs ../shared/cases/origin"]
fn it_builds_and_runs() {
    let project = Scratch::new("myapp");
    project.write("src/main.rs", MAIN);
    project
        .write("tools.yaml", original("tools.yaml"))
        .write("resources.yaml", original("resources.yaml"));
    let printed = project.run(&[]);
    assert!(
        PLACEHOLDERS.iter().all(|name| printed.contains(name)) && printed.ends_with("北京: 21\n"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs ../shared/cases/origin"]
fn it_validates_and_lists() {
    let folder = Folder::with(&[
        ("tools.yaml", &original("tools.yaml")),
        ("resources.yaml", &original("resources.yaml")),
    ]);
    let tools = |action| {
        run(folder
            .command(env!("CARGO_BIN_EXE_toolwright-under-test"))
            .args(["tools", action]))
    };
    let validated = tools("validate");
    assert_eq!(validated.code, 0, "{}", validated.stderr);
    let listed = tools("list").stdout;
    assert!(
        PLACEHOLDERS.iter().all(|name| listed.contains(name)) && listed.contains("查询城市天气"),
        "{listed}"
    );
}
