use toolwright::{Registry, Toolkit, tool};

/// Adds two numbers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

fn main() {
    Registry::new().register(add);
    let _ = Toolkit::new().with(add);
}
