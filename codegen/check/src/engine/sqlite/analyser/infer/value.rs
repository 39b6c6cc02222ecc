//! The set of values that an expression may have. Every rule gives a superset of what SQLite can produce.
//!
//! Numbers carry bounds, because an integer that overflows becomes a real, and both a division by zero and NaN
//! become NULL. Bounds are what lets `x / 2` stay non-null. A real that only an overflow can give is tracked like any
//! other, but does not count for the type: in a result, it fails the call.

use toolwright_plan::{Kind, Type};

/// More rows than any statement will live to see.
pub(super) const MAX_ROWS: i128 = 1 << 48;
pub(super) const INTEGERS: (i128, i128) = (i64::MIN as i128, i64::MAX as i128);
pub(super) const REALS: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Value {
    pub null: bool,
    /// The least and greatest integer, if it can be one.
    pub integer: Option<(i128, i128)>,
    /// The least and greatest real, if it can be one.
    pub real: Option<(f64, f64)>,
    /// It can be a real, but only after integer arithmetic has overflowed. Unset is always safe.
    pub real_is_overflow: bool,
    pub text: Option<TextContent>,
    pub blob: bool,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TextContent {
    /// An integer of at most twelve digits, such as a year from `strftime`.
    Digits,
    Any,
}

/// What the values stand for, beyond how SQLite stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Plain,
    Truth,
    Json,
}

/// The smallest bounds that hold both.
pub(super) fn hull<T: PartialOrd + Copy>(a: Option<(T, T)>, b: Option<(T, T)>) -> Option<(T, T)> {
    match (a, b) {
        (Some(a), Some(b)) => Some((
            if a.0 < b.0 { a.0 } else { b.0 },
            if a.1 > b.1 { a.1 } else { b.1 },
        )),
        _ => a.or(b),
    }
}

impl Value {
    pub const NONE: Self = Self {
        null: false,
        integer: None,
        real: None,
        real_is_overflow: false,
        text: None,
        blob: false,
        meaning: Meaning::Plain,
    };
    pub const NULL: Self = Self::NONE.or_null(true);
    pub const INTEGER: Self = Self::integers(INTEGERS.0, INTEGERS.1);
    pub const REAL: Self = Self::reals(REALS.0, REALS.1);
    pub const NUMBER: Self = Self {
        real: Some(REALS),
        ..Self::INTEGER
    };
    pub const BOOLEAN: Self = Self {
        meaning: Meaning::Truth,
        ..Self::integers(0, 1)
    };
    pub const TEXT: Self = Self {
        text: Some(TextContent::Any),
        ..Self::NONE
    };
    pub const BLOB: Self = Self {
        blob: true,
        ..Self::NONE
    };
    pub const UNKNOWN: Self = Self {
        null: true,
        text: Some(TextContent::Any),
        blob: true,
        ..Self::NUMBER
    };

    pub const fn integers(least: i128, greatest: i128) -> Self {
        Self {
            integer: Some((least, greatest)),
            ..Self::NONE
        }
    }

    pub const fn reals(least: f64, greatest: f64) -> Self {
        Self {
            real: Some((least, greatest)),
            ..Self::NONE
        }
    }

    pub const fn or_null(self, null: bool) -> Self {
        Self {
            null: self.null || null,
            ..self
        }
    }

    pub const fn not_null(self) -> Self {
        Self {
            null: false,
            ..self
        }
    }

    pub fn is_only_null(self) -> bool {
        self.integer.is_none() && self.real.is_none() && self.is_numeric()
    }

    /// Whether it is never a string or a blob.
    pub fn is_numeric(self) -> bool {
        self.text.is_none() && !self.blob
    }

    /// Whether it can be a real even though nothing overflows.
    pub fn has_true_real(self) -> bool {
        self.real.is_some() && !self.real_is_overflow
    }

    /// The same, saying whether its reals come from overflow alone.
    pub fn real_by_overflow(self, only: bool) -> Self {
        Self {
            real_is_overflow: only && self.real.is_some(),
            ..self
        }
    }

