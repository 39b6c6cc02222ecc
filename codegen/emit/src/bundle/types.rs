//! The Rust type of each value, and the structs and enums that a tool needs.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::quote;
use toolwright_plan::names::{self, Generated, TypeShape};
use toolwright_plan::{Field, Kind, RustType, Type, shortened};

use super::name;
use crate::docs;

/// How one module spells its types.
#[derive(Clone, Copy)]
pub(crate) struct Types<'a> {
    /// Whether a tool is called `string`, `option` or `vec`, so that its struct hides the prelude's type.
    pub hides_prelude: bool,
    /// The user's further derives.
    pub derives: &'a [syn::Path],
    /// The named types that are in a `Box` where a struct or a union holds them.
    pub boxed: Option<&'a HashSet<String>>,
}

impl Types<'_> {
    fn standard(&self, short: TokenStream, full: TokenStream) -> TokenStream {
        if self.hides_prelude { full } else { short }
    }

    pub(crate) fn option(&self, inner: &TokenStream) -> TokenStream {
        let option = self.standard(quote!(Option), quote!(::std::option::Option));
        quote!(#option<#inner>)
    }

    pub(crate) fn vec(&self, item: &TokenStream) -> TokenStream {
        let vec = self.standard(quote!(Vec), quote!(::std::vec::Vec));
        quote!(#vec<#item>)
    }

    /// The type of `ty`. If it is an enum or an object, or a list of them, that is called `generated`.
    pub(crate) fn of(&self, ty: &Type, generated: &str) -> TokenStream {
        self.of_kind(ty, ty.nullable && ty.kind != Kind::Scalar, generated)
    }

    /// The type of a member of `owner`.
    pub(crate) fn of_field(&self, field: &Field, owner: &str) -> TokenStream {
        let generated = names::nested(owner, &field.name);
        if field.ty.sends_null {
            self.option(&self.of_kind(&field.ty, true, &generated))
        } else if field.optional && !field.ty.is_rest {
            self.of_kind(&field.ty, true, &generated)
        } else {
            self.of(&field.ty, &generated)
        }
    }

    pub(super) fn of_kind(&self, ty: &Type, optional: bool, generated: &str) -> TokenStream {
        let ty = own_types(ty).pop().unwrap_or_else(|| match &ty.kind {
            Kind::Map(value) if ty.is_typed_map() => {
                let value = Self {
                    boxed: None,
                    ..*self
                }
                .of(value, generated);
                quote!(::std::collections::BTreeMap<::std::string::String, #value>)
            }
            kind => self.plain(kind, generated),
        });
        if optional { self.option(&ty) } else { ty }
    }

    pub(super) fn plain(&self, kind: &Kind, generated: &str) -> TokenStream {
        let plain = name(kind.rust_name());
        match kind {
            Kind::Boolean | Kind::Integer(_) | Kind::Float32 | Kind::Float => quote!(#plain),
            Kind::String | Kind::Digits => {
                self.standard(quote!(String), quote!(::std::string::String))
            }
            Kind::Any | Kind::Scalar => quote!(toolwright::serde_json::Value),
            Kind::Map(_) => quote!(__tw::JsonObject),
            Kind::Array(item) => self.vec(
                &Self {
                    boxed: None,
                    ..*self
                }
                .of(item, generated),
            ),
            Kind::Named(named) => {
                let segments = named.path.split("::").map(name);
                let path = quote!(#(#segments)::*);
                let is_boxed = self.boxed.is_some_and(|boxed| boxed.contains(&named.path));
                if is_boxed {
                    quote!(::std::boxed::Box<#path>)
                } else {
                    path
                }
            }
            Kind::Enum(_) | Kind::Object(_) | Kind::Union(_) => {
                let generated = name(generated);
                quote!(#generated)
            }
            _ => quote!(toolwright::types::#plain),
        }
    }

    /// A struct with a public field for each of `fields`, without its docs.
    pub(crate) fn structure<'f>(
        &self,
        owner: &str,
        fields: impl Iterator<Item = &'f Field>,
    ) -> TokenStream {
        let fields = fields.map(|field| {
            let (member, ty) = (
                name(&names::member(&field.name)),
                self.of_field(field, owner),
            );
            let (docs, rename) = (field_docs(field), self.rename(&field.name));
            quote!(#docs #rename pub #member: #ty)
        });
        let (owner, derives) = (name(owner), self.derives);
        quote! {
            #[derive(Debug, Clone, PartialEq #(, #derives)*)]
            pub struct #owner { #(#fields,)* }
        }
    }

    /// The JSON key, for the derives that read `#[serde]`.
    pub(crate) fn rename(&self, key: &str) -> Option<TokenStream> {
        let reads_serde =
            |last: &syn::PathSegment| last.ident == "Deserialize" || last.ident == "JsonSchema";
        let is_read = self
            .derives
            .iter()
            .filter_map(|path| path.segments.last())
            .any(reads_serde);
        is_read.then(|| quote!(#[serde(rename = #key)]))
    }

    /// The user's derives, without those that an item has already or cannot have.
    pub(crate) fn derives_but(&self, left_out: &[&str]) -> Vec<&syn::Path> {
        self.derives
            .iter()
            .filter(|path| !left_out.iter().any(|own| path.is_ident(own)))
            .collect()
    }

    pub(crate) fn definition(&self, generated: &Generated, tool: &str) -> TokenStream {
        let part = if generated.is_result {
            "A result"
        } else {
            "An argument"
        };
        let item_docs = docs(
            &generated.description,
            &if generated.is_shared {
                "A type that tools share.".to_owned()
            } else {
                format!("{part} of `{tool}`.")
            },
        );
        let item = self.shaped(&generated.name, &generated.shape, generated.is_argument);
        quote!(#item_docs #item)
    }

    /// A struct or an enum with its impls, and without its docs.
    pub(crate) fn shaped(
        &self,
        own_name: &str,
        shape: &TypeShape,
        is_argument: bool,
    ) -> TokenStream {
        let ty = name(own_name);
        match shape {
            TypeShape::ApiStruct(fields) => self.api_struct(own_name, fields),
            TypeShape::Union(union, is_open) => self.union(own_name, union, *is_open),
            TypeShape::Struct(fields) => {
                let structure = self.structure(own_name, fields.iter());
                let direction = is_argument.then(|| quote!(argument));
                let keys = fields.iter().map(|field| {
                    let (member, key) = (name(&names::member(&field.name)), &field.name);
                    let (presence, ty) = (
                        field.optional.then(|| quote!(as optional)),
                        self.with_codec(field, own_name),
                    );
                    quote!(#key #presence => #member: #ty)
                });
                quote! {
                    #structure
                    __tw::record!(#direction #ty { #(#keys),* });
                }
            }
            TypeShape::OpenEnum(values) | TypeShape::ApiEnum(values) => {
                let mut variants: Vec<_> =
                    names::variants(&[&values[..], &["other".into()]].concat())
                        .iter()
                        .map(|variant| name(variant))
                        .collect();
                let other = variants.pop();
                let variant_docs = values.iter().map(|value| docs(&format!("{value:?}"), ""));
                let renames = values.iter().map(|value| self.rename(value));
                let untagged = self.rename("").map(|_| quote!(#[serde(untagged)]));
                let derives = self.derives_but(&["Eq", "Hash", "Default", "Copy"]);
                let (impls, other_docs) = match shape {
                    TypeShape::ApiEnum(_) => (
                        quote!(api_enumeration),
                        " A value that the API's document does not list.",
                    ),
                    _ => (
                        quote!(open_enumeration),
                        " A value that the database has gained since.",
                    ),
                };
                quote! {
                    #[derive(Debug, Clone, PartialEq, Eq, Hash #(, #derives)*)]
                    pub enum #ty {
                        #(#variant_docs #renames #variants,)*
                        #[doc = #other_docs]
                        #untagged
                        #other(::std::string::String),
                    }
                    __tw::#impls!(#ty, #other { #(#values => #variants),* });
                }
            }
            TypeShape::Enum(values) => {
                let variants: Vec<_> = names::variants(values)
                    .iter()
                    .map(|variant| name(variant))
                    .collect();
                let variant_docs = values.iter().map(|value| docs(&format!("{value:?}"), ""));
                let renames = values.iter().map(|value| self.rename(value));
                let derives = self.derives_but(&["Eq", "Hash", "Default"]);
                quote! {
                    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash #(, #derives)*)]
                    pub enum #ty { #(#variant_docs #renames #variants,)* }
                    __tw::enumeration!(#ty { #(#values => #variants),* });
                }
            }
        }
    }
}

/// The application's types for `ty`, each of which wraps the one before.
pub(super) fn own_types(ty: &Type) -> Vec<TokenStream> {
    let parse = |path: &String| {
        syn::parse_str::<syn::Type>(path)
            .map_or_else(|error| error.to_compile_error(), |ty| quote!(#ty))
    };
    match ty.rust.as_deref() {
        Some(RustType::Paths { paths, .. }) => paths.iter().map(parse).collect(),
        Some(RustType::Enum { name, .. }) => vec![parse(name)],
        None => Vec::new(),
    }
}

/// What a value of `kind` is, cut short, since many fields can share one enum of many values.
pub(crate) fn in_words(kind: &Kind) -> String {
    const MOST_VALUES: usize = 60;
    match kind {
        Kind::Named(named) => in_words(&named.definition().ty().kind),
        Kind::Enum(values) if values.len() > MOST_VALUES => {
            format!("one of {} values", values.len())
        }
        _ => shortened(&kind.to_string(), 2000).into_owned(),
    }
}

pub(crate) fn field_docs(field: &Field) -> TokenStream {
    let described = match (field.ty.description.trim(), &field.ty.origin.0) {
        ("", Some(origin)) => format!("From `{origin}`."),
        ("", None) => format!("`{}`: {}.", field.name, in_words(&field.ty.kind)),
        (text, Some(origin)) => format!("{text}\n\nFrom `{origin}`."),
        (text, None) => text.to_owned(),
    };
    let default = field
        .default
        .as_ref()
        .map(|default| format!("\n\nLeft out, it is {default}."));
    docs(&format!("{described}{}", default.unwrap_or_default()), "")
}
