//! The server that HTTP calls go to. It has its own process, so its CPU time is not counted.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

/// Prints its URL, and serves until its standard input closes.
pub fn serve() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    println!("http://{}", listener.local_addr()?);
    let track = async |Path(id): Path<i64>| {
        Json(
            json!({"id": id, "name": "A track with a fairly long name", "composer": "Its composer", "price": 0.99}),
        )
    };
    runtime.spawn(
        axum::serve(listener, Router::new().route("/tracks/{id}", get(track))).into_future(),
    );
    std::io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

/// Starts the server, and then the benchmarks with its URL in their environment.
pub fn run_beside_server(parts: &[&str]) -> Result<()> {
    let program = std::env::current_exe()?;
    let mut server = Command::new(&program)
        .arg("--serve-http")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let url = BufReader::new(server.stdout.take().context("no pipe")?)
        .lines()
        .next()
        .context("no URL")??;
    let status = Command::new(program)
        .arg("--with-http")
        .args(parts)
        .env("CHINOOK_HTTP", url)
        .status()?;
    server.wait()?;
    ensure!(status.success(), "the benchmarks failed");
    Ok(())
}
