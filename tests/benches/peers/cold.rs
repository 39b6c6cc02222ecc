//! What a new user waits for, beside the first release: the command's build, and that of the crate which `init` makes.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use toolwright_tests::folder::Folder;
use toolwright_tests::scratch::{as_from_a_shell, repository};

use crate::measure::output;
use crate::ratio::{Ratio, Target};

const RELEASE: &str = "2571919";

/// Runs cargo on one core, and gives its CPU seconds and what it printed.
fn cargo(folder: &Path, target: &Path, arguments: &[&str]) -> Result<(f64, String)> {
    // The shell counts this build's time alone, and prints it last: in user mode, then in the kernel.
    const TIMED: &str = r#"TIMEFORMAT=$'\n%U %S'; exec 3>&2; { time "$@" 2>&3; } 2>&1"#;
    let mut shell = Command::new("bash");
    shell
        .args(["-c", TIMED, "bash", env!("CARGO")])
        .args(arguments)
        .current_dir(folder)
        .env("LC_ALL", "C");
    shell
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_BUILD_JOBS", "1")
        .env("RUSTC_WRAPPER", "");
    let printed = output(as_from_a_shell(&mut shell))?;
    let (printed, times) = printed.trim_end().rsplit_once('\n').context("no times")?;
    let seconds = times
        .split(' ')
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?;
    Ok((seconds, printed.to_owned()))
}

/// The CPU seconds of the command's build and of the new crate's, and how many crates that one depends on.
fn from_nothing(checkout: &Path, target: &Path) -> Result<[f64; 3]> {
    let _ = std::fs::remove_dir_all(target);
    let (command, _) = cargo(
        checkout,
        target,
        &[
            "build",
            "--release",
            "--locked",
            "--package",
            "toolwright-cli",
        ],
    )?;
    let folder = Folder::with(&[]);
    output(
        Command::new(target.join("release/toolwright"))
            .arg("init")
            .arg(folder.path("app")),
    )?;
    std::fs::copy(checkout.join("Cargo.lock"), folder.path("app/Cargo.lock"))?;
    let in_app = |arguments: &[&str]| cargo(&folder.path("app"), &folder.path("target"), arguments);
    let (_, tree) = in_app(&["tree", "--edges", "normal,build", "--prefix", "none"])?;
    let crates: std::collections::HashSet<Vec<_>> = tree
        .lines()
        .skip(1)
        .map(|line| line.split(' ').take(2).collect())
        .collect();
    Ok([command, in_app(&["build"])?.0, crates.len() as f64])
}

pub fn compare() -> Result<Vec<Ratio>> {
    let old = Folder::with(&[]);
    let mut git = Command::new("git");
    output(
        git.current_dir(repository())
            .args(["archive", RELEASE, "--output"])
            .arg(old.path("all.tar")),
    )?;
    output(old.command("tar").args(["-xf", "all.tar"]))?;
    // A shared machine's speed drifts over minutes, so the two are built side by side.
    let (now, then) = std::thread::scope(|scope| {
        let then = scope.spawn(|| from_nothing(&old.path(""), &old.path("target")));
        // Where the other parts look for the command, so that they need not build it again.
        let now = from_nothing(repository(), Path::new(crate::mcp::STOCK_TARGET));
        (now, then.join().expect("a build does not panic"))
    });
    let (now, then) = (now?, then?);
    let ratio = |work, unit, figure: usize, target| {
        Ratio::new(
            work,
            "the first release",
            unit,
            [now[figure], then[figure]],
            target,
        )
    };
    Ok(vec![
        ratio("building the command", "s CPU", 0, Target::None),
        ratio(
            "building the SQLite crate from `init`",
            "s CPU",
            1,
            Target::AtMost(0.5),
        ),
        ratio(
            "its dependencies",
            "crates",
            2,
            Target::AtMost(110.0 / then[2]),
        ),
    ])
}
