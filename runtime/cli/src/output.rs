//! Results go to stdout and all else to stderr, in colour where the stream wants it.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use toolwright_check::{Level, Report};
use tracing::level_filters::LevelFilter;

use crate::failure::{Failure, Outcome};

/// How diagnostics are printed.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum ReportFormat {
    /// As rustc prints them, on stderr
    #[default]
    Human,
    /// One JSON object a line, on stdout
    Json,
}

/// Writes to stdout at once. A reader that has gone, such as `head`, is no fault.
pub fn print(text: impl Display) -> Outcome {
    print_if_read(text).map(drop)
}

/// Writes to stdout at once, and says whether its reader is still there.
pub fn print_if_read(text: impl Display) -> Outcome<bool> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.to_string().as_bytes())
        .and_then(|()| stdout.flush())
    {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::fault(format_args!(
            "cannot write the output: {error}"
        ))),
    }
}

/// Writes a line to stdout.
pub fn line(text: impl Display) -> Outcome {
    print(format_args!("{text}\n"))
}

/// Writes indented JSON to stdout.
pub fn json(value: &serde_json::Value) -> Outcome {
    line(format_args!("{value:#}"))
}

/// Writes a line to stderr. Colour is dropped for a pipe or under `NO_COLOR`.
pub fn note(text: impl Display) {
    // There is nowhere left to report that stderr is closed.
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Writes `error: ..` to stderr. The message may quote a server, so it cannot steer the terminal.
pub fn error(message: impl Display) {
    let style = AnsiColor::BrightRed.on_default().bold();
    let message = message.to_string().replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{fffd}",
    );
    note(format_args!("{style}error{style:#}: {message}"));
}

/// Prints the diagnostics, and fails if one is an error.
pub fn report(report: &Report, format: ReportFormat) -> Outcome {
    for diagnostic in report.diagnostics() {
        match format {
            ReportFormat::Human => note(format_args!("{}\n", diagnostic.render(true))),
            ReportFormat::Json => line(diagnostic.to_json())?,
        }
    }
    match format {
        _ if !report.has_errors() => Ok(()),
        ReportFormat::Human => Err(Failure::fault(format_args!(
            "found {}",
            counted(report.count(Level::Error), "error")
        ))),
        ReportFormat::Json => Err(Failure::Reported),
    }
}

/// "1 tool", "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Shows warnings, or the level that `TOOLWRIGHT_LOG` names, unless the application has its own subscriber.
pub fn log_to_stderr() {
    use tracing_subscriber::prelude::*;

    let level = std::env::var("TOOLWRIGHT_LOG")
        .ok()
        .filter(|level| !level.is_empty());
    let level = level
        .and_then(|level| level.parse().ok())
        .unwrap_or(LevelFilter::WARN);
    // Other crates log whole requests and statements, secrets included.
    let filter = tracing_subscriber::filter::Targets::new().with_target("toolwright", level);
    let stderr = || AutoStream::new(io::stderr(), ColorChoice::Never);
    let layer = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .log_internal_errors(false);
    let _ = tracing_subscriber::registry()
        .with(layer.with_writer(stderr))
        .with(filter)
        .try_init();
}
