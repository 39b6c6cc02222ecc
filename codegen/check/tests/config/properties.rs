//! What holds for any input. `PROPTEST_CASES` makes these run longer, and `PROPTEST_RNG_SEED` on other inputs.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use toolwright_check::input::{files, tree};
use toolwright_check::{Checked, Report, Source};
use toolwright_plan::{Action, Part};

use crate::{accepted, check};

const TOOLS: &str = include_str!("../../../../tests/formats/tools-1.yaml");
const RESOURCES: &str = include_str!("../../../../tests/formats/resources-1.yaml");

const TOKENS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "${",
    ":-",
    "$",
    ": ",
    ":",
    ",",
    "- ",
    "\n",
    "\n  ",
    "\r",
    "\t",
    " ",
    "#",
    "?",
    "&a ",
    "*a",
    "<<: ",
    "|",
    ">",
    "|2-",
    "'",
    "\"",
    "\\",
    "!!str ",
    "!",
    "---\n",
    "%",
    "~",
    "a",
    "1",
    "-1",
    "1e999",
    "0x",
    ".",
    "/",
    "@",
    "://",
    "é",
    "城",
    "🔍",
    "\u{feff}",
    "\u{85}",
    "\0",
    "token: ",
    "password=",
    "type: ",
    "default: ",
];

fn config() -> ProptestConfig {
    let config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let rng_seed = if config.rng_seed == RngSeed::Random {
        RngSeed::Fixed(1)
    } else {
        config.rng_seed
    };
    ProptestConfig { rng_seed, ..config }
}

fn noise(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(TOKENS), 0..most).prop_map(|tokens| tokens.concat())
}

/// `text` with a few stretches replaced by noise.
fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec((any::<Index>(), 0..8usize, noise(3)), 0..3).prop_map(move |edits| {
        edits
            .into_iter()
            .fold(text.to_owned(), |mut text, (at, length, noise)| {
                let start = text.floor_char_boundary(at.index(text.len()));
                text.replace_range(start..text.floor_char_boundary(start + length), &noise);
                text
            })
    })
}

fn assert_is_an_answer(checked: &Checked) {
    assert_eq!(checked.bundle().is_none(), checked.report.has_errors());
    for diagnostic in checked.report.diagnostics() {
        assert!(
            diagnostic.render(false).contains("-->") && diagnostic.to_json().contains("\"line\":")
        );
    }
}

/// The ways to write `words` as one scalar. Each is the file, and how it spells a word.
fn scalars(words: &[String]) -> Vec<(&'static str, String, Vec<String>)> {
    let spelt = |spell: fn(&String) -> String| words.iter().map(spell).collect::<Vec<_>>();
    let single = spelt(|word| word.replace('\'', "''"));
    let double = spelt(|word| {
        word.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('é', "\\u00e9")
    });
    let json: Vec<_> = double
        .iter()
        .map(|word| word.replace('🔍', "\\ud83d\\udd0d"))
        .collect();
    vec![
        (
            "a.yaml",
            format!("键: {}  # c\nz: 1", words.join("\n   ")),
            words.to_vec(),
        ),
        (
            "a.yaml",
            format!(
                "键: &a |+ # a 'c'\n\n  {}\n\n# c\nz: 1",
                words.join(" \n    ")
            ),
            words.to_vec(),
        ),
        (
            "a.yaml",
            format!("键: !!str >-\r\n  {}", words.join("\r\n  ")),
            words.to_vec(),
        ),
        (
            "a.yaml",
            format!("键: '{}'  # 'c'", single.join("\n\n ")),
            single,
        ),
        (
            "a.yaml",
            format!("{{键: \"{}\" }}", double.join("\\n\\x20\\\n  \\ ")),
            double,
        ),
        (
            "a.json",
            format!("{{\"键\": \"{}\"}}", json.join("\\t")),
            json,
        ),
    ]
}

fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(|number: f64| json!(number)),
        noise(5).prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a-c城 :#]{1,4}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn damaged_files_give_a_bundle_or_diagnostics(tools in damaged(TOOLS), resources in damaged(RESOURCES)) {
        assert_is_an_answer(&check(&tools, &resources));
    }

    #[test]
    fn noise_gives_a_bundle_or_diagnostics(text in noise(30)) {
        assert_is_an_answer(&check(&text, &text));
        let mut report = Report::default();
        let root = tree::parse(&Source::new("a.json", &text), &mut report);
        prop_assert!(root.is_some() || report.render(false).contains("a.json:"));
    }

    #[test]
    fn any_bytes_are_decoded_or_refused_at_a_place(bytes in prop::collection::vec(select(&[0u8, 10, 97, 0xd8, 0xdc, 0xe5, 0xfe, 0xff][..]), 0..12)) {
        if let Err(fault) = files::decode("a.yaml".as_ref(), &bytes) {
            prop_assert!(fault.render(false).contains("a.yaml:"));
        }
    }

    #[test]
    fn noise_in_any_template_or_path_gives_a_bundle_or_diagnostics(text in noise(10)) {
        let tool = json!({
            "type": "http", "name": "t", "method": "POST", "url": format!("https://{text}"), "headers": {"A": text},
            "body": {"a": text}, "response_path": text, "success_condition": format!("${text}"), "params": {"a": "string"},
        });
        let resources = json!({"datasources": {"a": {"url": text}}});
        assert_is_an_answer(&check(&json!({"tools": [tool]}).to_string(), &resources.to_string()));
    }

    #[test]
    fn a_url_s_parts_are_the_ones_written(parts in prop::collection::vec((0..4, "[a-z]{1,4}"), 0..8)) {
        let written = |(sort, word): &(i32, String)| match sort {
            0 => format!("/{word}"),
            1 => format!("{{{word}}}"),
            2 => format!("${{{word}}}"),
            _ => format!("${{X:-{word}:/}}"),
        };
        let url = format!("https://a.test/{}", parts.iter().map(written).collect::<String>());
        let tool = accepted(check(&format!("tools: [{{type: http, name: t, url: '{url}'}}]"), "")).tools.remove(0);
        let Action::Http(http) = &tool.action else { unreachable!() };
        let read = http.url.0.iter().map(|part| match part {
            Part::Text(text) => { assert!(!text.contains(['{', '$'])); text.clone() }
            Part::Param(index) => format!("{{{}}}", tool.signature.params[*index].field.name),
            Part::Env { name, default: None } => format!("${{{name}}}"),
            Part::Env { name, default: Some(default) } => format!("${{{name}:-{default}}}"),
        });
        prop_assert_eq!(read.collect::<String>(), url);
    }

    #[test]
    fn each_word_of_a_scalar_is_found_in_the_file(words in prop::collection::vec("[a-z][a-zé城🔍'\"\\\\|>]{0,5}", 1..6)) {
        for (name, file, spelt) in scalars(&words) {
            let root = tree::parse(&Source::new(name, &file), &mut Report::default()).unwrap();
            let Some(text) = root.get("键").unwrap().as_text() else { continue };
            let found = text.split_whitespace().map(|word| {
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                text.span_of(start..start + word.len()).text().to_owned()
            });
            prop_assert_eq!(found.collect::<Vec<_>>(), spelt, "{}", file);
        }
    }

    #[test]
    fn the_tree_holds_what_serde_wrote(value in json_value()) {
        for (name, file) in [("a.yaml", serde_yaml::to_string(&value).unwrap()), ("a.json", format!("{value:#}"))] {
            let mut report = Report::default();
            let root = tree::parse(&Source::new(name, &file), &mut report);
            prop_assert_eq!(root.map(|root| root.to_json()), Some(value.clone()), "{}\n{}", file, report);
        }
    }
}
