//! What GitHub's OpenAPI document costs: in a build script, and to list all of its operations.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use toolwright_tests::scratch::Scratch;

use crate::measure::{cpu_seconds, interleaved, output};
use crate::ratio::{Ratio, Target};

/// Says how long generating took, and its peak memory, as cargo builds it: without optimisation.
const BUILD_SCRIPT: &str = r#"fn main() {
    let started = std::time::Instant::now();
    toolwright_codegen::build();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    std::fs::write("figures", format!("{} {peak}", started.elapsed().as_secs_f64())).unwrap();
}"#;

const FASTMCP: &str = "import asyncio, json, sys, fastmcp
server = fastmcp.FastMCP.from_openapi(json.load(open(sys.argv[1])))
print(len(asyncio.run(server.list_tools())))";

pub fn compare() -> Result<Vec<Ratio>> {
    let peers = crate::setting("BENCH_PEERS")?;
    let document =
        Path::new(&peers).join("node_modules/@octokit/openapi/generated/api.github.com.json");
    let binary = crate::mcp::installed()?;
    let scratch = Scratch::new("github-tools");
    scratch
        .write("build.rs", BUILD_SCRIPT)
        .write("src/lib.rs", "toolwright::include_tools!();");
    let resources = format!("apis:\n  github: {{openapi: {document:?}}}\n");
    scratch.write("resources.yaml", &resources);
    let ours = |arguments: &[&str]| {
        output(
            Command::new(&binary)
                .current_dir(scratch.path(""))
                .args(arguments),
        )
    };
    let all = ours(&["tools", "import", "github", "--all"])?;
    let of_issues = ours(&["tools", "import", "github", "--tag", "issues"])?;
    let twenty = of_issues
        .split("\n\n")
        .take(20)
        .collect::<Vec<_>>()
        .join("\n");

    let build = |resources: &str, tools: &str| -> Result<[f64; 2]> {
        output(
            scratch
                .write("resources.yaml", resources)
                .write("tools.yaml", tools)
                .cargo()
                .arg("build"),
        )?;
        let figures = scratch.read("figures");
        let (seconds, kibibytes) = figures.split_once(' ').context("no figures")?;
        Ok([seconds.parse()?, kibibytes.parse::<f64>()? / 1024.0])
    };
    let [with, without] = interleaved(
        3,
        [&mut || build(&resources, &twenty), &mut || {
            build("", "tools: []")
        }],
    )?;

    scratch
        .write("resources.yaml", &resources)
        .write("tools.yaml", all);
    let cpu_of = |run: &dyn Fn() -> Result<String>| {
        let before = cpu_seconds(libc::RUSAGE_CHILDREN);
        run().map(|_| [cpu_seconds(libc::RUSAGE_CHILDREN) - before])
    };
    let python = Path::new(&peers).join("venv/bin/python");
    let theirs = || output(Command::new(&python).args(["-c", FASTMCP]).arg(&document));
    let [[listed], [by_fastmcp]] = interleaved(
        3,
        [
            &mut || cpu_of(&|| ours(&["tools", "list", "--format", "mcp"])),
            &mut || cpu_of(&theirs),
        ],
    )?;
    let added = |what: &str, unit, figure: usize, most: f64| {
        let work = format!("build script with 20 of GitHub's operations, {what}");
        let target = Target::AtMost((without[figure] + most) / without[figure]);
        Ratio::new(
            work,
            "no tools",
            unit,
            [with[figure], without[figure]],
            target,
        )
    };
    Ok(vec![
        added("time", "s", 0, 1.0),
        added("peak memory", "MiB", 1, 200.0),
        Ratio::new(
            "listing all of GitHub's operations",
            "FastMCP",
            "s CPU",
            [listed, by_fastmcp],
            Target::AtMost(0.2),
        ),
    ])
}
