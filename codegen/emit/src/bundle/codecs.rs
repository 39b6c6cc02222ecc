//! The `Codec`s that convert between the application's types and ours, and the code that applies them.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use toolwright_plan::{Field, Kind, Param, RustType, Tool, Type, names};

use super::types::{Types, own_types};

impl Types<'_> {
    /// The `Codec` of a field, if it or its items have a type of the application's.
    pub(crate) fn codec(&self, field: &Field) -> Option<TokenStream> {
        self.codec_of(&field.ty, field.optional)
    }

    /// The `Codec` of a member of `owner`. One that sends null always has one.
    fn member_codec(&self, field: &Field, owner: &str) -> Option<TokenStream> {
        if !field.ty.sends_null {
            return self.codec(field);
        }
        let ty = self.of_kind(&field.ty, false, &names::nested(owner, &field.name));
        let value = self.codec_of(&field.ty, false);
        let value = value.unwrap_or_else(|| quote!(__tw::codec::Plain<#ty>));
        Some(quote!(__tw::codec::SendsNull<#value>))
    }

    /// The type that a builder's method takes, any other that it takes, and `value.into_arg()` as the runtime takes it.
    pub(crate) fn setter(
        &self,
        field: &Field,
        owner: &str,
    ) -> (TokenStream, Option<TokenStream>, TokenStream) {
        let Some(kind) = &field.ty.also_takes else {
            let (ty, value) = self.given(field, owner, quote!(value.into_arg()));
            return (ty, None, value);
        };
        let mut other = field.clone();
        (other.ty.kind, other.ty.rust) = ((**kind).clone(), None);
        let [(ty, first), (other_ty, second)] =
            [field, &other].map(|field| self.given(field, owner, quote!(value)));
        let value = quote! {
            match value.into_arg() {
                __tw::Either::First(value) => __tw::Either::First(#first),
                __tw::Either::Second(value) => __tw::Either::Second(#second),
            }
        };
        (ty, Some(other_ty), value)
    }

    /// The type in which a builder's method gets `field`, and such a `value` as the runtime takes it.
    fn given(&self, field: &Field, owner: &str, value: TokenStream) -> (TokenStream, TokenStream) {
        if !field.ty.sends_null {
            return (
                self.of_field(field, owner),
                self.plain_value(field, owner, value),
            );
        }
        // To call the method is to send something, so `None` is null.
        let given = quote!(::core::option::Option::Some(#value));
        (
            self.of_kind(&field.ty, true, &names::nested(owner, &field.name)),
            self.plain_value(field, owner, given),
        )
    }

    fn codec_of(&self, ty: &Type, optional: bool) -> Option<TokenStream> {
        let codec = if let Kind::Array(item) = &ty.kind {
            let item = self.codec_of(item, false)?;
            quote!(__tw::codec::List<#item>)
        } else {
            ty.rust.as_ref()?;
            // The application's enum converts to and from the label.
            let plain = self.plain(
                if let Kind::Enum(_) = ty.kind {
                    &Kind::String
                } else {
                    &ty.kind
                },
                "",
            );
            own_types(ty).iter().fold(
                quote!(__tw::codec::Plain<#plain>),
                |inner, own| quote!(__tw::codec::Via<#own, #inner>),
            )
        };
        let optional = optional || (ty.nullable && ty.kind != Kind::Scalar);
        Some(if optional {
            quote!(__tw::codec::Optional<#codec>)
        } else {
            codec
        })
    }

    /// An `OwnType` for each parameter that has, or holds, a type of the application's which can refuse a value.
    pub(crate) fn own_type_checks(&self, tool: &Tool) -> Vec<TokenStream> {
        let can_refuse = |ty: &Type| matches!(ty.rust.as_deref(), Some(RustType::Paths { .. }));
        let mut checks = Vec::new();
        for (index, Param { field, from }) in tool.signature.params.iter().enumerate() {
            // An integer that the context holds as a string has no conversion to the application's integer.
            if !field.ty.has(can_refuse) || from.is_some() && field.ty.kind == Kind::Digits {
                continue;
            }
            let codec = match self.codec(field) {
                Some(codec) => codec,
                // A hidden parameter has no generated struct.
                None if from.is_some() => continue,
                // The struct of a list's items converts its own fields.
                None => {
                    let ty = self.of_field(field, &tool.struct_name());
                    quote!(__tw::codec::Plain<#ty>)
                }
            };
            let (index, key) = (Literal::usize_unsuffixed(index), &field.name);
            let takes_other = field.ty.also_takes.is_some();
            checks.push(quote!(__tw::OwnType {
                index: #index,
                takes_other: #takes_other,
                convert: |value| __tw::codec::through::<#codec>(value, #key),
            }));
        }
        checks
    }

    /// The type of a member as the runtime's macros take it.
    pub(crate) fn with_codec(&self, field: &Field, owner: &str) -> TokenStream {
        let (ty, codec) = (
            self.of_field(field, owner),
            self.member_codec(field, owner).into_iter(),
        );
        quote!(#ty #(where #codec)*)
    }

    /// `value`, which is of the type of `field`, as the runtime takes it.
    pub(crate) fn plain_value(
        &self,
        field: &Field,
        owner: &str,
        value: TokenStream,
    ) -> TokenStream {
        match self.member_codec(field, owner) {
            Some(codec) => quote!(<#codec as __tw::codec::Codec>::plain(#value)),
            None => value,
        }
    }
}
