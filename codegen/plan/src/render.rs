//! Writes a statement for a database. The text that is locked and the text that a call sends both come from here.

use std::ops::Range;

use crate::{BindRole, Cast, Driver, NullTest, Piece};

/// The function of ours that gives SQLite a date as a value that is in the order of time, and our collation
/// that sorts dates so.
pub const SQLITE_INSTANT: &str = "toolwright_instant";

/// A statement as a database takes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rendered {
    /// The SQL.
    pub text: String,
    /// What to bind, in order.
    pub binds: Vec<Bind>,
    /// The bytes of `text` that stand for each parameter or list among the pieces.
    pub placeholders: Vec<Range<usize>>,
    /// The byte of `text` at which [`Piece::AfterWith`] stands, if there is one.
    pub after_with: Option<usize>,
    /// The bytes of each numbered marker in `text`, and its index in `binds`.
    numbered: Vec<(Range<usize>, usize)>,
}

/// What to bind to one marker of a [`Rendered`] statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bind {
    /// The argument's index.
    pub param: usize,
    /// What the statement does with it.
    pub role: BindRole,
    /// Which part of it.
    pub part: BoundPart,
}

/// What of an argument is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoundPart {
    /// The argument as it is.
    Whole,
    /// One item, where the database takes a list item by item.
    Item(usize),
    /// An array that holds only the argument, where the database takes a list as an array.
    ArrayOfOne,
}

/// What of a call's arguments decides its text, by parameter.
#[derive(Clone, Copy)]
struct Shape<'a> {
    /// A choice's variant, or a list's length.
    size: &'a dyn Fn(usize) -> usize,
    is_null: &'a dyn Fn(&NullTest) -> bool,
}

impl Shape<'_> {
    fn passes(self, test: &NullTest) -> bool {
        (self.is_null)(test) != test.negated
    }
}

impl Rendered {
    /// Writes `pieces` for `driver`, with no argument NULL. `size` gives a choice's variant, or a list's length, by parameter.
    pub fn new(pieces: &[Piece], driver: Driver, size: &dyn Fn(usize) -> usize) -> Self {
        Self::with_nulls(pieces, driver, size, &|_| false)
    }

    /// Writes `pieces` as [`Self::new`] does, for a call in which `is_null` says whether what a test asks about is NULL.
    pub fn with_nulls(
        pieces: &[Piece],
        driver: Driver,
        size: &dyn Fn(usize) -> usize,
        is_null: &dyn Fn(&NullTest) -> bool,
    ) -> Self {
        let mut rendered = Self::default();
        rendered.write(pieces, None, driver, Shape { size, is_null });
        rendered
    }

    fn write(&mut self, pieces: &[Piece], cast: Option<&Cast>, driver: Driver, shape: Shape) {
        for piece in pieces {
            let start = self.text.len();
            match (piece, driver) {
                (Piece::Text(text), _) => self.text.push_str(text),
                (Piece::InstantStart, Driver::Sqlite) => {
                    self.text.extend([" ", SQLITE_INSTANT, "("])
                }
                (Piece::InstantEnd, Driver::Sqlite) => self.text.push(')'),
                (Piece::InstantOrder, Driver::Sqlite) => {
                    self.text.extend([" COLLATE ", SQLITE_INSTANT, " "])
                }
                (
                    Piece::InstantStart | Piece::InstantEnd | Piece::InstantOrder,
                    Driver::Postgres | Driver::Mysql,
                ) => {}
                (Piece::Lock(_), _) => {}
                (Piece::AfterWith, _) => self.after_with = Some(start),
                (Piece::NullTest(test, written), _) => self.answer(test, written, driver, shape),
                (Piece::Or(test), _) if shape.passes(test) => self.text.push_str("OR"),
                (Piece::Or(_), _) => self.text.push_str("AND"),
                (Piece::Filter(test, _), _) if shape.passes(test) => {
                    self.text.push_str(constant(true, driver))
                }
                (Piece::Filter(_, condition), _) => self.write(condition, None, driver, shape),
                (Piece::Choice { param, fragments }, _) => {
                    self.write(&fragments[(shape.size)(*param)], None, driver, shape)
                }
                (Piece::Cast(inner, cast), _) => {
                    self.write(std::slice::from_ref(inner), Some(cast), driver, shape)
                }
                // PostgreSQL refuses `$1 IS NULL OR a = $1`, because the first use gives the marker no type.
                (
                    &Piece::Param(param, role @ (BindRole::Presence | BindRole::Given)),
                    Driver::Postgres,
                ) => {
                    self.number(Bind {
                        param,
                        role,
                        part: BoundPart::Whole,
                    });
                    self.text.push_str("::boolean");
                }
                (
                    &Piece::Param(param, BindRole::Value | BindRole::Number | BindRole::Literal),
                    Driver::Postgres,
                ) => {
                    self.value(param, BoundPart::Whole, cast);
                }
                (
                    &Piece::In {
                        param,
                        negated,
                        single,
                        ..
                    },
                    Driver::Postgres,
                ) => {
                    self.text
                        .push_str(if negated { "<> ALL(" } else { "= ANY(" });
                    let part = if single {
                        BoundPart::ArrayOfOne
                    } else {
                        BoundPart::Whole
                    };
                    self.value(param, part, cast);
                    self.text.push(')');
                }
                (&Piece::Param(param, role), Driver::Sqlite | Driver::Mysql) => {
                    self.mark(param, role, BoundPart::Whole)
                }
                (
                    &Piece::In {
                        param,
                        negated,
                        single,
                        by_instant,
                    },
                    Driver::Sqlite | Driver::Mysql,
                ) => {
                    self.text
                        .push_str(if negated { "NOT IN (" } else { "IN (" });
                    let length = if single { 1 } else { (shape.size)(param) };
                    for item in 0..length {
                        self.text.push_str(if item == 0 { "" } else { ", " });
                        if by_instant {
                            self.write(&[Piece::InstantStart], None, driver, shape);
                        }
                        self.mark(
                            param,
                            BindRole::Value,
                            if single {
                                BoundPart::Whole
                            } else {
                                BoundPart::Item(item)
                            },
                        );
                        if by_instant {
                            self.write(&[Piece::InstantEnd], None, driver, shape);
                        }
                    }
                    if length == 0 && driver == Driver::Mysql {
                        self.text.push_str("SELECT NULL FROM DUAL WHERE FALSE");
                    }
                    self.text.push(')');
                }
            }
            if matches!(piece, Piece::Param(..) | Piece::In { .. }) {
                self.placeholders.push(start..self.text.len());
            }
        }
    }

