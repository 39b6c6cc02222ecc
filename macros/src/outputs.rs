//! `#[derive(Outputs)]`: a struct's fields as a node's outputs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use serde_derive_internals::attr::TagType;
use serde_derive_internals::{Ctxt, Derive, ast};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields};

use crate::{doc_comment, placeholder};

pub fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let input: DeriveInput = syn::parse2(item)?;
    let DeriveInput {
        ident: name,
        generics,
        data,
        ..
    } = &input;
    let Data::Struct(syn::DataStruct {
        fields: Fields::Named(_) | Fields::Unit,
        ..
    }) = data
    else {
        return Err(syn::Error::new(
            name.span(),
            "`Outputs` needs a struct with named fields, which name the outputs",
        ));
    };
    if let Some(generic) = generics.params.first() {
        return Err(syn::Error::new_spanned(
            generic,
            "outputs cannot be generic: their declaration needs concrete types",
        ));
    }
    let (private, allow) = (crate::private(), placeholder::allow());
    let (keys, fields): (Vec<_>, Vec<_>) = outputs(&input)?.into_iter().unzip();
    let members: Vec<_> = fields
        .iter()
        .filter_map(|field| field.ident.as_ref())
        .collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let descriptions = fields.iter().map(|field| doc_comment::text(&field.attrs));
    let values = members.iter().zip(&types).map(|(member, ty)| {
        let field = quote!(&self.#member);
        quote_spanned!(ty.span()=> <#ty as __tw::Output>::to_json(#field)?)
    });
    Ok(quote! {
        #allow
        const _: () = {
            use #private::{self as __tw, OtherType as _};

            impl __tw::Outputs for #name {
                const PORTS: &'static [__tw::Port] = &[#(__tw::Port::new(#keys, __tw::Probe::<#types>::CATEGORY)),*];

                fn fields() -> ::std::vec::Vec<__tw::plan::Field> {
                    ::std::vec![#(__tw::output_field(#keys, #descriptions, __tw::Probe::<#types>(__tw::PhantomData).output())),*]
                }

                fn values(&self) -> __tw::Result<__tw::JsonObject> {
                    let mut values = __tw::JsonObject::new();
                    #(values.insert(#keys.into(), #values);)*
                    ::core::result::Result::Ok(values)
                }
            }

            __tw::outputs!(#name { #(#keys => #members: #types),* });
        };
    })
}

/// The fields that serde would write, under its names for them, so that a node's result is what a tool's would be.
fn outputs(input: &DeriveInput) -> syn::Result<Vec<(String, &syn::Field)>> {
    const RESHAPES: &str = "`Outputs` follows serde's `rename` and `skip`, but no attribute that changes a value's shape";
    let faults = Ctxt::new();
    let container = ast::Container::from_ast(&faults, input, Derive::Serialize, &input.ident);
    let mut outputs = Vec::new();
    if let Some(ast::Container {
        attrs,
        data: ast::Data::Struct(_, fields),
        ..
    }) = &container
    {
        if attrs.transparent()
            || attrs.type_into().is_some()
            || !matches!(attrs.tag(), TagType::External)
        {
            faults.error_spanned_by(&input.ident, RESHAPES);
        }
        for ast::Field {
            attrs, original, ..
        } in fields
            .iter()
            .filter(|field| !field.attrs.skip_serializing())
        {
            if attrs.flatten() || attrs.serialize_with().is_some() {
                faults.error_spanned_by(&original.ident, RESHAPES);
            }
            outputs.push((attrs.name().serialize_name().value.clone(), *original));
        }
    }
    faults.check().map(|()| outputs)
}
