//! Documents in several files, and importing from them.

use std::path::{Path, PathBuf};

use serde_json::json;
use toolwright_tests::data::shared;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use super::mistakes::validate;
use super::{DOCUMENT, loaded, project};

/// Imports every operation of `document` into the folder's tools.yaml, validates that, and gives how many there are.
pub(super) fn import_all(folder: &Folder, document: &Path, more_keys: &str) -> usize {
    folder.write(
        "resources.yaml",
        format!("apis:\n  api: {{openapi: {document:?}, {more_keys}}}\n"),
    );
    let imported = run(toolwright!(folder, "tools", "import", "api", "--all"));
    assert!(
        imported.code == 0 && !imported.stderr.contains("left out"),
        "{document:?}: {}",
        imported.stderr
    );
    folder.write("tools.yaml", &imported.stdout);
    let validated = validate(folder);
    assert_eq!(validated.code, 0, "{document:?}: {}", validated.stderr);
    imported.stdout.matches("- type: http").count()
}

fn split() -> Folder {
    let folder = project(
        "openapi: 3.2.0\npaths: {$ref: paths/all.json}\ncomponents: {$ref: parts.yaml}",
        "url: 'http://api.test'",
        "operation: getPet",
    );
    folder.write(
        "paths/all.json",
        json!({"/pets/{id}": {"$ref": "my%20pet.yaml"}, "/gone": {"$ref": "gone.yaml"}})
            .to_string(),
    );
    folder.write(
        "paths/my pet.yaml",
        "get: {$ref: '#/x-get'}\nquery: {}\nx-get:
  operationId: getPet
  description: {$ref: '../parts.yaml#/x-text'}
  responses: {200: {$ref: '../openapi.yaml#/components/responses/Pet'}}",
    );
    folder.write(
        "parts.yaml",
        "x-text: A pet.\nresponses: {Pet: {content: {application/json: {schema: {$ref: pet.json}}}}}",
    );
    folder.write(
        "pet.json",
        json!({"properties": {"mother": {"$ref": "#"}, "name": {"type": "string"}}}).to_string(),
    );
    folder
}

#[test]
fn a_ref_can_stand_at_any_level() {
    let tool = loaded(&split()).get("t").unwrap();
    assert_eq!(tool.to_string(), "T(id: String)  // A pet.");
    let expected = json!({"type": "object", "properties": {"mother": {"type": "object"}, "name": {"type": "string"}}});
    assert_eq!(tool.output_schema(), Some(expected));
}

#[test]
fn an_import_has_readable_names_and_says_what_it_leaves_out() {
    let names = |folder: &Folder, arguments: &[&str]| {
        let ran = run(toolwright!(folder, "tools", "import", "api").args(arguments));
        let names = ran
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("    name: "));
        (names.collect::<Vec<_>>().join(" "), ran.stderr.clone())
    };
    let (all, said) = names(&split(), &["--all"]);
    assert!(
        all == "get_pet query_pets_by_id" && said.contains("left out `/gone`: there is no file"),
        "{all}: {said}"
    );
    let tracker = project(DOCUMENT, "", "");
    assert_eq!(
        names(&tracker, &["--tag", "issues", "GET /files/{path}"]).0,
        "issues_list issues_create files_get"
    );
    assert!(
        names(&tracker, &["--tag", "isues"])
            .1
            .contains("did you mean `issues`?")
    );

    let ids = [
        "a",
        "a_call",
        "A",
        "tool",
        "2fa",
        "取得",
        &"long_name_".repeat(9),
        "same",
        "same",
    ];
    let paths: serde_json::Map<_, _> = ids
        .iter()
        .zip(0..)
        .map(|(id, n)| (format!("/{n}"), json!({"get": {"operationId": id}})))
        .collect();
    let odd = Folder::with(&[(
        "odd.json",
        &json!({"openapi": "3.0.0", "paths": paths}).to_string(),
    )]);
    assert_eq!(
        import_all(&odd, Path::new("odd.json"), "url: 'http://api.test'"),
        ids.len()
    );
}

#[test]
fn init_makes_a_crate_of_what_only_reads() {
    let folder = split();
    folder.write("tracker.yaml", DOCUMENT);
    for (document, expected) in [("openapi.yaml", 2), ("tracker.yaml", 3)] {
        let made = format!("from-{expected}");
        let ran = run(toolwright!(folder, "init", &made, "--from", document));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        let listed = run(toolwright!(
            folder,
            "tools",
            "list",
            format!("{made}/tools.yaml"),
            "--format",
            "json"
        ))
        .json();
        let listed = listed.as_array().unwrap();
        assert!(
            listed.len() == expected && listed.iter().all(|tool| tool["read_only"] == true),
            "{listed:?}"
        );
        let written = std::fs::read_to_string(folder.path(&format!("{made}/tools.yaml"))).unwrap();
        assert_eq!(
            written
                .matches("write false.\n    read_only: true\n")
                .count(),
            expected,
            "{written}"
        );
    }
    let tracker = project(DOCUMENT, "", "");
    let imported = run(toolwright!(
        tracker, "tools", "import", "api", "--tag", "issues"
    ))
    .stdout;
    assert_eq!(
        (
            imported.matches("# Look at").count(),
            imported.matches("read_only").count()
        ),
        (1, 1)
    );
}

#[test]
#[ignore = "needs ../shared/data/openapi, and documents from npm"]
fn every_operation_of_well_known_documents_imports() {
    let modules = PathBuf::from(std::env::var("NODE_PATH").unwrap());
    let mut folders = vec![shared("data/openapi")];
    for version in ["2.0", "3.0", "3.1"] {
        folders.extend(["json", "yaml"].map(|format| {
            modules
                .join("@readme/oas-examples")
                .join(version)
                .join(format)
        }));
    }
    let files = folders
        .iter()
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let documents = files.filter(|path| {
        path.extension()
            .is_some_and(|own| own == "json" || own == "yaml")
    });
    let github = modules.join("@octokit/openapi/generated/api.github.com.json");
    let import =
        |document: PathBuf| import_all(&Folder::with(&[]), &document, "url: 'http://api.test'");
    assert!(documents.chain([github]).map(import).sum::<usize>() > 2500);
}
