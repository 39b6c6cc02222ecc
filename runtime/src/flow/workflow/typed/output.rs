//! Typed references to what nodes give.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

use serde_json::Value;

use crate::__private::{JsonObject, SingleOutput};
use crate::flow::workflow::Input;
use crate::{Affected, Match, Rows};

/// A node's result of type `T`, or a part of it, to wire into another node.
///
/// It has a method for each field of a generated row or output, and of a `#[derive(Outputs)]` struct:
/// `user.id()`. Where the types differ, `Input::from(output)` leaves the check to `compile`.
pub struct Output<T> {
    path: Path,
    /// What it derefs to. A `T` need not have fields, so their type cannot be named here.
    fields: OnceLock<Box<dyn Any + Send + Sync>>,
    ty: PhantomData<fn() -> T>,
}

/// The node's name, then keys and indexes.
#[derive(Clone, Debug)]
pub struct Path(Vec<String>);

impl Path {
    /// The part under `key`.
    pub fn join<T>(&self, key: &str) -> Output<T> {
        Output::at_path(Self([&self.0[..], &[key.to_owned()]].concat()))
    }
}

/// A type whose [`Output`] has a method for each field.
pub trait HasFields {
    /// What has the methods.
    type Fields: Any + Send + Sync;
    /// The fields of the value at `path`.
    fn fields(path: Path) -> Self::Fields;
}

impl<T: HasFields> HasFields for Box<T> {
    type Fields = T::Fields;

    fn fields(path: Path) -> Self::Fields {
        T::fields(path)
    }
}

impl<T> Output<T> {
    pub(super) fn of_node(name: &str) -> Self {
        Self::at_path(Path(vec![name.to_owned()]))
    }

    fn at_path(path: Path) -> Self {
        Self {
            path,
            fields: OnceLock::new(),
            ty: PhantomData,
        }
    }
}

impl<T> Output<Vec<T>> {
    /// The entry at `index`.
    pub fn at(&self, index: usize) -> Output<T> {
        self.path.join(&index.to_string())
    }

    /// The current entry, for the inputs of a node that runs `for_each` of this list.
    pub fn item(&self) -> Output<T> {
        Output::of_node("item")
    }
}

impl<T> Output<Option<T>> {
    /// The value itself. If it turns out to be null, a node that needs it fails.
    pub fn required(&self) -> Output<T> {
        Output::at_path(self.path.clone())
    }
}

impl Output<Value> {
    /// The part under `key`, of which nothing is known until the workflow runs.
    pub fn get(&self, key: &str) -> Input {
        self.path.join::<Value>(key).into()
    }
}

impl Output<JsonObject> {
    /// The member `key`, of which nothing is known until the workflow runs.
    pub fn get(&self, key: &str) -> Input {
        self.path.join::<Value>(key).into()
    }
}

impl<T: HasFields> Deref for Output<T> {
    type Target = T::Fields;

    fn deref(&self) -> &T::Fields {
        let fields = self
            .fields
            .get_or_init(|| Box::new(T::fields(self.path.clone())));
        fields
            .downcast_ref()
            .expect("only this method fills the cell")
    }
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self::at_path(self.path.clone())
    }
}

impl<T> fmt::Debug for Output<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Output")
            .field(&self.path.0.join("."))
            .finish()
    }
}

/// The node's name, for [`Workflow::add_edge`](crate::workflow::Workflow::add_edge).
impl<T> AsRef<str> for Output<T> {
    fn as_ref(&self) -> &str {
        &self.path.0[0]
    }
}

impl<T> From<&Output<T>> for Input {
    fn from(output: &Output<T>) -> Self {
        Self::path(&output.path.0)
    }
}

impl<T> From<Output<T>> for Input {
    fn from(output: Output<T>) -> Self {
        Self::path(output.path.0)
    }
}

crate::__outputs!(Rows<T> { "rows" => rows: Vec<T>, "truncated" => truncated: bool });
crate::__outputs!(SingleOutput<T> { "result" => result: T });
crate::__outputs!(Affected { "rows_affected" => rows_affected: u64 });
crate::__outputs!(Match {
    "id" => id: String, "text" => text: String, "score" => score: f64, "metadata" => metadata: JsonObject
});
