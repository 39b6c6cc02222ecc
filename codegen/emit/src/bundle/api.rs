//! The types of APIs: a module for each API, and the structs, enums and unions in it.

use std::collections::{BTreeMap, HashMap, HashSet};

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use toolwright_plan::names::{self, Shape};
use toolwright_plan::{Definitions, Field, Kind, Type, Union};

use super::name;
use super::types::{Types, field_docs};
use crate::docs;

/// The module of each API. A type that belongs to one tool is also beside that tool, unless its name is `taken`.
pub(crate) fn modules(
    definitions: &Definitions,
    derives: &[syn::Path],
    mut taken: HashSet<String>,
) -> Vec<TokenStream> {
    let mut recursive = HashMap::new();
    let mut by_module = BTreeMap::<_, Vec<_>>::new();
    for (path, definition) in &definitions.0 {
        is_recursive(path, definition.ty(), &mut recursive);
        let (module, own_name) = path.split_once("::").unwrap_or_default();
        by_module.entry(module).or_default().push((own_name, definition));
    }
    let boxed: HashSet<_> = recursive.into_iter().filter_map(|(path, is)| is.then_some(path)).collect();
    let module =
        |(module, definitions): (&str, Vec<(&str, &std::sync::Arc<toolwright_plan::Definition>)>)| {
            let hides_prelude =
                definitions.iter().any(|(name, _)| ["String", "Option", "Vec"].contains(name));
            let types = Types { hides_prelude, derives, boxed: Some(&boxed) };
            let items = definitions.iter().filter_map(|(own_name, definition)| {
                let item_docs = docs(&definition.ty().description, "A type of the API.");
                let item = types.shaped(own_name, &Shape::of(definition.ty())?, true);
                Some(quote!(#item_docs #item))
            });
            let items: TokenStream = items.collect();
            let of_tools =
                definitions.iter().filter(|(name, it)| it.is_of_tool && taken.insert((*name).to_owned()));
            let of_tools = of_tools.map(|(own_name, _)| name(own_name));
            let (module_docs, module) =
                (docs("", &format!("The types of the API `{module}`.")), name(module));
            quote! {
                #module_docs
                pub mod #module {
                    use super::{#module, __tw, toolwright};
                    #items
                }
                pub use self::#module::{#(#of_tools),*};
            }
        };
    by_module.into_iter().map(module).collect()
}

/// Whether a type holds itself with no list or map in between, or holds one that does. Those need a `Box`.
fn is_recursive(path: &str, ty: &Type, known: &mut HashMap<String, bool>) -> bool {
    if let Some(is) = known.get(path) {
        return *is;
    }
    // To meet it again before this is corrected is to have found a cycle.
    known.insert(path.to_owned(), true);
    let is = ty.kind.children().into_iter().any(|child| match &child.kind {
        Kind::Named(named) => is_recursive(&named.path, named.definition().ty(), known),
        _ => false,
    });
    known.insert(path.to_owned(), is);
    is
}

impl Types<'_> {
    /// A struct of an API. It mostly has many optional fields, so it gets a `new` that takes the others.
    pub(crate) fn api_struct(&self, owner: &str, fields: &[Field]) -> TokenStream {
        let members: Vec<_> = names::members(fields).iter().map(|member| name(member)).collect();
        let types: Vec<_> = fields.iter().map(|field| self.of_field(field, owner)).collect();
        let attributes = fields.iter().map(|field| {
            let rename = self.rename(&field.name);
            let serde = if field.ty.is_rest { rename.map(|_| quote!(#[serde(flatten)])) } else { rename };
            let docs = field_docs(field);
            quote!(#docs #serde)
        });
        let keys = fields.iter().map(|field| &field.name);
        let presences = fields.iter().map(|field| match field {
            _ if field.ty.is_rest => quote!(rest),
            Field { optional: true, .. } => quote!(optional),
            Field { optional: false, .. } => quote!(required),
        });
        let is_needed = |field: &Field| !field.optional && !field.ty.is_rest && !field.ty.nullable;
        let all = || fields.iter().zip(&members).zip(&types);
        let needed = all().filter(|((field, _), _)| is_needed(field));
        let needed = needed.map(|((_, member), ty)| quote!(#member: impl __tw::IntoArg<#ty>));
        let values = all().map(|((field, member), _)| match is_needed(field) {
            true => quote!(#member: __tw::IntoArg::into_arg(#member)),
            false => quote!(#member: ::core::default::Default::default()),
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
        let other = own_names.pop().filter(|_| is_open).map(|other| name(&other));
        let each = || union.variants.iter().zip(&own_names);
        let mut types: Vec<_> =
            each().map(|(variant, own_name)| self.of(&variant.ty, &names::nested(owner, own_name))).collect();
        let mut variant_docs: Vec<_> = each()
            .map(|(variant, own_name)| docs(&variant.ty.description, &format!("`{own_name}`.")))
            .collect();
        let mut variants: Vec<_> = own_names.iter().map(|own_name| name(own_name)).collect();
        if let Some(other) = other {
            variants.push(other);
            types.push(quote!(toolwright::serde_json::Value));
            variant_docs.push(docs("", "What a reply has that the API's document does not list."));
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
