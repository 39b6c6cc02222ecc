//! tools.yaml and resources.yaml, through the checker's entry point.

mod files;
mod limits;
mod mistakes;
mod plans;
mod properties;
mod rendering;
mod sound;

use toolwright_check::{Checked, Input, Source};
use toolwright_plan::Bundle;

fn check(tools: &str, resources: &str) -> Checked {
    toolwright_check::check(&Input {
        tools_text: vec![Source::new("tools.yaml", tools)],
        resources_text: Some(Source::new("resources.yaml", resources)),
        building: true,
        ..Input::default()
    })
}

/// The bundle of files that draw no error.
#[track_caller]
fn accepted(checked: Checked) -> Bundle {
    checked
        .into_bundle()
        .unwrap_or_else(|report| panic!("{report}"))
}

/// The message of the one diagnostic.
#[track_caller]
fn only_message(checked: &Checked) -> &str {
    let [only] = checked.report.diagnostics() else {
        panic!("not one diagnostic:\n{}", checked.report)
    };
    only.message()
}
