//! The builder that a placeholder returns: one method for each argument, then `call`.
//!
//! It has a type parameter for each argument, `Unset` or `Set`, so a missing or repeated one does not compile.
//! Each method names all of them, which is quadratic, so with many arguments one parameter holds a tree of the states.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;

/// The most arguments that have a type parameter each.
const FEW_ARGUMENTS: usize = 16;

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
    /// For a SQL tool or a flow with a transaction, the kind of database whose connections `call_in` takes.
    pub database: Option<TokenStream>,
    /// For a SQL tool that returns many rows, the type of those that `stream` gives.
    pub row: Option<TokenStream>,
    /// Whether it is of a durable workflow, which has `start`.
    pub is_durable: bool,
}

/// One named argument.
pub struct Setter {
    /// The method's name.
    pub name: Ident,
    /// Its doc attributes.
    pub docs: TokenStream,
    /// The type that it takes.
    pub ty: TokenStream,
    /// Another type that it takes. `value.into_arg()` is then an `Either`.
    pub other_ty: Option<TokenStream>,
    /// Whether `call` needs it.
    pub required: bool,
    /// The new `self.arguments`, given the `impl IntoArg` called `value`.
    pub store: TokenStream,
}

impl Builder {
    fn has_tree(&self) -> bool {
        self.setters.len() > FEW_ARGUMENTS
    }

    /// Its type parameters.
    fn states(&self) -> Vec<Ident> {
        if self.has_tree() {
            return vec![format_ident!("_Given")];
        }
        (0..self.setters.len())
            .map(|index| format_ident!("_A{index}"))
            .collect()
    }

    /// The bound which says that the state of the argument at `index` has `state_trait`.
    fn bound(&self, index: usize, state_trait: &Ident) -> TokenStream {
        if !self.has_tree() {
            let state = &self.states()[index];
            return quote!(#state: __state::#state_trait);
        }
        // The bits of the index are the way to its leaf.
        let levels = self.setters.len().next_power_of_two().ilog2();
        let mut way = TokenStream::new();
        for level in 0..levels {
            let turn = if index >> level & 1 == 0 {
                quote!(__tw::L)
            } else {
                quote!(__tw::R)
            };
            way = if level == 0 {
                turn
            } else {
                quote!(#turn<#way>)
            };
        }
        quote!(_Given: __tw::Leaf<#way, State: __state::#state_trait>)
    }

    /// Its type arguments once the argument at `index` is given.
    fn states_after(&self, index: usize) -> TokenStream {
        if self.has_tree() {
            return quote!(_Given::Filled);
        }
        let mut states: Vec<_> = self
            .states()
            .iter()
            .map(ToTokens::to_token_stream)
            .collect();
        states[index] = quote!(__tw::Set);
        quote!(#(#states),*)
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

    /// The method `start` of a durable workflow. The parameters are as for [`Self::call_in`].
    pub fn start(&self, arguments: &TokenStream, clause: &TokenStream) -> Option<TokenStream> {
        let output = &self.output;
        self.is_durable.then(|| {
            quote! {
                /// Starts a durable run, and gives its handle. `call` starts one too, and waits for its end.
                #[inline]
                pub fn start(self, cx: &__tw::ToolContext) -> toolwright::workflow::durable::Start<#output>
                #clause
                {
                    #arguments.start(cx)
                }
            }
        })
    }

    /// The methods `stream` and `stream_in` of a SQL tool that returns many rows, each with its name.
    /// The parameters are as for [`Self::call_in`].
    pub fn streams(
        &self,
        arguments: &TokenStream,
        clause: &TokenStream,
    ) -> Vec<(&'static str, TokenStream)> {
        let (Some(database), Some(row)) = (&self.database, &self.row) else {
            return Vec::new();
        };
        let stream = quote! {
            /// Gives the tool's rows as they come.
            #[inline]
            pub fn stream(self, cx: &__tw::ToolContext) -> toolwright::RowStream<'static, #row>
            #clause
            {
                #arguments.stream(cx)
            }
        };
        let stream_in = quote! {
            /// Gives the tool's rows as they come, in the application's sqlx transaction or on its connection.
            #[inline]
            pub fn stream_in<'a>(self, connection: &'a mut impl __tw::Connection<#database>, cx: &__tw::ToolContext) -> toolwright::RowStream<'a, #row>
            #clause
            {
                #arguments.stream_in(connection, cx)
            }
        };
        vec![("stream", stream), ("stream_in", stream_in)]
    }

    /// The `impl` block.
    pub fn methods(&self) -> TokenStream {
        let (
            Self {
                name: builder,
                output,
                call,
                ..
            },
            states,
        ) = (self, self.states());
        let setters = self.setters.iter().enumerate().map(
            |(
                index,
                Setter {
                    name,
                    docs,
                    ty,
                    other_ty,
                    store,
                    ..
                },
            )| {
                let (after, is_lacking) =
                    (self.states_after(index), self.bound(index, &lacks(name)));
                let built = self.construct(store);
                let (marker, bound) = match other_ty {
                    Some(other) => (quote!(<_Which>), either(ty, other)),
                    None => (quote!(), quote!(IntoArg<#ty>)),
                };
                quote! {
                    #docs
                    pub fn #name #marker(self, value: impl __tw::#bound) -> #builder<#after>
                    where
                        #is_lacking,
                    {
                        #built
                    }
                }
            },
        );
        let required = self
            .setters
            .iter()
            .enumerate()
            .filter(|(_, setter)| setter.required);
        let given = required.map(|(index, setter)| self.bound(index, &has(&setter.name)));
        let given = quote!(where #(#given,)*);
        // An argument of that name keeps its method.
        let is_free = |name: &str| self.setters.iter().all(|setter| setter.name != name);
        let call_in = self
            .call_in(&quote!(self.arguments), &given)
            .filter(|_| is_free("call_in"));
        let start = self
            .start(&quote!(self.arguments), &given)
            .filter(|_| is_free("start"));
        let streams = self
            .streams(&quote!(self.arguments), &given)
            .into_iter()
            .filter_map(|(name, method)| is_free(name).then_some(method));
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
                #start
                #(#streams)*
            }
        }
    }
}

/// The trait of an argument that may have either type.
fn either(ty: &TokenStream, other: &TokenStream) -> TokenStream {
    let is_alias = quote!({
        use __tw::OtherType as _;
        <__tw::Probe<__tw::Either<#ty, #other>>>::IS_ALIAS
    });
    quote!(IntoEither<#ty, #other, _Which, #is_alias>)
}

fn has(argument: &Ident) -> Ident {
    format_ident!("has_{}", argument, span = Span::call_site())
}

fn lacks(argument: &Ident) -> Ident {
    format_ident!("lacks_{}", argument, span = Span::call_site())
}

/// The module `__state`: two traits for each argument's name, which word the compiler's errors.
pub fn state_traits<'a>(
    private: &TokenStream,
    names: impl IntoIterator<Item = &'a Ident>,
) -> TokenStream {
    let traits = names.into_iter().map(|name| {
        let (plain, has, lacks) = (name.unraw(), has(name), lacks(name));
        let (missing, add) = (
            format!("missing argument `{plain}`"),
            format!("give `{plain}` before this call"),
        );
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
