//! `#[derive(Outputs)]`: a struct's fields as a node's outputs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields};

use crate::{doc_comment, placeholder};

pub fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let DeriveInput { ident: name, generics, data, .. } = syn::parse2(item)?;
    let Data::Struct(syn::DataStruct { fields: fields @ (Fields::Named(_) | Fields::Unit), .. }) = data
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
    let members: Vec<_> = fields.iter().filter_map(|field| field.ident.as_ref()).collect();
    let keys: Vec<_> = members.iter().map(|member| member.unraw().to_string()).collect();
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
