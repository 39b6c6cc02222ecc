//! What a user's own `cargo build` does.

use toolwright_tests::scratch::Scratch;

const PING: &str =
    "tools:\n  - { type: http, name: ping, description: Pings, url: \"http://127.0.0.1:1/\" }\n";
const MAIN: &str = "mod tools { toolwright::include_tools!(); }\nfn main() { let _ = tools::PING(); }\n";

/// The lines that start a compiler error, without cargo's summary.
fn errors(log: &str) -> Vec<&str> {
    log.lines().filter(|line| line.starts_with("error") && !line.contains("could not compile")).collect()
}

#[test]
fn each_mistake_is_one_compiler_error_and_mending_it_builds() {
    let app = Scratch::new("mistaken");
    let log = app.write("src/main.rs", MAIN).build().unwrap_err();
    assert!(matches!(errors(&log)[..], [only] if only.contains("tools.yaml")), "{log}");

    let flow = "name: probe\nnodes:\n  - { name: first, type: pnig }\n";
    let log = app
        .write("tools.yaml", format!("flows: flow.yaml\n{PING}"))
        .write("flow.yaml", flow)
        .build()
        .unwrap_err();
    assert!(errors(&log).len() == 1 && log.contains("flow.yaml:3:26") && log.contains("`ping`?"), "{log}");

    let log = app.write("flow.yaml", flow.replace("pnig", "ping")).build().unwrap_err();
    let guard = "the tool `probe` needs toolwright's feature `workflow`";
    assert!(matches!(errors(&log)[..], [only] if only.contains(guard)), "{log}");

    let log = app.write("tools.yaml", PING).build().unwrap();
    assert!(!log.contains("warning"), "{log}");
}

#[test]
fn the_runtime_may_have_another_name() {
    let app = Scratch::new("renaming");
    let manifest = app.read("Cargo.toml").replace("toolwright = { ", "tw = { package = \"toolwright\", ");
    let main = "mod tools { tw::include_tools!(); }\n\
                #[tw::tool]\nfn one() -> i64 { 1 }\n\
                fn main() { print!(\"{:?}\", tools::toolkit().with(ONE)); }\n";
    app.write("Cargo.toml", manifest).write("tools.yaml", PING).write("src/main.rs", main);
    assert_eq!(app.run(&[]), r#"Toolkit(["ping", "one"])"#);
}
