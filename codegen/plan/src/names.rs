//! The Rust names of the types that a tool needs, and of their fields and variants.
//!
//! The checker looks for collisions among the same names that the generator then writes.

use std::collections::{HashMap, HashSet};

pub use toolwright_names::*;

use crate::{Action, Field, Kind, Returns, RustType, Tool, Type, Union};

/// The fields of a struct. An API's names may differ only in case or punctuation, and are then told apart.
pub fn members(fields: &[Field]) -> Vec<String> {
    let mut taken = HashSet::new();
    let unique = |field: &Field| {
        let name = match field.name.as_str() {
            // Else GitHub's two reactions would be `_1` and `_1_2`.
            "+1" | "-1" if field.ty.is_open => &spelt_out(&field.name),
            name => name,
        };
        let numbered = (2..).map(|n| member(&format!("{name}_{n}")));
        let mut names = [member(name), member(&spelt_out(name))]
            .into_iter()
            .chain(numbered);
        names
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default()
    };
    fields.iter().map(unique).collect()
}

/// `name` with words for the signs that APIs tell names apart by, as in `DateSent<`.
pub fn spelt_out(name: &str) -> String {
    let name = name
        .strip_prefix('-')
        .map_or_else(|| name.to_owned(), |rest| format!("minus_{rest}"));
    let signs = [
        ("+", "plus_"),
        ("<", "_before"),
        (">", "_after"),
        ("@", "at_"),
        ("[]", "_list"),
    ];
    signs
        .iter()
        .fold(name, |name, (sign, word)| name.replace(sign, word))
}

/// The module that has the named types of the API `name`.
pub fn api_module(name: &str) -> String {
    // Generated code, or a derive in it, names these crates.
    match member(name) {
        name if ["toolwright", "std", "core", "serde", "schemars"].contains(&name.as_str()) => {
            name + "_api"
        }
        name => name,
    }
}

/// The variants of a union's enum, and last the one for what an API's document does not list.
pub fn union_variants(union: &Union) -> Vec<String> {
    let names = union.variants.iter().map(|variant| variant.name.clone());
    variants(&names.chain(["other".to_owned()]).collect::<Vec<_>>())
}

/// The variants of an enum. Values that differ only in case or punctuation (`<`, `>`) are numbered.
pub fn variants(values: &[String]) -> Vec<String> {
    let (mut taken, mut numbers) = (HashSet::new(), HashMap::new());
    let unique = |value: &String| {
        let base = pascal(value);
        // The count goes on where it stopped, since thousands of values can have one base.
        let number = numbers.entry(base.clone()).or_insert(1_usize);
        let numbered = std::iter::repeat_with(|| {
            *number += 1;
            format!("{base}{number}")
        });
        std::iter::once(base.clone())
            .chain(numbered)
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default()
    };
    values.iter().map(unique).collect()
}

/// The name of the struct or enum of `field`, a member of what is named `owner`.
pub fn nested(owner: &str, field: &str) -> String {
    format!("{owner}{}", pascal(field).trim_start_matches('_'))
}

/// A struct or enum that the generator writes for a tool.
#[derive(Debug)]
pub struct Generated {
    /// Its Rust name.
    pub name: String,
    /// Its description; empty for a row.
    pub description: String,
    /// What it holds.
    pub shape: TypeShape,
    /// Whether callers can pass it in. A part of an API's reply can be both passed and given.
    pub is_argument: bool,
    /// Whether it is a part of what the tool gives.
    pub is_result: bool,
    /// Whether other tools may have the same one.
    pub is_shared: bool,
}

/// What a [`Generated`] type holds.
#[derive(Clone, Debug)]
pub enum TypeShape {
    /// A struct's fields.
    Struct(Vec<Field>),
    /// An enum's values.
    Enum(Vec<String>),
    /// The values of an enum that has one more variant, for those that are added later.
    OpenEnum(Vec<String>),
    /// The fields of a struct of an API.
    ApiStruct(Vec<Field>),
    /// The values of an enum of an API, which also has one more variant.
    ApiEnum(Vec<String>),
    /// A union, and whether it has one more variant.
    Union(Union, bool),
}

