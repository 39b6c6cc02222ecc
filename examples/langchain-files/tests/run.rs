//! Runs the example against the real toolkit.

use std::process::Command;

#[test]
#[ignore = "needs Python with the mcp and langchain-community packages"]
fn the_allowed_tools_work_and_the_others_cannot_be_reached() {
    let python = std::env::var("TOOLWRIGHT_TEST_PYTHON").expect("tests/services/run sets it");
    let output = Command::new(env!("CARGO_BIN_EXE_langchain-files"))
        .env("PYTHON", python)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let expected = r#"FS_READ_FILE(file_path: String)  // Read file from disk
FS_LIST_DIRECTORY(dir_path: String = ".")  // List files and directories in a specified folder
by name: "todo.txt"
typed: Water the plants.
workflow: Water the plants.
fs_file_delete: Err(UnknownTool)
file_delete: Err(UnknownTool)
a workflow that deletes compiles: false
"#;
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
}
