//! Pins the compiler's message for each misuse. The cases are in `cases/`; after a change that is
//! meant, `TRYBUILD=overwrite cargo test -p toolwright-ui-tests` rewrites the `.stderr` files.

macro_rules! id {
    ($name:ident) => {
        /// An id of the application's own.
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(pub i64);

        impl From<i64> for $name {
            fn from(id: i64) -> Self {
                Self(id)
            }
        }

        impl From<$name> for i64 {
            fn from(id: $name) -> Self {
                id.0
            }
        }
    };
}

id!(OrderId);
id!(CustomerId);

/// Generated from this package's tools.yaml, for the cases to call wrongly.
pub mod tools {
    toolwright::include_tools!();
}

#[test]
fn each_misuse_gives_its_message() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
