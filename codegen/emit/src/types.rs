//! The Rust type of each value, and the structs and enums that a tool needs.

use proc_macro2::TokenStream;
use quote::quote;
use toolwright_plan::names::{self, Generated, Shape};
use toolwright_plan::{Field, Kind, RustType, Type};

use crate::{docs, name};

/// How one module spells its types.
pub(crate) struct Types<'a> {
    /// Whether a tool is called `string`, `option` or `vec`, so that its struct hides the prelude's type.
    pub hides_prelude: bool,
    /// The user's further derives.
    pub derives: &'a [syn::Path],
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
        if field.optional {
            self.of_kind(&field.ty, true, &generated)
        } else {
            self.of(&field.ty, &generated)
        }
    }

    fn of_kind(&self, ty: &Type, optional: bool, generated: &str) -> TokenStream {
        let ty = own_types(ty).pop().unwrap_or_else(|| self.plain(&ty.kind, generated));
        if optional { self.option(&ty) } else { ty }
    }

    /// The `Codec` of a field, if it or its items have a type of the application's.
    pub(crate) fn codec(&self, field: &Field) -> Option<TokenStream> {
        self.codec_of(&field.ty, field.optional)
    }

    fn codec_of(&self, ty: &Type, optional: bool) -> Option<TokenStream> {
        let codec = if let Kind::Array(item) = &ty.kind {
            let item = self.codec_of(item, false)?;
            quote!(__tw::codec::List<#item>)
        } else {
            ty.rust.as_ref()?;
            // The application's enum converts to and from the label.
            let plain = self.plain(if let Kind::Enum(_) = ty.kind { &Kind::String } else { &ty.kind }, "");
            own_types(ty)
                .iter()
                .fold(quote!(__tw::codec::Plain<#plain>), |inner, own| quote!(__tw::codec::Via<#own, #inner>))
        };
        let optional = optional || (ty.nullable && ty.kind != Kind::Scalar);
        Some(if optional { quote!(__tw::codec::Optional<#codec>) } else { codec })
    }

    /// The type of a member as the runtime's macros take it.
    pub(crate) fn with_codec(&self, field: &Field, owner: &str) -> TokenStream {
        let (ty, codec) = (self.of_field(field, owner), self.codec(field).into_iter());
        quote!(#ty #(where #codec)*)
    }

    /// `value`, which is of the type of `field`, as the runtime takes it.
    pub(crate) fn to_plain(&self, field: &Field, value: TokenStream) -> TokenStream {
        match self.codec(field) {
            Some(codec) => quote!(<#codec as __tw::codec::Codec>::plain(#value)),
            None => value,
        }
    }

    fn plain(&self, kind: &Kind, generated: &str) -> TokenStream {
        let plain = name(kind.rust_name());
        match kind {
            Kind::Boolean | Kind::Integer(_) | Kind::Float32 | Kind::Float => quote!(#plain),
            Kind::String | Kind::Digits => self.standard(quote!(String), quote!(::std::string::String)),
            Kind::Any | Kind::Scalar => quote!(toolwright::serde_json::Value),
            Kind::Map(_) => quote!(__tw::JsonObject),
            Kind::Array(item) => self.vec(&self.of(item, generated)),
            Kind::Enum(_) | Kind::Object(_) => {
                let generated = name(generated);
                quote!(#generated)
            }
            _ => quote!(toolwright::types::#plain),
        }
    }

    /// A struct with a public field for each of `fields`, without its docs.
    pub(crate) fn structure<'f>(&self, owner: &str, fields: impl Iterator<Item = &'f Field>) -> TokenStream {
        let fields = fields.map(|field| {
            let (member, ty) = (name(&names::member(&field.name)), self.of_field(field, owner));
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
    fn rename(&self, key: &str) -> Option<TokenStream> {
        let reads_serde = |last: &syn::PathSegment| last.ident == "Deserialize" || last.ident == "JsonSchema";
        let is_read = self.derives.iter().filter_map(|path| path.segments.last()).any(reads_serde);
        is_read.then(|| quote!(#[serde(rename = #key)]))
    }

    pub(crate) fn definition(&self, generated: &Generated<'_>, tool: &str) -> TokenStream {
        let part = if generated.is_argument { "An argument" } else { "A result" };
        let item_docs = docs(
            generated.description,
            &if generated.is_shared {
                "A type that tools share.".to_owned()
            } else {
                format!("{part} of `{tool}`.")
            },
        );
        let ty = name(&generated.name);
        match generated.shape {
            Shape::Struct(fields) => {
                let structure = self.structure(&generated.name, fields.iter());
                let direction = generated.is_argument.then(|| quote!(argument));
                let keys = fields.iter().map(|field| {
                    let (member, key) = (name(&names::member(&field.name)), &field.name);
                    let (presence, ty) = (
                        field.optional.then(|| quote!(as optional)),
                        self.with_codec(field, &generated.name),
                    );
                    quote!(#key #presence => #member: #ty)
                });
                quote! {
                    #item_docs
                    #structure
                    __tw::record!(#direction #ty { #(#keys),* });
                }
            }
            Shape::OpenEnum(values) => {
                let mut variants: Vec<_> = names::variants(&[values, &["other".into()]].concat())
                    .iter()
                    .map(|variant| name(variant))
                    .collect();
                let other = variants.pop();
                let variant_docs = values.iter().map(|value| docs(&format!("{value:?}"), ""));
                let renames = values.iter().map(|value| self.rename(value));
                let untagged = self.rename("").map(|_| quote!(#[serde(untagged)]));
                let derives = self
                    .derives
                    .iter()
                    .filter(|path| !["Eq", "Hash", "Default", "Copy"].iter().any(|own| path.is_ident(own)));
                quote! {
                    #item_docs
                    #[derive(Debug, Clone, PartialEq, Eq, Hash #(, #derives)*)]
                    pub enum #ty {
                        #(#variant_docs #renames #variants,)*
                        /// A value that the database has gained since.
                        #untagged
                        #other(::std::string::String),
                    }
                    __tw::open_enumeration!(#ty, #other { #(#values => #variants),* });
                }
            }
            Shape::Enum(values) => {
                let variants: Vec<_> = names::variants(values).iter().map(|variant| name(variant)).collect();
                let variant_docs = values.iter().map(|value| docs(&format!("{value:?}"), ""));
                let renames = values.iter().map(|value| self.rename(value));
                let has_already = |path: &&syn::Path| path.is_ident("Eq") || path.is_ident("Hash");
                let derives =
                    self.derives.iter().filter(|path| !has_already(path) && !path.is_ident("Default"));
                quote! {
                    #item_docs
                    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash #(, #derives)*)]
                    pub enum #ty { #(#variant_docs #renames #variants,)* }
                    __tw::enumeration!(#ty { #(#values => #variants),* });
                }
            }
        }
    }
}

/// The application's types for `ty`, each of which wraps the one before.
fn own_types(ty: &Type) -> Vec<TokenStream> {
    let parse = |path: &String| {
        syn::parse_str::<syn::Type>(path).map_or_else(|error| error.to_compile_error(), |ty| quote!(#ty))
    };
    match ty.rust.as_deref() {
        Some(RustType::Paths(paths)) => paths.iter().map(parse).collect(),
        Some(RustType::Enum { name, .. }) => vec![parse(name)],
        None => Vec::new(),
    }
}

pub(crate) fn field_docs(field: &Field) -> TokenStream {
    let described =
        if field.ty.description.is_empty() { &format!("{:?}.", field.name) } else { &field.ty.description };
    let default = field.default.as_ref().map(|default| format!("\n\nLeft out, it is {default}."));
    docs(&format!("{}{}", described.trim(), default.unwrap_or_default()), "")
}