impl TypeShape {
    /// That of `ty`, if it is generated.
    pub fn of(ty: &Type) -> Option<Self> {
        Some(match (&ty.kind, ty.is_open) {
            (Kind::Object(fields), false) => Self::Struct(fields.clone()),
            (Kind::Object(fields), true) => Self::ApiStruct(fields.clone()),
            (Kind::Enum(values), false) => Self::Enum(values.clone()),
            (Kind::Enum(values), true) => Self::ApiEnum(values.clone()),
            (Kind::Union(union), is_open) => Self::Union((**union).clone(), is_open),
            _ => return None,
        })
    }
}

impl Tool {
    /// The node struct's name. Its builder has `Call` after it, its row `Row` and its output `Output`.
    pub fn struct_name(&self) -> String {
        pascal(&self.signature.name)
    }

    /// The name of the struct of a SQL tool's rows.
    pub fn row_name(&self) -> String {
        match &self.action {
            Action::Sql(sql) if let Some(name) = &sql.row => name.clone(),
            _ => format!("{}Row", self.struct_name()),
        }
    }

    /// Every struct and enum that the tool's arguments and result need. A list's items take the list's name.
    pub fn generated_types(&self) -> Vec<Generated> {
        let owner = self.struct_name();
        let mut types = Vec::new();
        for field in self.signature.visible() {
            let name = nested(&owner, &field.name);
            if let Some(kind) = &field.ty.also_takes {
                collect(name.clone(), &(**kind).clone().into(), true, &mut types);
            }
            collect(name, &field.ty, true, &mut types);
        }
        types.extend(self.result_types().into_iter().map(|ty| Generated {
            is_result: true,
            ..ty
        }));
        types
    }

    /// The name and the type of the body of the tool's errors, if it has `errors: true`.
    pub fn error_body(&self) -> Option<(String, &Type)> {
        let Action::Http(http) = &self.action else {
            return None;
        };
        let errors = http.errors.as_ref()?;
        Some((format!("{}ErrorBody", self.struct_name()), &errors.ty))
    }

    fn result_types(&self) -> Vec<Generated> {
        let mut types = Vec::new();
        if let Some((name, ty)) = self.error_body() {
            collect(name, ty, false, &mut types);
        }
        let output = match &self.action {
            Action::Http(_) | Action::Query(_) => &self.output(),
            Action::Native(native) => &native.output,
            Action::Mcp(mcp) => &mcp.output,
            Action::Workflow(workflow) => &workflow.output,
            Action::Vector(_) => return types,
            Action::Sql(sql) => {
                let (is_shared, sql) = (sql.row.is_some(), sql.last());
                if let Some(columns) = sql
                    .columns
                    .as_deref()
                    .filter(|_| sql.returns != Returns::Affected)
                {
                    collect(
                        self.row_name(),
                        &Kind::Object(columns.to_vec()).into(),
                        false,
                        &mut types,
                    );
                    types.iter_mut().for_each(|ty| ty.is_shared |= is_shared);
                }
                return types;
            }
        };
        collect(
            format!("{}Output", self.struct_name()),
            output,
            false,
            &mut types,
        );
        types
    }
}

fn collect(name: String, ty: &Type, is_argument: bool, types: &mut Vec<Generated>) {
    match ty.rust.as_deref() {
        Some(RustType::Enum { name, values }) => {
            let (name, shape) = (name.clone(), TypeShape::OpenEnum(values.clone()));
            return types.push(Generated {
                name,
                description: String::new(),
                shape,
                is_argument,
                is_result: false,
                is_shared: true,
            });
        }
        Some(RustType::Paths { .. }) => return,
        None => {}
    }
    if let Some(shape) = TypeShape::of(ty) {
        let (name, description) = (name.clone(), ty.description.clone());
        types.push(Generated {
            name,
            description,
            shape,
            is_argument,
            is_result: false,
            is_shared: false,
        });
    }
    match &ty.kind {
        Kind::Object(fields) => {
            for field in fields {
                collect(
                    nested(&name, &field.name),
                    &field.ty,
                    is_argument || ty.is_open,
                    types,
                );
            }
        }
        Kind::Union(union) => {
            for (variant, own_name) in union.variants.iter().zip(union_variants(union)) {
                // A union converts both ways, so its variants do.
                collect(nested(&name, &own_name), &variant.ty, true, types);
            }
        }
        Kind::Array(item) => collect(name, item, is_argument, types),
        Kind::Map(value) if ty.is_typed_map() => collect(name, value, is_argument, types),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_never_collide() {
        assert_eq!(
            variants(&["<", ">", "a", "A"].map(String::from)),
            ["Value", "Value2", "A", "A2"]
        );
    }
}