    /// Writes a test for NULL as a constant.
    fn answer(&mut self, test: &NullTest, written: &[Piece], driver: Driver, shape: Shape) {
        // `FALSE OR x` becomes `TRUE AND x`.
        let value = test.has_or || shape.passes(test);
        if test.gives_type {
            // The server reads the cast, and its planner then drops it.
            self.text
                .push_str(if value { " (TRUE OR " } else { " (FALSE AND " });
            self.write(written, None, driver, shape);
            self.text.push_str(") ");
        } else {
            self.text.extend([" ", constant(value, driver), " "]);
        }
    }

    fn mark(&mut self, param: usize, role: BindRole, part: BoundPart) {
        self.binds.push(Bind { param, role, part });
        self.text.push('?');
    }

    fn value(&mut self, param: usize, part: BoundPart, cast: Option<&Cast>) {
        let Some(cast) = cast else {
            return self.number(Bind {
                param,
                role: BindRole::Value,
                part,
            });
        };
        // In parentheses it can stand wherever a bare marker can, as in `FETCH FIRST $1 ROWS` and `$1[2]`.
        self.text.push('(');
        self.text.push_str(&cast.prefix);
        self.number(Bind {
            param,
            role: cast.role,
            part,
        });
        self.text.push_str(&cast.sql);
        self.text.push(')');
    }

    /// Writes `$n`, with the number that the same bind had before.
    fn number(&mut self, bind: Bind) {
        let index = self
            .binds
            .iter()
            .position(|earlier| *earlier == bind)
            .unwrap_or_else(|| {
                self.binds.push(bind);
                self.binds.len() - 1
            });
        // `LIMIT$1` would be read as one name.
        if self
            .text
            .ends_with(|c: char| c.is_alphanumeric() || c == '_')
        {
            self.text.push(' ');
        }
        let start = self.text.len();
        self.text.push_str(&format!("${}", index + 1));
        self.numbered.push((start..self.text.len(), index));
    }

    /// PostgreSQL's text with SQL in place of the markers: one of `constants` for each of the binds.
    pub fn with_constants(&self, constants: &[String]) -> String {
        let mut text = self.text.clone();
        for (range, index) in self.numbered.iter().rev() {
            text.replace_range(range.clone(), &constants[*index]);
        }
        text
    }
}

/// A condition that is always `value`.
fn constant(value: bool, driver: Driver) -> &'static str {
    match (value, driver) {
        // To SQLite, `TRUE` can be a column's name.
        (true, Driver::Sqlite) => "1",
        // It would cut `(0 AND a = ?) OR b = ?` to `0 OR b = ?`, for which older versions find no index.
        (false, Driver::Sqlite) => "1 = 0",
        (true, Driver::Postgres | Driver::Mysql) => "TRUE",
        (false, Driver::Postgres | Driver::Mysql) => "FALSE",
    }
}
