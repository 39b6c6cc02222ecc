use toolwright::tool;

struct Calculator;

impl Calculator {
    /// Doubles a number.
    #[tool]
    fn double(n: i64) -> i64 {
        n * 2
    }
}

fn main() {}
