//! What many tools cost at build time.

use std::fmt::Write;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use toolwright_tests::scratch::Scratch;

use crate::measure::{cpu_seconds, interleaved, output, status};
use crate::ratio::{Ratio, Target};

const SCHEMA: &str = include_str!("../../fixtures/peers/track.sql");
const RESOURCES: &str =
    "datasources:\n  db: { driver: sqlite, url: \"sqlite:chinook.db\", schema: track.sql }\n";

/// Different statements, each with two parameters and five columns.
fn tools_yaml(count: usize) -> String {
    (0..count).fold("version: \"1\"\ntools:\n".to_owned(), |mut yaml, n| {
        let _ = write!(
            yaml,
            "  - type: sql\n    name: tracks_{n}\n    description: Tracks of a genre\n    datasource: db\n    sql: |\n      \
             SELECT TrackId, Name, Composer, Milliseconds, UnitPrice FROM Track\n      \
             WHERE GenreId = :genre_id AND TrackId > {n} LIMIT :limit\n"
        );
        yaml
    })
}

/// The same argument and row structs, with the derives that a tool layer on serde needs.
fn serde_structs(count: usize) -> String {
    let derives = "#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]";
    (0..count).fold(String::new(), |mut code, n| {
        let _ = writeln!(
            code,
            "{derives}\npub struct Tracks{n} {{ pub genre_id: i64, pub limit: i64 }}\n{derives}\npub struct Tracks{n}Row {{ \
             pub track_id: i64, pub name: String, pub composer: Option<String>, pub milliseconds: i64, pub unit_price: f64 }}"
        );
        code
    })
}

pub fn compile() -> Result<Vec<Ratio>> {
    let (ours, theirs) = (
        Scratch::new("generated-tools"),
        Scratch::new("serde-structs"),
    );
    ours.write("resources.yaml", RESOURCES)
        .write("track.sql", SCHEMA);
    theirs
        .depend_on("serde = { version = \"1\", features = [\"derive\"] }")
        .write("build.rs", "fn main() {}");
    ours.write("src/lib.rs", "toolwright::include_tools!();");
    // Writing the input again makes cargo do all of that crate's work again, our build script's too.
    let build = |scratch: &Scratch, file: &str, text: &str| {
        let before = cpu_seconds(libc::RUSAGE_CHILDREN);
        output(
            scratch
                .write(file, text)
                .cargo()
                .env("RUSTC_WRAPPER", "")
                .arg("build"),
        )?;
        Ok([cpu_seconds(libc::RUSAGE_CHILDREN) - before])
    };
    build(&ours, "tools.yaml", &tools_yaml(1))?;
    build(&theirs, "src/lib.rs", &serde_structs(1))?;
    let (yaml, structs) = (tools_yaml(1000), serde_structs(1000));
    let [[ours], [theirs]] = interleaved(
        3,
        [&mut || build(&ours, "tools.yaml", &yaml), &mut || {
            build(&theirs, "src/lib.rs", &structs)
        }],
    )?;
    Ok(vec![Ratio::new(
        "`cargo build` of 1,000 tools",
        "serde's derives",
        "s CPU",
        [ours, theirs],
        Target::AtMost(0.5),
    )])
}

/// An edit makes the lock file stale, so PostgreSQL's build starts a throw-away server.
pub fn rebuild() -> Result<Vec<Ratio>> {
    let chinook = std::path::Path::new(&crate::setting("BENCH_SHARED")?).join("data/chinook");
    let scratch = |name: &str, source: &str, dump: &str| {
        let scratch = Scratch::new(name);
        let resources = format!(
            "datasources:\n  db: {{ {source}, schema: {:?} }}\n",
            chinook.join(dump)
        );
        scratch
            .write("resources.yaml", &resources)
            .write("src/lib.rs", "toolwright::include_tools!();");
        scratch
    };
    let postgres = scratch(
        "edit-postgres",
        "driver: postgresql, lock: toolwright.lock",
        "Chinook_PostgreSql.sql",
    );
    let sqlite = scratch("edit-sqlite", "driver: sqlite", "Chinook_Sqlite.sql");
    let sqlite_tools = tools_yaml(27);
    let postgres_tools = sqlite_tools
        .replace("Id", "_id")
        .replace("UnitPrice", "unit_price");
    let programs = crate::setting("TOOLWRIGHT_TEST_POSTGRES_BIN")?;
    let build = |scratch: &Scratch, tools: &str| {
        let started = Instant::now();
        output(
            scratch
                .write("tools.yaml", tools)
                .cargo()
                .env("TOOLWRIGHT_POSTGRES_BIN", &programs)
                .arg("build"),
        )?;
        Ok([started.elapsed().as_secs_f64()])
    };
    build(&postgres, &postgres_tools)?;
    build(&sqlite, &sqlite_tools)?;
    let [[postgres], [sqlite]] = interleaved(
        5,
        [&mut || build(&postgres, &postgres_tools), &mut || {
            build(&sqlite, &sqlite_tools)
        }],
    )?;
    let two_seconds_more = Target::AtMost((sqlite + 2.0) / sqlite);
    Ok(vec![Ratio::new(
        "rebuild after an edit, on PostgreSQL",
        "SQLite",
        "s",
        [postgres, sqlite],
        two_seconds_more,
    )])
}

pub fn generate() -> Result<Vec<Ratio>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("resources.yaml"), RESOURCES)?;
    std::fs::write(folder.path().join("track.sql"), SCHEMA)?;
    let run = |count| {
        let tools = folder.path().join("tools.yaml");
        std::fs::write(&tools, tools_yaml(count))?;
        let printed = output(
            Command::new(std::env::current_exe()?)
                .arg("--generate")
                .arg(tools),
        )?;
        let (seconds, memory) = printed.trim().split_once(' ').context("no figures")?;
        Ok([seconds.parse()?, memory.parse()?])
    };
    let [many, few] = interleaved(3, [&mut || run(10_000), &mut || run(1000)])?;
    let ratio = |what, unit, figure: usize| {
        let work = format!("checking and generating 10,000 tools, {what}");
        Ratio::new(
            work,
            "1,000 tools",
            unit,
            [many[figure], few[figure]],
            Target::AtMost(12.0),
        )
    };
    Ok(vec![ratio("time", "s", 0), ratio("peak memory", "MiB", 1)])
}

/// Prints the seconds and the peak MiB of generating `tools` in this process.
pub fn generate_here(tools: &str) -> Result<()> {
    let started = Instant::now();
    std::hint::black_box(toolwright_codegen::Builder::new().tools(tools).generate()?);
    println!(
        "{} {}",
        started.elapsed().as_secs_f64(),
        status("VmHWM")? / 1024.0
    );
    Ok(())
}
