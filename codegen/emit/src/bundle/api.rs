//! The types of APIs: a module for each API, and the structs, enums and unions in it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use toolwright_plan::names::{self, TypeShape};
use toolwright_plan::{Definition, Definitions, Field, Kind, Tool, Union};

use super::name;
use super::types::{Types, field_docs};
use crate::docs;

/// The module of an API's types. It can have many thousands, so they are made one at a time.
pub struct ApiModule<'a> {
    name: &'a str,
    types: Vec<(&'a str, &'a Definition)>,
    /// The types that are also beside their tools.
    exported: Vec<&'a str>,
    boxed: Rc<HashSet<String>>,
    derives: &'a [syn::Path],
}

/// The module of each API. A type that belongs to one tool is also beside that tool, unless its name is `taken`.
pub(crate) fn modules<'a>(
    definitions: &'a Definitions,
    derives: &'a [syn::Path],
    mut taken: HashSet<String>,
) -> Vec<ApiModule<'a>> {
    let boxed = Rc::new(recursive(definitions));
    let mut modules = BTreeMap::new();
    for (path, definition) in &definitions.0 {
        let (name, own_name) = path.split_once("::").unwrap_or_default();
        let module = modules.entry(name).or_insert_with(|| ApiModule {
            name,
            types: Vec::new(),
            exported: Vec::new(),
            boxed: boxed.clone(),
            derives,
        });
        module.types.push((own_name, &**definition));
    }
    for module in modules.values_mut() {
        for (own_name, definition) in &module.types {
            if definition.is_of_tool && taken.insert((*own_name).to_owned()) {
                module.exported.push(own_name);
            }
        }
    }
    modules.into_values().collect()
}

