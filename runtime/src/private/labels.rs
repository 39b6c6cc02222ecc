//! Holds an enum that one tool set has generated to the labels of another set's database, while the program is compiled.

use super::Probe;
use super::ports::is_same;

/// An enum that is generated for a key under `types`.
pub trait Labelled {
    /// The values that its database had.
    const LABELS: &'static [&'static str];
}

impl<T: Labelled> Probe<T> {
    /// The enum's labels.
    pub const LABELS: Option<&'static [&'static str]> = Some(T::LABELS);
}

/// Fails with `message` if an enum's labels are known, and are not those that are `wanted`, in any order.
#[track_caller]
pub const fn assert_labels(labels: Option<&[&str]>, wanted: &[&str], message: &str) {
    let Some(labels) = labels else { return };
    assert!(labels.len() == wanted.len(), "{}", message);
    let mut index = 0;
    while index < wanted.len() {
        // The search starts at the same place, since the compiler limits the steps that a constant takes.
        let mut offset = 0;
        while !is_same(labels[(index + offset) % labels.len()], wanted[index]) {
            offset += 1;
            assert!(offset < labels.len(), "{}", message);
        }
        index += 1;
    }
}
