//! Other people's clients drive the server: Neovim, with the manual's set-up, and pytest-lsp.

use std::path::{Path, PathBuf};

use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::scratch::repository;

use crate::shop;

fn program(variable: &str) -> String {
    std::env::var(variable).expect("tests/services/run sets it")
}

/// Runs a client in `folder`, with the command on `PATH` as `toolwright`.
fn run_client(folder: &Folder, program: &str, arguments: &[&str]) -> Ran {
    let home = Folder::with(&[]);
    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_toolwright-under-test"),
        home.path("toolwright"),
    )
    .unwrap();
    let mut command = folder.command(program);
    command
        .env("PATH", home.path(""))
        .env("HOME", home.path(""));
    run(command.env("PYTHONDONTWRITEBYTECODE", "1").args(arguments))
}

fn script(name: &str) -> String {
    repository()
        .join("tests/tests/lsp")
        .join(name)
        .display()
        .to_string()
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_with_the_manual_s_set_up() {
    let manual = std::fs::read_to_string(repository().join("docs/editors.md")).unwrap();
    let set_up = manual
        .split("```lua\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let folder = shop();
    folder.write("init.lua", set_up);
    let arguments = [
        "--headless",
        "-n",
        "-i",
        "NONE",
        "-u",
        "init.lua",
        "-l",
        &script("neovim.lua"),
    ];
    let ran = run_client(&folder, &program("TOOLWRIGHT_TEST_NVIM"), &arguments);
    assert!(ran.code == 0 && ran.stdout == "passed\n", "{ran:?}");
}

#[test]
#[ignore = "needs Python with pytest-lsp"]
fn pytest_lsp_as_several_editors() {
    // It warns of a reply that uses what the client has not said that it can show.
    let strict = "error::pytest_lsp.checks.LspSpecificationWarning";
    let arguments = [
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "-W",
        strict,
        &script("test_editors.py"),
    ];
    let ran = run_client(&shop(), &program("TOOLWRIGHT_TEST_PYTHON"), &arguments);
    assert!(
        ran.code == 0 && ran.stdout.contains(" 3 passed"),
        "{}",
        ran.stdout
    );
}

#[test]
#[ignore = "needs Node, and npm's registry"]
fn the_extension_for_vs_code_builds_by_one_command() {
    let folder = Folder::with(&[]);
    let mut git = folder.command("git");
    let listed = run(git
        .current_dir(repository())
        .args(["ls-files", "codegen/lsp/vscode"]));
    for name in listed.stdout.lines() {
        folder.write(name, std::fs::read(repository().join(name)).unwrap());
    }
    let node = PathBuf::from(program("TOOLWRIGHT_TEST_NODE"));
    let path = format!(
        "{}:{}",
        node.parent().unwrap_or(Path::new("/")).display(),
        program("PATH")
    );
    let ran = run(folder.command("npm").env("PATH", path).args([
        "--prefix",
        "codegen/lsp/vscode",
        "run",
        "package",
    ]));
    assert_eq!(ran.code, 0, "{ran:?}");
    let package = std::fs::read(folder.path("codegen/lsp/vscode/toolwright.vsix")).unwrap();
    let names = String::from_utf8_lossy(&package);
    assert!(
        names.contains("extension/out/extension.js") && names.contains("extension/package.json")
    );
}
