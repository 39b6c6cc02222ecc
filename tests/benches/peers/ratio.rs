//! One comparison, as a row of a table. docs/performance.md has these rows without their targets.

use std::fmt;

pub const HEADER: &str =
    "| work | beside | toolwright | peer | ratio | target | holds |\n|---|---|--:|--:|--:|--:|---|";

pub struct Ratio {
    pub work: String,
    pub peer: &'static str,
    pub unit: &'static str,
    /// Ours, then the peer's.
    pub figures: [f64; 2],
    pub target: Target,
}

/// What our figure divided by the peer's should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    /// Reported only.
    None,
}

impl Ratio {
    pub fn new(
        work: impl Into<String>,
        peer: &'static str,
        unit: &'static str,
        figures: [f64; 2],
        target: Target,
    ) -> Self {
        Self {
            work: work.into(),
            peer,
            unit,
            figures,
            target,
        }
    }

    pub fn value(&self) -> f64 {
        self.figures[0] / self.figures[1]
    }

    pub fn holds(&self) -> Option<bool> {
        match self.target {
            Target::AtLeast(least) => Some(self.value() >= least),
            Target::AtMost(most) => Some(self.value() <= most),
            Target::None => None,
        }
    }
}

/// Three significant digits, which is more than the runs agree on.
pub fn rounded(value: f64) -> String {
    let digits = 2 - value.log10().floor() as i32;
    let scale = 10f64.powi(digits);
    format!(
        "{:.*}",
        digits.clamp(0, 6) as usize,
        (value * scale).round() / scale
    )
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (
            Self {
                work, peer, unit, ..
            },
            [ours, theirs],
        ) = (self, self.figures.map(rounded));
        let target = match self.target {
            Target::AtLeast(least) => format!("≥ {least}"),
            Target::AtMost(most) => format!("≤ {most}"),
            Target::None => String::new(),
        };
        let holds = self
            .holds()
            .map_or("", |holds| if holds { "yes" } else { "**no**" });
        write!(
            f,
            "| {work} | {peer} | {ours} {unit} | {theirs} {unit} | {} | {target} | {holds} |",
            rounded(self.value())
        )
    }
}
