//! A function's inputs and outputs as constants, so that rustc can hold a saved workflow to them.
//!
//! Generated code calls the `assert_*` functions in `const` items, where a panic is a build error.
//! Each takes a `place`, which names the workflow's file, the line and the node.

pub use toolwright_plan::workflow::Category;

use crate::types::Decimal;

/// An input or an output of a function.
#[derive(Clone, Copy)]
pub struct Port {
    name: &'static str,
    category: Category,
    is_required: bool,
}

impl Port {
    /// A port that need not have a value.
    pub const fn new(name: &'static str, category: Category) -> Self {
        Self {
            name,
            category,
            is_required: false,
        }
    }

    /// Sets whether it is sure to need a value.
    pub const fn required(self, is_required: bool) -> Self {
        Self {
            is_required,
            ..self
        }
    }
}

/// As much of a function's signature as a macro can put into a constant.
#[derive(Clone, Copy)]
pub struct Ports {
    /// Whether the function is a `#[node]`.
    pub is_node: bool,
    /// Its parameters.
    pub inputs: &'static [Port],
    /// The category of what it returns.
    pub result: Category,
    /// The fields of what it returns, if that derives `Outputs`.
    pub outputs: Option<&'static [Port]>,
}

impl Ports {
    /// The function must have this input, and take one of the `readings` of the value that it is given.
    #[track_caller]
    pub const fn assert_input(&self, place: &str, name: &str, readings: &[Category]) {
        let Some(input) = find(self.inputs, name) else {
            let error = BuildError::of(&[place, " has no input `", name, "`"]);
            error.listing("inputs", self.inputs).raise();
        };
        let mut rest = readings;
        while let [reading, others @ ..] = rest {
            if reading.may_fit(input.category) {
                return;
            }
            rest = others;
        }
        let (wanted, given) = (input.category.noun(), readings[0].noun());
        BuildError::of(&[
            place,
            " takes ",
            wanted,
            " for the input `",
            name,
            "`, but this is ",
            given,
        ])
        .raise();
    }

    /// Each input that is not `given` must be optional, or be filled by a value that fits.
    #[track_caller]
    pub const fn assert_filled(&self, place: &str, given: &[&str], fillers: &Fillers) {
        let mut rest = self.inputs;
        while let [input, others @ ..] = rest {
            rest = others;
            if contains(given, input.name) || self.is_node && fillers.may_be_upstream(input.name) {
                continue;
            }
            match find(fillers.inputs, input.name) {
                Some(filler) if !filler.category.may_fit(input.category) => {
                    let (wanted, given) = (input.category.noun(), filler.category.noun());
                    let start = BuildError::of(&[
                        place,
                        " takes ",
                        wanted,
                        " for the input `",
                        input.name,
                        "`",
                    ]);
                    start
                        .with(", but the workflow's input of that name is ")
                        .with(given)
                        .raise();
                }
                None if input.is_required => missing(place, input.name),
                Some(_) | None => {}
            }
        }
    }

    /// The function must have this output, if its outputs are known.
    #[track_caller]
    pub const fn assert_output(&self, place: &str, name: &str) {
        if self.may_have_output(name) {
            return;
        }
        let error = BuildError::of(&[place, " has no output `", name, "`"]);
        match self.named_outputs() {
            Some(outputs) => error.listing("outputs", outputs).raise(),
            None => error.with("; its only output is `result`").raise(),
        }
    }

    /// The category of a step's whole value.
    pub const fn result_category(&self) -> Category {
        if self.is_node {
            Category::Object
        } else {
            self.result
        }
    }

    /// The category of an output. That of one which does not exist is unknown.
    pub const fn output_category(&self, name: &str) -> Category {
        match self.named_outputs() {
            Some(outputs) => match find(outputs, name) {
                Some(output) => output.category,
                None => Category::Unknown,
            },
            None if is_same(name, "result") => self.result,
            None => Category::Unknown,
        }
    }

    /// A tool's result is described by `JsonSchema`, so `Outputs` counts only for a node.
    const fn named_outputs(&self) -> Option<&'static [Port]> {
        if self.is_node { self.outputs } else { None }
    }

    const fn may_have_output(&self, name: &str) -> bool {
        match self.named_outputs() {
            Some(outputs) => find(outputs, name).is_some(),
            None => is_same(name, "result") || matches!(self.result_category(), Category::Unknown),
        }
    }
}

/// What could fill an input that a step leaves out.
pub struct Fillers {
    /// The workflow's inputs.
    pub inputs: &'static [Port],
    /// The names of the outputs upstream, but for those of `functions`.
    pub outputs: &'static [&'static str],
    /// The functions that run upstream.
    pub functions: &'static [Ports],
}

