//! SQLite's math functions, which the bundled library leaves out. The checker and the runtime both add them.
//!
//! This crate is also a part of the macros, which should not wait for SQLite to compile, so it has only the sums.

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These give an integer back as it is.
const ROUNDING: [(&str, Unary); 4] = [
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("floor", f64::floor),
    ("trunc", f64::trunc),
];

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

/// SQLite turns NaN into NULL.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// An argument or a result. `None` in its place is NULL.
#[derive(Clone, Copy)]
pub enum Number {
    /// An `INTEGER`.
    Integer(i64),
    /// A `REAL`.
    Real(f64),
}

impl Number {
    /// The number that a `TEXT` spells.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.trim();
        text.parse().map(Self::Integer).ok().or_else(|| {
            text.parse()
                .ok()
                .filter(|x: &f64| x.is_finite())
                .map(Self::Real)
        })
    }

    fn real(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        }
    }
}

/// Gives a function's argument by index.
pub type MathArguments<'a> = &'a dyn Fn(usize) -> Option<Number>;

/// Computes a function.
pub type MathFunction = Box<dyn Fn(MathArguments) -> Option<Number> + Send>;

/// Each function's name, its number of arguments, and what computes it.
pub fn functions() -> Vec<(&'static str, i32, MathFunction)> {
    let mut all: Vec<(_, _, MathFunction)> = vec![(
        "pi",
        0,
        Box::new(|_| Some(Number::Real(std::f64::consts::PI))),
    )];
    for (name, round) in ROUNDING {
        let rounded = move |number| {
            if let Number::Real(x) = number {
                Number::Real(round(x))
            } else {
                number
            }
        };
        all.push((name, 1, Box::new(move |get| get(0).map(rounded))));
    }
    for (name, function) in UNARY {
        all.push((
            name,
            1,
            Box::new(move |get| Some(Number::Real(function(get(0)?.real())))),
        ));
    }
    for (name, function) in BINARY {
        all.push((
            name,
            2,
            Box::new(move |get| Some(Number::Real(function(get(0)?.real(), get(1)?.real())))),
        ));
    }
    all
}
