//! The builder that a placeholder returns: one method for each argument, then `call`.
//!
//! It has a type parameter for each argument, `Unset` or `Set`, so a missing or repeated one does not compile.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;

/// A builder to emit. Its code expects the runtime's private module as `__tw`, and [`state_traits`] in scope.
pub struct Builder {
    /// The struct's name.
    pub name: Ident,
    /// Its methods.
    pub setters: Vec<Setter>,
    /// What `call` gives.
    pub output: TokenStream,
    /// The body of `call`, which sees `self.arguments` and `cx`.
    pub call: TokenStream,
}

/// One named argument.
pub struct Setter {
    /// The method's name.
    pub name: Ident,
    /// Its doc attributes.
    pub docs: TokenStream,
    /// The type that it takes.
    pub ty: TokenStream,
    /// Whether `call` needs it.
    pub required: bool,
    /// The new `self.arguments`, given the `impl IntoArg` called `value`.
    pub store: TokenStream,
}

impl Builder {
    fn states(&self) -> Vec<Ident> {
        (0..self.setters.len()).map(|index| format_ident!("_A{index}")).collect()
    }

    /// The struct, without its visibility. `private` is the path of the runtime's private module.
    pub fn declaration(&self, private: &TokenStream, arguments: &TokenStream) -> TokenStream {
        let (name, states) = (&self.name, self.states());
        quote! {
            struct #name<#(#states = #private::Unset),*> {
                arguments: #arguments,
                state: #private::PhantomData<(#(#states,)*)>,
            }
        }
    }

    /// A builder with nothing set.
    pub fn construct(&self, arguments: &TokenStream) -> TokenStream {
        let name = &self.name;
        quote!(#name { arguments: #arguments, state: __tw::PhantomData })
    }

    /// The `impl` block.
    pub fn methods(&self) -> TokenStream {
        let (Self { name: builder, output, call, .. }, states) = (self, self.states());
        let setters = self.setters.iter().zip(&states).map(|(Setter { name, docs, ty, store, .. }, own)| {
            let after = states
                .iter()
                .map(|state| if state == own { quote!(__tw::Set) } else { state.to_token_stream() });
            let built = self.construct(store);
            quote! {
                #docs
                pub fn #name(self, value: impl __tw::IntoArg<#ty>) -> #builder<#(#after),*>
                where
                    #own: __unset::#name,
                {
                    #built
                }
            }
        });
        let required = self.setters.iter().zip(&states).filter(|(setter, _)| setter.required);
        let given = required.map(|(Setter { name, .. }, state)| quote!(#state: __given::#name));
        quote! {
            impl<#(#states),*> #builder<#(#states),*> {
                #(#setters)*

                /// Runs the tool.
                #[inline]
                pub fn call(self, cx: &__tw::ToolContext) -> __tw::Call<'_, #output>
                where
                    #(#given,)*
                {
                    #call
                }
            }
        }
    }
}

/// The modules `__given` and `__unset`: for each argument's name a trait, which words the compiler's error.
pub fn state_traits<'a>(private: &TokenStream, names: impl IntoIterator<Item = &'a Ident>) -> TokenStream {
    let (given, unset): (Vec<_>, Vec<_>) = names
        .into_iter()
        .map(|name| {
            let plain = name.unraw();
            let (missing, add) =
                (format!("missing argument `{plain}`"), format!("give `{plain}` before this call"));
            let (twice, again) = (format!("the argument `{plain}` is given twice"), "given again here");
            let given = quote! {
                #[diagnostic::on_unimplemented(message = #missing, label = #add)]
                pub trait #name {}
                #[diagnostic::do_not_recommend]
                impl #name for #private::Set {}
            };
            let unset = quote! {
                #[diagnostic::on_unimplemented(message = #twice, label = #again)]
                pub trait #name {}
                #[diagnostic::do_not_recommend]
                impl #name for #private::Unset {}
            };
            (given, unset)
        })
        .unzip();
    quote! {
        mod __given { #(#given)* }
        mod __unset { #(#unset)* }
    }
}
