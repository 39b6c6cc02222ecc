//! An ordinary function, which tools.yaml makes a tool.

pub fn format_price(amount: f64, currency: &str) -> String {
    format!("{amount:.2} {currency}")
}
