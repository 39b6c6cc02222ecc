use toolwright::tool;

#[tool]
struct NotAFunction;

#[tool]
fn generic<T>(_value: T) {}

#[tool]
fn opaque(_value: impl ToString) {}

#[tool]
fn pattern((_a, _b): (i64, i64)) {}

#[tool]
fn mutable(_text: &mut String) {}

#[tool]
fn nested_borrow(_words: Vec<&str>) {}

#[tool]
fn borrowed_result(text: &str) -> &str {
    text
}

#[tool]
unsafe fn risky() {}

#[tool]
fn context_default(#[tool(default = 1)] _cx: &toolwright::ToolContext) {}

struct Shop;

impl Shop {
    #[tool]
    fn method(&self) {}
}

fn main() {}
