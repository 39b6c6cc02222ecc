//! A file just within each limit is read, and one far past it is refused.

use toolwright_check::input::tree;
use toolwright_check::{Report, Source};

use crate::{accepted, check, only_message};

fn refusal(name: &str, text: &str) -> Option<String> {
    let mut report = Report::default();
    let root = tree::parse(&Source::new(name, text), &mut report);
    assert_eq!(root.is_none(), report.has_errors());
    report
        .diagnostics()
        .first()
        .map(|fault| fault.message().to_owned())
}

#[test]
fn nesting_stops_at_64_levels() {
    let too_deep = Some("the file is nested deeper than the limit of 64 levels".to_owned());
    let brackets = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let dashes = |depth: usize| "- ".repeat(depth) + "a";
    for (name, nest) in [
        ("a.yaml", &brackets as &dyn Fn(usize) -> String),
        ("a.json", &brackets),
        ("a.yaml", &dashes),
    ] {
        assert_eq!(refusal(name, &nest(64)), None);
        assert_eq!(refusal(name, &nest(65)), too_deep);
        assert_eq!(refusal(name, &nest(100_000)), too_deep);
    }
    let chain: String = (1..100)
        .map(|n| format!("- &a{n} [*a{}]\n", n - 1))
        .collect();
    assert_eq!(refusal("a.yaml", &format!("- &a0 x\n{chain}")), too_deep);
}

#[test]
fn aliases_count_each_time_they_are_used() {
    let uses = |first: &str, count: usize| format!("- &a {first}\n{}", "- *a\n".repeat(count));
    let thousand = format!("[{}]", "x,".repeat(999));
    assert_eq!(refusal("a.yaml", &uses(&thousand, 998)), None);
    assert!(
        refusal("a.yaml", &uses(&thousand, 999))
            .unwrap()
            .contains("1,000,000 nodes")
    );
    assert!(
        refusal("a.yaml", &uses(&"x".repeat(100_000), 1000))
            .unwrap()
            .contains("64 MiB")
    );
    let doubling: String = (1..60)
        .map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    assert!(
        refusal("a.yaml", &format!("- &a0 x\n{doubling}"))
            .unwrap()
            .contains("1,000,000 nodes")
    );
}

#[test]
fn a_file_has_at_most_16_mib() {
    let folder = tempfile::tempdir().unwrap();
    let input = toolwright_check::Input {
        tools: vec![folder.path().join("tools.json")],
        ..Default::default()
    };
    std::fs::write(
        &input.tools[0],
        format!("{{}}{}", " ".repeat((16 << 20) - 2)),
    )
    .unwrap();
    accepted(toolwright_check::check(&input));
    for size in [(16 << 20) + 1, 1 << 30] {
        std::fs::File::options()
            .write(true)
            .open(&input.tools[0])
            .unwrap()
            .set_len(size)
            .unwrap();
        assert!(
            only_message(&toolwright_check::check(&input))
                .ends_with("is larger than the limit of 16 MiB")
        );
    }
}

#[test]
fn ten_thousand_tools_each_get_their_diagnostic() {
    let tool = |n| {
        format!(
            "- {{type: http, name: t{n}, description: d, url: 'https://a.test/', method: GTE}}\n"
        )
    };
    let report = check(
        &format!("tools:\n{}", (0..10_000).map(tool).collect::<String>()),
        "",
    )
    .report;
    let lines: Vec<_> = report
        .diagnostics()
        .iter()
        .map(|fault| fault.span().unwrap().line())
        .collect();
    assert_eq!(lines, (2..10_002).collect::<Vec<_>>());
}
