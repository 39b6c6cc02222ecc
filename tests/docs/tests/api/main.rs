//! Keeps the public interface and the crates' dependencies on each other as they are written down.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;
use toolwright_tests::scratch::{as_from_a_shell, repository};

fn cargo(arguments: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env("RUSTDOC", repository().join("tests/docs/tests/api/rustdoc"));
    cargo.env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    let output = as_from_a_shell(&mut cargo)
        .current_dir(repository())
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_crates_depend_on_each_other_as_the_architecture_says() {
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --offline --no-deps --format-version 1")).unwrap();
    let mut edges = BTreeSet::new();
    for package in metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|package| package["publish"].is_null())
    {
        for dependency in package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|d| d["path"].is_string())
        {
            let optional = if dependency["optional"] == true {
                "?"
            } else {
                ""
            };
            let edge = format!("{} > {}{optional}", package["name"], dependency["name"]);
            edges.insert(edge.replace('"', "").replace("toolwright-", ""));
        }
    }
    let expected = [
        "check > plan",
        "cli > check",
        "cli > codegen",
        "cli > lsp?",
        "cli > plan",
        "cli > temporal?",
        "cli > toolwright",
        "codegen > check",
        "codegen > emit",
        "codegen > plan",
        "emit > plan?",
        "lsp > check",
        "lsp > codegen",
        "macros > emit",
        "macros > names",
        "plan > names",
        "temporal > toolwright",
        "toolwright > check?",
        "toolwright > macros",
        "toolwright > plan",
    ];
    assert_eq!(Vec::from_iter(edges), expected);
}

#[test]
fn each_package_stays_light() {
    let cases = [
        (
            "toolwright --no-default-features",
            &["reqwest", "sqlx", "serde_yaml", "rusqlite", "axum"][..],
        ),
        (
            "toolwright-cli",
            &["aws-lc-sys", "p256", "temporalio-client"],
        ),
        ("toolwright --all-features", &["temporalio-client", "tonic"]),
        ("toolwright-macros", &["serde", "serde_json"]),
        (
            "toolwright-codegen",
            &["sqlx", "tokio", "reqwest", "minijinja"],
        ),
        (
            "toolwright --features flows,mcp-server",
            &["toolwright-check", "serde_yaml"],
        ),
        (
            "toolwright-codegen --no-default-features",
            &["libsqlite3-sys"],
        ),
    ];
    for (package, heavy) in cases {
        let tree = cargo(&format!(
            "tree --offline --edges normal,build --prefix none --package {package}"
        ));
        assert!(tree.contains("toolwright-names "), "{tree}");
        for name in heavy {
            assert!(
                !tree
                    .lines()
                    .any(|line| line.starts_with(&format!("{name} "))),
                "{package} depends on {name}"
            );
        }
    }
}

/// rustdoc spells a few bounds and types by a private module, or by either of two public paths. These keep one spelling.
const SPELLINGS: [(&str, &str); 9] = [
    (
        "impl toolwright::ChatModel",
        "impl toolwright::model::ChatModel",
    ),
    ("-> impl toolwright::Node", "-> impl toolwright::node::Node"),
    (": toolwright::Node>", ": toolwright::node::Node>"),
    (
        "toolwright::core::placeholder::Placeholder> core::convert",
        "Placeholder> core::convert",
    ),
    // The next test shows that these two are one type.
    (
        "<F as toolwright::core::placeholder::IsPlaceholder<P>>::Unit",
        "()",
    ),
    ("toolwright::core::placeholder::", "crate::__private::"),
    ("toolwright::core::", "toolwright::"),
    ("toolwright::flow::", "toolwright::"),
    ("toolwright::load::loader::", "toolwright::load::"),
];

#[test]
fn registering_a_placeholder_gives_the_unit_type() {
    /// Gives one.
    #[toolwright::tool]
    fn one() -> i64 {
        1
    }
    fn output_of<R: toolwright::Register>(_: R) -> &'static str {
        std::any::type_name::<R::Output>()
    }
    assert_eq!(output_of(ONE), "()");
}

/// A line that leaves a listing is a break. `INSTA_UPDATE=always` accepts the lines that are new.
#[test]
#[ignore = "needs the rustdoc of Rust 1.95, whose JSON format the listing is read from"]
fn the_public_interface_is_what_was_released() {
    cargo("doc --workspace --all-features --no-deps --lib");
    let target =
        repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()));
    for name in [
        "toolwright",
        "toolwright_cli",
        "toolwright_codegen",
        "toolwright_temporal",
    ] {
        let builder =
            public_api::Builder::from_rustdoc_json(target.join(format!("doc/{name}.json")));
        let mut listing = builder
            .omit_blanket_impls(true)
            .build()
            .unwrap()
            .to_string();
        for (here, released) in SPELLINGS {
            listing = listing.replace(here, released);
        }
        // Of the auto traits, programs rely on `Send` and `Sync`; and datums are for generated code alone.
        let unpromised = [
            "Freeze for",
            "UnwindSafe for",
            "Unpin for",
            "StructuralPartialEq for",
            "Datum",
        ];
        let lines = listing
            .lines()
            .filter(|line| !unpromised.iter().any(|part| line.contains(part)));
        insta::assert_snapshot!(name, lines.collect::<Vec<_>>().join("\n"));
    }
}
