use toolwright::{Registry, Toolkit, tool};

/// Adds two numbers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

struct Calculator;

impl Calculator {
    /// Doubles a number.
    #[tool]
    fn double(n: i64) -> i64 {
        n * 2
    }
}

fn main() {
    Registry::new().register(add);
    let _ = Toolkit::new().with(add);
}
