//! `Toolkit::load` and `Loader`.

use serde_json::json;
use toolwright::{ErrorKind, Loader, Registry, ToolContext, Toolkit};
use toolwright_tests::folder::Folder;

use crate::format_file;

#[tokio::test]
async fn version_1_files_load_and_run() {
    let registry = Registry::new();
    registry.register(
        Toolkit::load(format_file("tools-1.yaml"), format_file("resources-1.yaml")).unwrap(),
    );
    insta::assert_snapshot!(registry.list_as_code());
    let rows = registry
        .call("listOrders", json!({"user_id": 7}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        rows["rows"],
        json!([{"id": 2, "status": "open", "gift": null}, {"id": 1, "status": "paid", "gift": true}])
    );
}

#[test]
fn the_error_holds_each_diagnostic_with_its_place() {
    let folder = Folder::with(&[
        ("tools.yaml", "tools:\n- {type: vector, name: a, store: kb}"),
        ("resources.yaml", "vectorstores: {kbs: }"),
    ]);
    let error = Toolkit::load(folder.path("tools.yaml"), None).unwrap_err();
    let found: Vec<_> = error
        .diagnostics()
        .iter()
        .map(|d| (d.is_error(), d.line(), d.column(), d.message()))
        .collect();
    let expected = [
        (false, Some(2), Some(24), "`a` has no description"),
        (
            true,
            Some(2),
            Some(34),
            "there is no `kb` under `vectorstores`",
        ),
    ];
    assert_eq!(found, expected);
    assert_eq!(error.diagnostics()[1].help(), Some("did you mean `kbs`?"));
    assert_eq!(
        error.diagnostics()[1].file(),
        folder.path("tools.yaml").to_str()
    );
    assert_eq!(
        toolwright::Error::from(error).kind(),
        ErrorKind::InvalidArguments
    );
}

#[test]
fn a_loader_joins_files_and_text_and_can_be_strict() {
    let tool = |name| format!("tools: [{{type: vector, name: {name}, store: kb}}]");
    let folder = Folder::with(&[("a.yaml", &tool("a"))]);
    let loader = Loader::new()
        .tools(folder.path("a.yaml"))
        .tools_text(&tool("b"))
        .resources_text("vectorstores: {kb: }");
    assert_eq!(
        format!("{:?}", loader.load().unwrap()),
        r#"Toolkit(["a", "b"])"#
    );
    assert_eq!(loader.diagnostics().len(), 2);
    assert!(
        loader
            .strict(true)
            .load()
            .unwrap_err()
            .to_string()
            .contains("error: `b` has no description")
    );
}
