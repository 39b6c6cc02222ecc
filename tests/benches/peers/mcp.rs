//! The stock binary as an MCP server on stdio, beside MCP Toolbox and FastMCP.

use std::process::Command;

use anyhow::{Context, Result};
use toolwright_tests::scratch::as_from_a_shell;

use crate::measure::{interleaved, output};
use crate::ratio::{Ratio, Target};
use crate::setting;

pub const STOCK_TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../stock");
pub const TOOLBOX: &str = "MCP Toolbox";
/// A server may take about a third of the memory that Toolbox does.
pub const MEMORY: Target = Target::AtMost(0.333);
const PEER_ATTEMPTS: usize = 5;

/// Toolbox's own program. The command that its package installs would put Python in front of it.
pub fn toolbox() -> Result<String> {
    let script = "import toolbox_server as own; print(own.__path__[0], end='')";
    let python = format!("{}/venv/bin/python", setting("BENCH_PEERS")?);
    out_of_cache(output(Command::new(python).args(["-c", script]))? + "/bin/toolbox")
}

/// A file that was just written is cached in large pieces, each of which counts whole towards a process's memory.
fn out_of_cache(program: String) -> Result<String> {
    let file = std::fs::File::open(&program)?;
    file.sync_all()?;
    // SAFETY: the file is open, and advice changes nothing in it.
    unsafe {
        libc::posix_fadvise(
            std::os::fd::AsRawFd::as_raw_fd(&file),
            0,
            0,
            libc::POSIX_FADV_DONTNEED,
        )
    };
    Ok(program)
}

/// The command as `cargo install` builds it. It has a folder of its own, whose lock `cargo bench` does not hold.
pub fn installed() -> Result<String> {
    let target = STOCK_TARGET;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--release",
        "--package",
        "toolwright-cli",
        "--target-dir",
        target,
    ]);
    output(as_from_a_shell(&mut cargo))?;
    out_of_cache(format!("{target}/release/toolwright"))
}

pub fn compare() -> Result<Vec<Ratio>> {
    let (shared, peers) = (setting("BENCH_SHARED")?, setting("BENCH_PEERS")?);
    let python = format!("{peers}/venv/bin/python");
    let binary = installed()?;
    let ours = [
        &binary,
        "mcp",
        "--tools",
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/peers/tools.yaml"),
        "--tag",
        "mcp",
    ];
    let toolbox = toolbox()?;
    let config = format!("{shared}/tools/peers/toolbox.yaml");
    let toolbox = [
        &toolbox,
        "--disable-version-check",
        "--stdio",
        "--log-level",
        "ERROR",
        "--config",
        &config,
    ];
    let fastmcp = [&*python, &format!("{shared}/tools/peers/fastmcp_server.py")];

    let mut ratios = Vec::new();
    for (tool, arguments, calls) in [
        ("get_track", r#"{"track_id":1}"#, 6000),
        ("list_tracks", r#"{"genre_id":1}"#, 600),
    ] {
        let drive = |server: &[&str], calls: usize| -> Result<[f64; 3]> {
            let mut driver = Command::new(&python);
            driver
                .arg(format!("{shared}/tools/mcp_load.py"))
                .args(["--tool", tool, "--args", arguments]);
            driver
                .args(["--in-flight", "32", "--calls", &calls.to_string(), "--"])
                .args(server);
            let figures: serde_json::Value = serde_json::from_str(&output(&mut driver)?)?;
            let figure = |key| {
                figures[key]
                    .as_f64()
                    .context("the driver printed no such figure")
            };
            Ok([
                figure("calls_per_s")?,
                figure("peak_rss_mib")?,
                figure("start_ms")?,
            ])
        };
        // The driver stops at a wrong reply. A peer's round is then counted, and run again.
        let drive_peer = |name: &str, server: &[&str], calls: usize| {
            for attempt in 1..PEER_ATTEMPTS {
                match drive(server, calls) {
                    Ok(figures) => return Ok(figures),
                    Err(fault) => eprintln!("{name}, `{tool}`: {attempt} spoilt round(s): {fault}"),
                }
            }
            drive(server, calls)
        };
        // Each server gets calls for a second or two.
        let [ours, toolbox, fastmcp] = interleaved(
            5,
            [
                &mut || drive(&ours, calls * 8),
                &mut || drive_peer(TOOLBOX, &toolbox, calls),
                &mut || drive_peer("FastMCP", &fastmcp, calls / 4),
            ],
        )?;
        let mut report = |work: &str, unit, figure: usize, target| {
            ratios.push(Ratio::new(
                work,
                TOOLBOX,
                unit,
                [ours[figure], toolbox[figure]],
                target,
            ));
            ratios.push(Ratio::new(
                work,
                "FastMCP",
                unit,
                [ours[figure], fastmcp[figure]],
                Target::None,
            ));
        };
        report(&format!("MCP `{tool}`"), "calls/s", 0, Target::AtLeast(5.0));
        report(&format!("MCP `{tool}`, peak memory"), "MiB", 1, MEMORY);
        if tool == "list_tracks" {
            report("MCP start to first tool list", "ms", 2, Target::AtMost(0.2));
        }
    }
    Ok(ratios)
}
