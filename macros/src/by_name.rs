//! The `Tool` of a function or a method: its signature, and the code that runs a call by name.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::function::Function;

/// The pieces that describe and read a function's parameters.
pub struct Parameters {
    /// Statements that bind one `Parameter` for each.
    pub bind: TokenStream,
    /// An expression for the list of `plan::Param`s.
    pub declare: TokenStream,
    /// Statements that read the held variables from `__checked`, or return the error.
    pub read: TokenStream,
}

pub fn default_function(index: usize) -> syn::Ident {
    format_ident!("__default{index}")
}

/// A function for each default, so that a wrong one is one error however often it is used.
pub fn defaults(function: &Function) -> TokenStream {
    let functions = function
        .parameters()
        .enumerate()
        .filter_map(|(index, parameter)| {
            let (name, owned) = (default_function(index), &parameter.owned);
            parameter
                .default_value()
                .map(|default| quote!(fn #name() -> #owned { #default }))
        });
    functions.collect()
}

/// Expects [`defaults`] in scope.
pub fn parameters(function: &Function) -> Parameters {
    let (mut bind, mut declare, mut read) = (Vec::new(), Vec::new(), Vec::new());
    for (index, parameter) in function.parameters().enumerate() {
        let (owned, key, description) = (&parameter.owned, &parameter.key, &parameter.description);
        let bound = format_ident!("__parameter{index}");
        bind.push(quote!(let #bound = __tw::parameter::<#owned>();));
        match parameter.default {
            Some(_) => {
                let made = default_function(index);
                declare
                    .push(quote!(#bound.declare(#key, #description, true, __tw::Probed(&#made()).shown().unwrap_or_default())));
                read.push(quote!(__checked.take_or(#bound, #made)));
            }
            None => {
                let is_option = parameter.is_option;
                declare.push(
                    quote!(#bound.declare(#key, #description, #is_option, __tw::serde_json::Value::Null)),
                );
                read.push(quote!(__checked.take(#bound)));
            }
        }
        if let Some(declared) = declare.last_mut().filter(|_| !parameter.is_finite) {
            *declared = quote!(__tw::admitting_non_finite(#declared));
        }
        if let Some(declared) = declare.last_mut().filter(|_| parameter.is_sensitive) {
            *declared = quote!(__tw::sensitive(#declared));
        }
    }
    let held = function.held();
    Parameters {
        bind: quote!(#(#bind)*),
        declare: quote!(::std::vec![#(#declare),*]),
        read: quote! {
            #[allow(irrefutable_let_patterns)]
            let (#(::core::option::Option::Some(#held),)*) = (#(#read,)*) else {
                return ::core::result::Result::Err(__checked.into_error());
            };
        },
    }
}

/// An expression for the `Tool`. `share` runs before each call, and `result` is the call's JSON result.
pub fn tool(function: &Function, share: &TokenStream, result: &TokenStream) -> TokenStream {
    let Function {
        name,
        description,
        options,
        returns,
        ..
    } = function;
    let Parameters {
        bind,
        declare,
        read,
    } = parameters(function);
    let (tags, read_only) = (&options.tags, options.flag("read_only").is_some());
    let (timeout, scopes, confirm) = (
        options.timeout.into_iter(),
        &options.scopes,
        options.confirm.iter(),
    );
    let rate_limit = match options.rate_limit {
        Some((calls, seconds)) => quote!({
            const _: () = ::core::assert!(
                __tw::features::RATE_LIMITS,
                "`rate_limit` needs toolwright's feature `rate-limits`: turn it on in Cargo.toml"
            );
            ::core::option::Option::Some(__tw::plan::RateLimit { calls: #calls, seconds: #seconds })
        }),
        None => quote!(::core::option::Option::None),
    };
    let needs_auth = function.needs_auth();
    quote! {{
        use __tw::{OtherType as _, OtherValue as _};
        #bind
        let __signature = __tw::plan::Signature {
            name: #name.into(),
            description: #description.into(),
            tags: ::std::vec![#(#tags.into()),*],
            read_only: #read_only,
            timeout: ::core::option::Option::None #(.or(::core::option::Option::Some(#timeout)))*,
            scopes: ::std::vec![#(#scopes.into()),*],
            confirm: ::core::option::Option::None #(.or(::core::option::Option::Some(#confirm.into())))*,
            rate_limit: #rate_limit,
            needs_credential: #needs_auth,
            picks_secret: false,
            waits: false,
            is_durable: false,
            params: #declare,
        };
        let __output = __tw::Probe::<#returns>(__tw::PhantomData).success().output();
        __tw::function_tool(__signature, __output, move |mut __checked, __cx| {
            #share
            ::std::boxed::Box::pin(async move {
                #read
                #result
            })
        })
    }}
}

/// Makes JSON of what the variable `__returned` refers to. A type that is not `Serialize` is blamed where it is written.
pub fn to_json(function: &Function) -> TokenStream {
    quote_spanned!(function.returns.span()=> __tw::Output::to_json(__returned))
}