impl Fillers {
    /// Nothing fills an input.
    pub const NONE: Self = Self {
        inputs: &[],
        outputs: &[],
        functions: &[],
    };

    /// Something must fill this input of a built-in node.
    #[track_caller]
    pub const fn assert_fills(&self, place: &str, name: &str) {
        if !self.may_be_upstream(name) && find(self.inputs, name).is_none() {
            missing(place, name);
        }
    }

    const fn may_be_upstream(&self, name: &str) -> bool {
        let mut rest = self.functions;
        while let [function, others @ ..] = rest {
            if function.may_have_output(name) {
                return true;
            }
            rest = others;
        }
        contains(self.outputs, name)
    }
}

/// What a function gives must fit `what` it fills.
#[track_caller]
pub const fn assert_fits(place: &str, given: Category, what: &str, wanted: Category) {
    if !given.may_fit(wanted) {
        BuildError::of(&[
            place,
            " gives ",
            given.noun(),
            " here, but ",
            what,
            " must be ",
            wanted.noun(),
        ])
        .raise();
    }
}

#[track_caller]
const fn missing(place: &str, name: &str) -> ! {
    BuildError::of(&[
        place,
        " needs the input `",
        name,
        "`; give it a value under `inputs`",
    ])
    .raise()
}

const fn find(mut ports: &'static [Port], name: &str) -> Option<&'static Port> {
    while let [port, others @ ..] = ports {
        if is_same(port.name, name) {
            return Some(port);
        }
        ports = others;
    }
    None
}

const fn contains(mut names: &[&str], name: &str) -> bool {
    while let [first, others @ ..] = names {
        if is_same(first, name) {
            return true;
        }
        names = others;
    }
    false
}

/// `==` on strings cannot be used in a constant yet.
pub(super) const fn is_same(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.as_bytes(), other.as_bytes());
    while let ([a, rest_of_one @ ..], [b, rest_of_other @ ..]) = (one, other) {
        if *a != *b {
            return false;
        }
        (one, other) = (rest_of_one, rest_of_other);
    }
    one.is_empty() && other.is_empty()
}

/// The text of a build error. A constant cannot use `format!`, so it is put together in an array.
struct BuildError {
    bytes: [u8; 1024],
    length: usize,
}

impl BuildError {
    const fn of(mut pieces: &[&str]) -> Self {
        let mut error = Self {
            bytes: [0; 1024],
            length: 0,
        };
        while let [piece, others @ ..] = pieces {
            error = error.with(piece);
            pieces = others;
        }
        error
    }

    /// Appends `piece`, if there is room for all of it.
    const fn with(mut self, piece: &str) -> Self {
        let (_, free) = self.bytes.split_at_mut(self.length);
        if let Some((room, _)) = free.split_at_mut_checked(piece.len()) {
            room.copy_from_slice(piece.as_bytes());
            self.length += piece.len();
        }
        self
    }

    /// Appends "; its inputs are `a`, `b`".
    const fn listing(self, noun: &str, ports: &[Port]) -> Self {
        let [first, others @ ..] = ports else {
            return self.with("; it has no ").with(noun);
        };
        let mut error = self
            .with("; its ")
            .with(noun)
            .with(" are `")
            .with(first.name);
        let mut rest = others;
        while let [port, others @ ..] = rest {
            error = error.with("`, `").with(port.name);
            rest = others;
        }
        error.with("`")
    }

    #[track_caller]
    const fn raise(&self) -> ! {
        match str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(text) => panic!("{}", text),
            Err(_) => unreachable!(),
        }
    }
}

/// A Rust type whose category is known without its schema.
pub trait Categorized {
    /// Its category.
    const CATEGORY: Category;
    /// Whether an input of this type must have a value.
    const NEEDS_VALUE: bool = true;
}

impl<T: Categorized> Categorized for Option<T> {
    const CATEGORY: Category = T::CATEGORY;
    const NEEDS_VALUE: bool = false;
}

impl<T> Categorized for Vec<T> {
    const CATEGORY: Category = Category::List;
}

macro_rules! categorized {
    ($category:ident: $($ty:ty),+) => {$(
        impl Categorized for $ty {
            const CATEGORY: Category = Category::$category;
        }
    )+};
}

categorized!(Boolean: bool);
categorized!(Integer: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
categorized!(Float: f32, f64);
categorized!(Decimal: Decimal);
categorized!(Text: String, &'static str);
