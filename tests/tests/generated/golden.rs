//! The generated text. `INSTA_UPDATE=always` accepts a change that is meant.

use proptest::prelude::*;
use serde_json::json;
use syn::visit_mut::VisitMut;
use toolwright_codegen::Builder;
use toolwright_tests::properties::seeded;

#[test]
fn the_code_is_what_was_reviewed() {
    for (name, tools) in [
        ("shop", "../examples/shop/tools.yaml"),
        ("awkward", "fixtures/generated/tools.yaml"),
    ] {
        insta::assert_snapshot!(name, Builder::new().tools(tools).generate().unwrap());
    }
}

#[test]
fn a_further_derive_that_reads_json_gets_the_keys() {
    let code = Builder::new()
        .tools("fixtures/generated/tools.yaml")
        .derive("serde::Deserialize")
        .generate()
        .unwrap();
    assert!(code.contains("#[derive(Debug, Clone, PartialEq, serde::Deserialize)]"));
    assert!(code.contains("#[serde(rename = \"user-id\")]"));
}

/// Counts the items of each sort, which no text from the YAML may change.
#[derive(Debug, Default, PartialEq)]
struct Census {
    items: usize,
    expressions: usize,
}

impl VisitMut for Census {
    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        self.items += 1;
        syn::visit_mut::visit_item_mut(self, item);
    }

    fn visit_expr_mut(&mut self, expression: &mut syn::Expr) {
        self.expressions += 1;
        syn::visit_mut::visit_expr_mut(self, expression);
    }

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}

/// `None` if the checker refuses the text.
fn census(text: &str) -> Option<Census> {
    let field = json!({"type": "string", "description": text, "enum": [text], "default": text});
    let tool = json!({
        "type": "http", "name": "probe", "description": text, "tags": [text], "method": "POST",
        "url": "https://example.com/", "params": {text: field},
        "output": {"type": "object", "properties": {text: field}},
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tools.json");
    std::fs::write(&path, json!({"tools": [tool]}).to_string()).unwrap();
    let code = match Builder::new().tools(path).generate() {
        Ok(code) => code,
        Err(refusal) => {
            assert!(refusal.to_string().contains("tools.json:1:"), "{refusal}");
            return None;
        }
    };
    assert!(
        !code.contains(['\r', '\0', '\u{202e}', '\u{2066}']),
        "rustc refuses these even in comments"
    );
    let mut census = Census::default();
    census.visit_file_mut(&mut syn::parse_file(&code).unwrap());
    Some(census)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whatever_text_the_yaml_holds_stays_text(
        text in r##"(\PC|["#\\{}'/*!`_]|\r|\n|\x00|\u{202e}|\u{2066}|"#|\*/|fn x\(\)\{\}|r#|self|İ|ß|ǅ){1,8}"##
    ) {
        if let Some(found) = census(&text) {
            prop_assert_eq!(Some(found), census("plain"));
        }
    }
}