    pub fn union(self, other: Self) -> Self {
        let meaning = match (self.meaning, other.meaning) {
            (_, meaning) if self.is_only_null() => meaning,
            (meaning, _) if other.is_only_null() => meaning,
            (Meaning::Json, Meaning::Json) => Meaning::Json,
            // `coalesce(flag, 0)` is still a flag. `kind` sees to it that only 0 and 1 are.
            (Meaning::Truth, _) | (_, Meaning::Truth) => Meaning::Truth,
            _ => Meaning::Plain,
        };
        let real = hull(self.real, other.real);
        Self {
            null: self.null || other.null,
            integer: hull(self.integer, other.integer),
            real,
            real_is_overflow: real.is_some() && !self.has_true_real() && !other.has_true_real(),
            text: self.text.max(other.text),
            blob: self.blob || other.blob,
            meaning,
        }
    }

    /// The same after a column's affinity may have turned each of its classes into another of them.
    pub fn blended(self) -> Self {
        if self.text.is_some() && (self.integer.is_some() || self.real.is_some()) {
            return self.union(Self::NUMBER).union(Self::TEXT);
        }
        match (self.integer, self.real) {
            // The mark of overflow stands, since whatever has REAL affinity has a true real.
            (Some(_), Some(_)) => Self {
                integer: self.truncated().integer,
                real: self.as_real(),
                ..self
            },
            _ => self,
        }
    }

    /// What arithmetic takes it for.
    pub fn numeric(self) -> Self {
        const DIGITS: i128 = 999_999_999_999;
        let numbers = Self {
            text: None,
            blob: false,
            meaning: Meaning::Plain,
            ..self
        };
        match self.text {
            _ if self.blob => numbers.union(Self::NUMBER),
            Some(TextContent::Any) => numbers.union(Self::NUMBER),
            Some(TextContent::Digits) => numbers.union(Self::integers(-DIGITS, DIGITS)),
            None => numbers,
        }
    }

    /// Its bounds once it is converted to a real.
    pub fn as_real(self) -> Option<(f64, f64)> {
        let number = self.numeric();
        hull(
            number.real,
            number
                .integer
                .map(|(least, greatest)| (least as f64, greatest as f64)),
        )
    }

    /// The greatest absolute value.
    pub fn magnitude(self) -> f64 {
        self.as_real()
            .map_or(0.0, |(least, greatest)| least.abs().max(greatest.abs()))
    }

    /// `CAST(.. AS INTEGER)`, which saturates.
    pub fn truncated(self) -> Self {
        let number = self.numeric();
        let reals = number
            .real
            .map(|(least, greatest)| ((least as i64).into(), (greatest as i64).into()));
        Self {
            integer: hull(number.integer, reals),
            ..Self::NONE
        }
        .or_null(self.null)
    }

    /// The same, given that it is a number between these. No class is dropped, since it stands for an affinity too.
    pub fn within(self, least: f64, greatest: f64) -> Self {
        if !self.is_numeric() {
            return self;
        }
        let integer = self.integer.map(|old| {
            let new = (
                old.0.max(least.ceil() as i128),
                old.1.min(greatest.floor() as i128),
            );
            if new.0 <= new.1 { new } else { old }
        });
        let real = self.real.map(|old| {
            let new = (old.0.max(least), old.1.min(greatest));
            if new.0 <= new.1 { new } else { old }
        });
        Self {
            integer,
            real,
            ..self
        }
    }

    /// The same, with each bound that has moved since `earlier` at its limit, so that a recursion settles.
    pub fn widened(self, earlier: Self) -> Self {
        fn widen<T: PartialEq + Copy>(
            now: Option<(T, T)>,
            before: Option<(T, T)>,
            limit: (T, T),
        ) -> Option<(T, T)> {
            let Some((now, before)) = now.zip(before) else {
                return now;
            };
            Some((
                if now.0 == before.0 { now.0 } else { limit.0 },
                if now.1 == before.1 { now.1 } else { limit.1 },
            ))
        }
        Self {
            integer: widen(self.integer, earlier.integer, INTEGERS),
            real: widen(self.real, earlier.real, REALS),
            ..self
        }
    }

    pub fn kind(self) -> Kind {
        match (self.integer, self.real, self.text, self.blob) {
            _ if self.meaning == Meaning::Json => Kind::Any,
            (Some((0.., ..=1)), None, None, false) if self.meaning == Meaning::Truth => {
                Kind::Boolean
            }
            (Some(_), _, None, false) if !self.has_true_real() => Kind::I64,
            (_, Some(_), None, false) => Kind::Float,
            (None, None, Some(_), false) => Kind::String,
            (None, None, None, true) => Kind::Bytes,
            _ => Kind::Scalar,
        }
    }

    pub fn ty(self) -> Type {
        Type::from(self.kind()).nullable(self.null)
    }
}
