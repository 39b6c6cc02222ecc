//! The placeholder of a function, and its builder: the hidden item that has the function's name.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Index, Visibility};
use toolwright_emit::{Builder, Setter, docs, ident, state_traits};
use toolwright_names as names;

use crate::by_name;
use crate::function::Function;
use crate::outline::Outline;

/// The lints that generated code cannot help drawing, whatever the user has turned on.
pub fn allow() -> TokenStream {
    quote! {
        #[allow(
            non_camel_case_types, non_snake_case, non_local_definitions, dead_code, unused_imports, unused_mut,
            unused_variables, unused_qualifications, unreachable_code, unreachable_pub, unnameable_types,
            private_interfaces, private_bounds, missing_debug_implementations, missing_docs, deprecated,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

pub fn name(function: &Function) -> Ident {
    ident(&names::placeholder(&function.name), function.ident.span())
}

/// The `errors`, and the names that the macro would have added. They are taken from a module that lacks them.
/// rustc does not report that of a module with a `compile_error!`, and says nothing of any use of such a name.
pub fn stand_ins(
    function: &Function,
    visibility: &Visibility,
    errors: &TokenStream,
) -> TokenStream {
    let (hidden, placeholder, allow) = (&function.ident, name(function), allow());
    let module = format_ident!("__mistakes_of_{}", hidden);
    quote! {
        #allow
        mod #module { #errors }
        #allow
        #visibility use #module::#placeholder;
        #allow
        #visibility type #hidden = #module::#hidden;
    }
}

/// One setter for each parameter.
pub fn setters(function: &Function) -> Vec<Setter> {
    let setters = function.parameters().enumerate().map(|(index, parameter)| {
        let (index, owned) = (Index::from(index), &parameter.owned);
        let required = !parameter.is_option && parameter.default.is_none();
        // Every slot is an `Option`; an optional argument's setter fills it as it is.
        let ty = if required || parameter.is_option {
            quote!(#owned)
        } else {
            quote!(::core::option::Option<#owned>)
        };
        let value = if required {
            quote!(::core::option::Option::Some(value.into_arg()))
        } else {
            quote!(value.into_arg())
        };
        Setter {
            name: ident(&names::member(&parameter.key), parameter.ident.span()),
            docs: docs(
                &parameter.description,
                &format!("Sets `{}`.", parameter.key),
            ),
            ty,
            other_ty: None,
            required,
            store: quote!({
                let mut arguments = self.arguments;
                arguments.1.#index = #value;
                arguments
            }),
        }
    });
    setters.collect()
}

/// The type of a success of the function, where `__tw` is in scope.
pub fn success_type(function: &Function) -> TokenStream {
    let returns = &function.returns;
    quote! {
        <__tw::Returns<{
            use __tw::OtherType as _;
            __tw::Probe::<#returns>::IS_RESULT
        }> as __tw::Success<#returns>>::Ok
    }
}

/// The constant by which rustc holds a saved workflow to the function's signature, where `__tw` and
/// `__Output` are in scope.
pub fn ports(function: &Function, is_node: bool) -> TokenStream {
    let inputs = function.parameters().map(|parameter| {
        let (key, owned) = (&parameter.key, &parameter.owned);
        let has_default = parameter.default.is_some();
        quote! {
            __tw::Port::new(#key, __tw::Probe::<#owned>::CATEGORY)
                .required(!#has_default && __tw::Probe::<#owned>::NEEDS_VALUE)
        }
    });
    quote! {
        const PORTS: __tw::Ports = {
            use __tw::OtherType as _;
            __tw::Ports {
                is_node: #is_node,
                inputs: &[#(#inputs),*],
                result: __tw::Probe::<__Output>::CATEGORY,
                outputs: __tw::Probe::<__Output>::OUTPUTS,
            }
        };
    }
}

/// Puts the function in the program's list, where `tools_in!` and `Toolkit::load` find it.
pub fn entry(function: &Function, is_node: bool) -> TokenStream {
    let (private, hidden) = (crate::private(), &function.ident);
    let line = quote_spanned!(hidden.span()=> ::core::line!());
    quote! {
        #private::inventory::submit! {
            #private::Entry {
                module: ::core::module_path!(),
                function: ::core::stringify!(#hidden),
                line: #line,
                is_node: #is_node,
                declared: <#hidden as #private::Function>::declared,
            }
        }
    }
}

/// Everything that a `#[tool]` or a `#[flow]` adds beside its function. A flow with `transaction` has an `outline`.
pub fn items(
    function: &Function,
    visibility: &Visibility,
    outline: Option<&Outline>,
) -> TokenStream {
    let (private, allow) = (crate::private(), allow());
    let (hidden, placeholder, held) = (&function.ident, name(function), function.held());
    let keys: Vec<_> = function
        .parameters()
        .map(|parameter| &parameter.key)
        .collect();
    let owned: Vec<_> = function
        .parameters()
        .map(|parameter| &parameter.owned)
        .collect();
    let slots = function.parameters().map(|parameter| {
        let owned = &parameter.owned;
        if parameter.is_option {
            quote!(#owned)
        } else {
            quote!(::core::option::Option<#owned>)
        }
    });
    let values = function.parameters().enumerate().map(|(index, parameter)| {
        let (index, default) = (Index::from(index), by_name::default_function(index));
        match (parameter.default.is_some(), parameter.is_option) {
            (false, false) => quote!(__tw::given(__slots.#index)),
            (false, true) => quote!(__slots.#index),
            (true, false) => quote!(__slots.#index.unwrap_or_else(#default)),
            (true, true) => quote!(__slots.#index.or_else(#default)),
        }
    });
    let defaults = by_name::defaults(function);
    let (unpack, passed) = (
        quote! {
            use __tw::OtherValue as _;
            let __show = |(#(#held,)*): &(#(#owned,)*)| ::std::vec![#((#keys, __tw::Probed(#held).shown())),*];
        },
        quote!(__tool, cx, (#(#values,)*), __show, __to_json, __run),
    );
    let builder = Builder {
        // Which database a flow's tools use shows only when it runs.
        database: outline.map(|_| quote!(__tw::database::Unknown)),
        row: None,
        is_durable: false,
        name: hidden.clone(),
        setters: setters(function),
        output: quote!(__Output),
        call: quote! {
            #unpack
            let (__tool, __slots) = self.arguments;
            __tw::call_function(#passed)
        },
    };
    let arguments = quote!((&'static #private::Tool, (#(#slots,)*)));
    let transaction = outline.map(|outline| {
        let items = outline.items(function);
        let call_in = quote! {
            fn call_in<'a>(self, connection: &'a mut impl __tw::Connection<__tw::database::Unknown>, cx: &'a __tw::ToolContext) -> __tw::Call<'a, __Output>
        };
        // The builder's `call_in` calls that of its arguments.
        quote! {
            #items
            trait __CallIn { #call_in; }
            impl __CallIn for #arguments {
                #call_in {
                    #unpack
                    let (__tool, __slots) = self;
                    __tw::call_flow_in((<#hidden as __tw::TransactionFlow>::outline(), connection), #passed)
                }
            }
        }
    });
    let declaration = builder.declaration(&private, &arguments);
    let nothing = held.iter().map(|_| quote!(::core::option::Option::None));
    let (empty, methods) = (
        builder.construct(&quote!((tool, (#(#nothing,)*)))),
        builder.methods(),
    );
    let traits = state_traits(&private, builder.setters.iter().map(|setter| &setter.name));
    let (members, member_types) = (
        builder.setters.iter().map(|s| &s.name),
        builder.setters.iter().map(|s| &s.ty),
    );

    let (output, to_json) = (success_type(function), by_name::to_json(function));
    let invocation = function.invocation(&quote!(#hidden), None, &quote!(__pooled));
    let future = quote_spanned! {hidden.span()=>
        impl ::core::future::Future<Output = __tw::Result<__Output>> + ::core::marker::Send
    };
    let body = quote_spanned!(hidden.span()=> async move {
        let __cx = &*__cx;
        if let ::core::option::Option::Some(__mock) = __tw::function_mock::<#hidden, (#(#owned,)*), __Output>(__cx) {
            return __mock((#(#held,)*));
        }
        #invocation
    });
    let tool = by_name::tool(
        function,
        &quote!(),
        &quote!(__to_json(&__run((#(#held,)*), __tw::Cow::Borrowed(__cx), true).await?)),
    );
    let placeholder_docs = docs(
        &function.description,
        &format!("The tool `{}`.", function.name),
    );
    let (entry, ports) = (entry(function, false), ports(function, false));
    quote! {
        #placeholder_docs
        #allow
        #[inline]
        #visibility fn #placeholder() -> #hidden {
            #private::Function::calling(<#hidden as #private::Function>::declared())
        }

        #[doc(hidden)]
        #[must_use = "a tool does nothing until `call` is awaited"]
        #allow
        #visibility #declaration

        #entry

        #allow
        const _: () = {
            use #private as __tw;
            type __Output = #output;
            #traits
            #defaults
            #methods
            #transaction

            fn __run((#(#held,)*): (#(#owned,)*), __cx: __tw::Cow<'_, __tw::ToolContext>, __pooled: bool) -> #future {
                use __tw::OtherValue as _;
                #body
            }

            #[inline]
            fn __to_json(__returned: &__Output) -> __tw::Result<__tw::serde_json::Value> {
                #to_json
            }

            static __TOOL: ::std::sync::LazyLock<__tw::Tool> = ::std::sync::LazyLock::new(|| #tool);

            impl __tw::Function for #hidden {
                #ports
                fn declared() -> &'static __tw::Tool { &__TOOL }
                fn calling(tool: &'static __tw::Tool) -> Self { #empty }
            }

            impl __tw::Mockable<(#(#owned,)*), __Output> for #hidden {
                #[inline]
                fn mock(self, registry: &__tw::Registry, answer: __tw::Answer<(#(#owned,)*), __Output>) {
                    __tw::mock_function::<Self, _, _>(registry, answer);
                }
            }

            impl __tw::Placeholder for #hidden {
                fn tool(self) -> __tw::Tool { self.arguments.0.clone() }
            }

            __tw::wiring!(#hidden, __Node -> __Output { #(#keys => #members: #member_types),* });
        };
    }
}
