//! What a user's own `cargo build` does.

use toolwright_tests::folder::run;
use toolwright_tests::scratch::{Scratch, as_from_a_shell};

const PING: &str =
    "tools:\n  - { type: http, name: ping, description: Pings, url: \"http://127.0.0.1:1/\" }\n";
const MAIN: &str =
    "mod tools { toolwright::include_tools!(); }\nfn main() { let _ = tools::PING(); }\n";

/// The lines that start a compiler error, without cargo's summary.
pub fn errors(log: &str) -> Vec<&str> {
    log.lines()
        .filter(|line| line.starts_with("error") && !line.contains("could not compile"))
        .collect()
}

/// Turns on the feature `flows` of one of the crate's dependencies.
pub fn with_flows<'a>(app: &'a Scratch, package: &str) -> &'a Scratch {
    let start = format!("{package} = {{ ");
    let manifest = app.read("Cargo.toml");
    app.write(
        "Cargo.toml",
        manifest.replace(&start, &format!("{start}features = [\"flows\"], ")),
    )
}

#[test]
fn each_mistake_is_one_compiler_error_and_mending_it_builds() {
    let app = Scratch::new("mistaken");
    let log = app.write("src/main.rs", MAIN).build().unwrap_err();
    assert!(
        matches!(errors(&log)[..], [only] if only.contains("tools.yaml")),
        "{log}"
    );

    let flow = "name: probe\nnodes:\n  - { name: first, type: pnig }\n";
    let log = app
        .write("tools.yaml", format!("flows: flow.yaml\n{PING}"))
        .write("flow.yaml", flow)
        .build()
        .unwrap_err();
    assert!(
        errors(&log).len() == 1
            && log.contains("tools.yaml:1:8")
            && log.contains(r#"features = ["flows"]"#),
        "{log}"
    );

    let log = with_flows(&app, "toolwright-codegen").build().unwrap_err();
    assert!(
        errors(&log).len() == 1 && log.contains("flow.yaml:3:26") && log.contains("`ping`?"),
        "{log}"
    );

    let log = app
        .write("flow.yaml", flow.replace("pnig", "ping"))
        .build()
        .unwrap_err();
    let guard = "the tool `probe` needs toolwright's feature `flows`";
    assert!(
        matches!(errors(&log)[..], [only] if only.contains(guard)),
        "{log}"
    );

    let log = app.write("tools.yaml", PING).build().unwrap();
    assert!(!log.contains("warning"), "{log}");
}

const RUST_NODES: &str = r#"
mod tools { toolwright::include_tools!(); }

#[derive(toolwright::Outputs)]
pub struct Counted { words: usize, text: String }

#[toolwright::node]
pub fn count(text: &str, least: Option<i64>) -> Counted {
    Counted { words: text.split(' ').count().max(least.unwrap_or(0) as usize), text: text.into() }
}

#[toolwright::tool]
pub fn double(n: i64) -> i64 { n * 2 }

#[tokio::main]
async fn main() {
    toolwright::Registry::new().register(tools::toolkit());
    let cx = toolwright::ToolContext::new();
    print!("{}", tools::PROBE().text("a b c").call(&cx).await.unwrap().answer);
}
"#;

#[test]
fn a_workflow_that_does_not_fit_a_rust_function_fails_the_build() {
    let app = Scratch::new("rust-nodes");
    with_flows(with_flows(&app, "toolwright"), "toolwright-codegen");
    let tools = "flows: flow.yaml
tools:
- {type: native, name: count, description: Counts, module: crate, function: count}
- {type: native, name: double, description: Doubles, module: crate, function: double}";
    app.write("tools.yaml", tools)
        .write("src/main.rs", RUST_NODES);
    let start = "name: probe\ninputs: {text: string}\nnodes:\n- {name: a, type: count}\n";

    let wrong = "\
- {name: b, type: count, inputs: {most: 1}}
- {name: c, type: double}
- {name: d, type: double, inputs: {n: many}}
- {name: e, type: double, inputs: {n: '{{ a.text }}'}}
- {name: f, type: Answer, inputs: {text: '{{ a.word }}'}}
- {name: g, type: TOOL, inputs: {action: '{{ a.words }}'}}
";
    let log = app
        .write("flow.yaml", format!("{start}{wrong}"))
        .build()
        .unwrap_err();
    let expected = [
        "flow.yaml:5:35: the node `b` has no input `most`; its inputs are `text`, `least`",
        "flow.yaml:6:10: the node `c` needs the input `n`",
        "flow.yaml:7:36: the node `d` takes an integer for the input `n`, but this is a string",
        "flow.yaml:8:36: the node `e` takes an integer for the input `n`, but this is a string",
        "flow.yaml:9:48: the node `a` has no output `word`; its outputs are `words`, `text`",
        "the node `a` gives an integer here, but the input `action` must be a string",
    ];
    assert_eq!(errors(&log).len(), expected.len(), "{log}");
    for message in expected {
        assert!(log.contains(message), "{message}\n{log}");
    }

    let right = "- {name: b, type: double, inputs: {n: '{{ a.words }}'}, output: true}\n";
    assert_eq!(
        app.write("flow.yaml", format!("{start}{right}")).run(&[]),
        "6"
    );
}

#[test]
fn a_builder_with_many_arguments_compiles_and_names_one_that_is_missing_or_repeated() {
    let params = (0..1000)
        .map(|n| format!("p{n}: {{type: string, required: false}}"))
        .collect::<Vec<_>>()
        .join(", ");
    let tools = format!(
        "tools: [{{type: http, name: wide, description: W, method: POST, url: 'http://127.0.0.1:1/', params: {{{params}, id: integer}}}}]"
    );
    let arguments = (0..300)
        .map(|n| format!("p{n}: Option<i64>"))
        .collect::<Vec<_>>()
        .join(", ");
    let app = Scratch::new("many-arguments");
    app.write("tools.yaml", tools);
    let with_calls = |calls: &str| {
        let main = format!(
            "mod tools {{ toolwright::include_tools!(); }}
            #[toolwright::tool] #[allow(unused_variables)]
            fn own({arguments}, id: i64) -> i64 {{ id + p0.unwrap_or(0) + p299.unwrap_or(0) }}
            #[tokio::main] async fn main() {{ let cx = &toolwright::ToolContext::new(); {calls} }}"
        );
        app.write("src/main.rs", main)
    };
    let wrong = "OWN().p7(None).call(cx); OWN().p9(None).id(1).p9(None);";
    let log = with_calls(&format!("{wrong} {}", wrong.replace("OWN", "tools::WIDE")))
        .build()
        .unwrap_err();
    let expected = [
        "error[E0277]: missing argument `id`",
        "error[E0277]: the argument `p9` is given twice",
    ];
    assert_eq!(errors(&log), expected.repeat(2), "{log}");

    let right = r#"let _ = tools::WIDE().p999("a").id(2).p0("b").call(cx);
        print!("{}", OWN().p299(100).id(20).p0(3).call(cx).await.unwrap());"#;
    // The compiler too must need little memory. The first build has made the dependencies.
    let cargo = with_calls(right).cargo();
    let mut capped = std::process::Command::new("sh");
    capped
        .args([
            "-c",
            r#"ulimit -d 2097152 && ulimit -t 120 && exec "$0" run --quiet"#,
        ])
        .arg(cargo.get_program());
    as_from_a_shell(&mut capped).current_dir(app.path(""));
    capped.envs(
        cargo
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let ran = run(&mut capped);
    assert_eq!(ran.stdout, "123", "{}", ran.stderr);
}

#[test]
fn the_runtime_may_have_another_name() {
    let app = Scratch::new("renaming");
    let manifest = app
        .read("Cargo.toml")
        .replace("toolwright = { ", "tw = { package = \"toolwright\", ");
    let main = "mod tools { tw::include_tools!(); }\n\
                #[tw::tool]\nfn one() -> i64 { 1 }\n\
                fn main() { print!(\"{:?}\", tools::toolkit().with(ONE)); }\n";
    app.write("Cargo.toml", manifest)
        .write("tools.yaml", PING)
        .write("src/main.rs", main);
    assert_eq!(app.run(&[]), r#"Toolkit(["ping", "one"])"#);
}