impl ApiModule<'_> {
    /// Its name in Rust.
    pub fn name(&self) -> Ident {
        name(self.name)
    }

    /// The items inside it, group by group.
    pub fn items(&self) -> impl Iterator<Item = TokenStream> {
        let module = self.name();
        let hides_prelude = self
            .types
            .iter()
            .any(|(name, _)| ["String", "Option", "Vec"].contains(name));
        let types = Types {
            hides_prelude,
            derives: self.derives,
            boxed: Some(&self.boxed),
        };
        let items = self.types.iter().filter_map(move |(own_name, definition)| {
            let item_docs = docs(&definition.ty().description, "A type of the API.");
            let item = types.shaped(own_name, &TypeShape::of(definition.ty())?, true);
            Some(quote!(#item_docs #item))
        });
        std::iter::once(quote!(use super::{#module, __tw, toolwright};)).chain(items)
    }

    /// The item that puts some of its types beside their tools.
    pub fn exports(&self) -> TokenStream {
        let (module, exported) = (
            self.name(),
            self.exported.iter().map(|own_name| name(own_name)),
        );
        quote!(pub use self::#module::{#(#exported),*};)
    }
}

/// The function that reads an error's body, for a tool with `errors: true`.
pub(crate) fn error_body_reader(tool: &Tool, types: &Types<'_>) -> Option<TokenStream> {
    let body = name(&tool.error_body()?.0);
    let placeholder = name(&names::placeholder(&tool.signature.name));
    let result = types.option(&quote!(Self));
    Some(quote! {
        impl #body {
            /// The body of an error of this tool. It is `None` if the error has no JSON, or none that this type can hold.
            pub fn of(error: &toolwright::Error) -> #result {
                __plan::#placeholder.error_body(error)
            }
        }
    })
}

/// The types that hold themselves with no list or map in between, or hold one that does. Those need a `Box`.
///
/// They are what is left once each type has been struck off that holds only types which have been.
fn recursive(definitions: &Definitions) -> HashSet<String> {
    let mut held_counts = HashMap::<&str, usize>::new();
    let mut holders = HashMap::<&str, Vec<&str>>::new();
    let mut to_strike = Vec::new();
    for (path, definition) in &definitions.0 {
        for child in definition.ty().kind.children() {
            if let Kind::Named(held) = &child.kind {
                *held_counts.entry(path).or_default() += 1;
                holders.entry(&held.path).or_default().push(path);
            }
        }
        if !held_counts.contains_key(path.as_str()) {
            to_strike.push(path.as_str());
        }
    }
    while let Some(struck) = to_strike.pop() {
        for holder in holders.remove(struck).unwrap_or_default() {
            let count = held_counts.entry(holder).or_default();
            *count -= 1;
            if *count == 0 {
                to_strike.push(holder);
            }
        }
    }
    held_counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(path, _)| path.to_owned())
        .collect()
}

impl Types<'_> {
    /// A struct of an API. It mostly has many optional fields, so it gets a `new` that takes the others.
    pub(crate) fn api_struct(&self, owner: &str, fields: &[Field]) -> TokenStream {
        let members: Vec<_> = names::members(fields)
            .iter()
            .map(|member| name(member))
            .collect();
        let types: Vec<_> = fields
            .iter()
            .map(|field| self.of_field(field, owner))
            .collect();
        let attributes = fields.iter().map(|field| {
            let rename = self.rename(&field.name);
            let serde = if field.ty.is_rest {
                rename.map(|_| quote!(#[serde(flatten)]))
            } else {
                rename
            };
            let docs = field_docs(field);
            quote!(#docs #serde)
        });
        let keys = fields.iter().map(|field| &field.name);
        let presences = fields.iter().map(|field| match field {
            _ if field.ty.is_rest => quote!(rest),
            Field { optional: true, .. } => quote!(optional),
            Field {
                optional: false, ..
            } => quote!(required),
        });
        let is_needed = |field: &Field| !field.optional && !field.ty.is_rest && !field.ty.nullable;
        let all = || fields.iter().zip(&members).zip(&types);
        let needed = all().filter(|((field, _), _)| is_needed(field));
        let needed = needed.map(|((_, member), ty)| quote!(#member: impl __tw::IntoArg<#ty>));
        let values = all().map(|((field, member), _)| {
            if is_needed(field) {
                quote!(#member: __tw::IntoArg::into_arg(#member))
            } else {
                quote!(#member: ::core::default::Default::default())
            }
        });
        let default = (!fields.iter().any(is_needed)).then(|| quote!(, Default));
        let (owner, derives) = (name(owner), self.derives_but(&["Default"]));
        quote! {
            #[derive(Debug, Clone, PartialEq #default #(, #derives)*)]
            pub struct #owner { #(#attributes pub #members: #types,)* }

            impl #owner {
                /// One with only the fields that it must have.
                #[inline]
                pub fn new(#(#needed),*) -> Self {
                    Self { #(#values),* }
                }
            }
            __tw::api_record!(#owner { #(#keys as #presences => #members: #types),* });
        }
    }

    /// The enum of a union.
    pub(crate) fn union(&self, owner: &str, union: &Union, is_open: bool) -> TokenStream {
        let mut own_names = names::union_variants(union);
        let other = own_names
            .pop()
            .filter(|_| is_open)
            .map(|other| name(&other));
        let each = || union.variants.iter().zip(&own_names);
        let mut types: Vec<_> = each()
            .map(|(variant, own_name)| self.of(&variant.ty, &names::nested(owner, own_name)))
            .collect();
        let mut variant_docs: Vec<_> = each()
            .map(|(variant, own_name)| docs(&variant.ty.description, &format!("`{own_name}`.")))
            .collect();
        let mut variants: Vec<_> = own_names.iter().map(|own_name| name(own_name)).collect();
        if let Some(other) = other {
            variants.push(other);
            types.push(quote!(toolwright::serde_json::Value));
            variant_docs.push(docs(
                "",
                "What a reply has that the API's document does not list.",
            ));
        }
        let indexes = (0..variants.len()).map(Literal::usize_unsuffixed);
        let untagged = self.rename("").map(|_| quote!(#[serde(untagged)]));
        let (owner, derives) = (name(owner), self.derives_but(&["Default"]));
        quote! {
            #[derive(Debug, Clone, PartialEq #(, #derives)*)]
            #untagged
            pub enum #owner { #(#variant_docs #variants(#types),)* }
            __tw::union!(#owner { #(#indexes => #variants),* });
        }
    }
}
