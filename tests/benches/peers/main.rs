//! Measures toolwright beside its peers. `tests/benches/run` sets up what it needs; see docs/performance.md.

mod builds;
mod calls;
mod cold;
mod durable;
mod filters;
mod load;
mod lsp;
mod mcp;
mod measure;
mod openapi;
mod query;
mod ratio;
mod served;
mod soak;
mod stream;
mod web;
mod workflow;

use anyhow::{Context, Result, bail};

mod tools {
    toolwright::include_tools!("peers");
}

const PARTS: [&str; 19] = [
    "mcp", "served", "pooler", "query", "sqlite", "postgres", "steps", "filters", "stream", "http",
    "function", "workflow", "durable", "build", "rebuild", "generate", "openapi", "lsp", "cold",
];

fn main() -> Result<()> {
    // `cargo bench` adds `--bench`.
    let arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        // Parts that run in a process of their own, to keep their CPU time and memory apart.
        ["--serve-http"] => web::serve(),
        ["--generate", tools] => builds::generate_here(tools),
        ["--stream", database, side] => stream::read_here(database, side),
        ["--with-http", ref parts @ ..] => compare(parts),
        _ => web::run_beside_server(&arguments),
    }
}

fn compare(parts: &[&str]) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    if parts == ["soak"] {
        return soak::run(&runtime);
    }
    println!("{}", ratio::HEADER);
    for part in if parts.is_empty() { &PARTS } else { parts } {
        let ratios = match *part {
            "mcp" => mcp::compare(),
            "served" => served::direct(&runtime),
            "pooler" => served::pooled(&runtime),
            "query" => query::compare(),
            "sqlite" => calls::sqlite(&runtime),
            "postgres" => calls::postgres(&runtime),
            "steps" => calls::steps(&runtime),
            "filters" => filters::compare(&runtime),
            "stream" => stream::compare(),
            "http" => calls::http(&runtime),
            "function" => calls::function(&runtime),
            "workflow" => workflow::compare(&runtime),
            "durable" => durable::compare(),
            "build" => builds::compile(),
            "rebuild" => builds::rebuild(),
            "generate" => builds::generate(),
            "cold" => cold::compare(),
            "openapi" => openapi::compare(),
            "lsp" => lsp::compare(),
            other => bail!(
                "there is no part `{other}`; there are soak, {}",
                PARTS.join(", ")
            ),
        };
        for ratio in ratios.with_context(|| format!("the part `{part}`"))? {
            println!("{ratio}");
        }
    }
    Ok(())
}

/// A variable that `tests/benches/run` sets.
fn setting(name: &str) -> Result<String> {
    std::env::var(name)
        .with_context(|| format!("{name} is not set; start the benchmarks with tests/benches/run"))
}
