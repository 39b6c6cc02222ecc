//! The builder that a placeholder returns: one method for each argument, then `call`.
//!
//! It has a type parameter for each argument, `Unset` or `Set`, so a missing or repeated one does not compile.

use proc_macro2::{Ident, Span, TokenStream};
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
    /// For a SQL tool, the kind of database whose connections `call_in` takes.
    pub database: Option<TokenStream>,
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

    /// The method `call_in` of a SQL tool, for an expression that gives its arguments and a `where` clause.
    pub fn call_in(&self, arguments: &TokenStream, clause: &TokenStream) -> Option<TokenStream> {
        let (database, output) = (self.database.as_ref()?, &self.output);
        Some(quote! {
            /// Runs the tool in the application's sqlx transaction, under a savepoint, or on its connection.
            #[inline]
            pub fn call_in<'a>(self, connection: &'a mut impl __tw::Connection<#database>, cx: &'a __tw::ToolContext) -> __tw::Call<'a, #output>
            #clause
            {
                #arguments.call_in(connection, cx)
            }
        })
    }

    /// The `impl` block.
    pub fn methods(&self) -> TokenStream {
        let (Self { name: builder, output, call, .. }, states) = (self, self.states());
        let setters = self.setters.iter().zip(&states).map(|(Setter { name, docs, ty, store, .. }, own)| {
            let after = states
                .iter()
                .map(|state| if state == own { quote!(__tw::Set) } else { state.to_token_stream() });
            let (built, lacks) = (self.construct(store), lacks(name));
            quote! {
                #docs
                pub fn #name(self, value: impl __tw::IntoArg<#ty>) -> #builder<#(#after),*>
                where
                    #own: __state::#lacks,
                {
                    #built
                }
            }
        });
        let required = self.setters.iter().zip(&states).filter(|(setter, _)| setter.required);
        let given = required.map(|(Setter { name, .. }, state)| {
            let has = has(name);
            quote!(#state: __state::#has)
        });
        let given = quote!(where #(#given,)*);
        // An argument of that name keeps its method.
        let call_in = self
            .call_in(&quote!(self.arguments), &given)
            .filter(|_| self.setters.iter().all(|setter| setter.name != "call_in"));
        quote! {
            impl<#(#states),*> #builder<#(#states),*> {
                #(#setters)*

                /// Runs the tool.
                #[inline]
                pub fn call(self, cx: &__tw::ToolContext) -> __tw::Call<'_, #output>
                #given
                {
                    #call
                }
                #call_in
            }
        }
    }
}

fn has(argument: &Ident) -> Ident {
    format_ident!("has_{}", argument, span = Span::call_site())
}

fn lacks(argument: &Ident) -> Ident {
    format_ident!("lacks_{}", argument, span = Span::call_site())
}

/// The module `__state`: two traits for each argument's name, which word the compiler's errors.
pub fn state_traits<'a>(private: &TokenStream, names: impl IntoIterator<Item = &'a Ident>) -> TokenStream {
    let traits = names.into_iter().map(|name| {
        let (plain, has, lacks) = (name.unraw(), has(name), lacks(name));
        let (missing, add) =
            (format!("missing argument `{plain}`"), format!("give `{plain}` before this call"));
        let twice = format!("the argument `{plain}` is given twice");
        quote! {
            #[diagnostic::on_unimplemented(message = #missing, label = #add)]
            pub trait #has {}
            #[diagnostic::do_not_recommend]
            impl #has for #private::Set {}
            #[diagnostic::on_unimplemented(message = #twice, label = "given again here")]
            pub trait #lacks {}
            #[diagnostic::do_not_recommend]
            impl #lacks for #private::Unset {}
        }
    });
    quote!(mod __state { #(#traits)* })
}
