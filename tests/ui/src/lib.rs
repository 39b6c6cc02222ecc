//! Pins the compiler's message for each misuse. The cases are in `cases/`; after a change that is
//! meant, `TRYBUILD=overwrite cargo test -p toolwright-ui-tests` rewrites the `.stderr` files.

/// Generated from this package's tools.yaml, for the cases to call wrongly.
pub mod tools {
    toolwright::include_tools!();
}

#[test]
fn each_misuse_gives_its_message() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
