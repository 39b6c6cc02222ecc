//! `#[tool]` on a free function.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use crate::function::Function;
use crate::options::Options;
use crate::{Errors, placeholder};

pub const OPTIONS: &[&str] = &[
    "name",
    "tags",
    "read_only",
    "timeout",
    "inline",
    "scopes",
    "confirm",
    "rate_limit",
];

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    on_function("tool", OPTIONS, options, item, |function, item, _| {
        placeholder::items(function, &item.vis, None)
    })
}

/// Reads a free function, and emits it with what `add` makes. After an error it emits the function
/// with stand-ins, so that one mistake is one message and its callers still compile.
pub fn on_function(
    attribute: &str,
    allowed: &[&str],
    options: TokenStream,
    item: TokenStream,
    add: impl FnOnce(&Function, &mut ItemFn, &mut Errors) -> TokenStream,
) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut parsed) = syn::parse2::<ItemFn>(item.clone()) else {
        let error = syn::Error::new(
            proc_macro2::Span::call_site(),
            format!("`#[{attribute}]` goes on a function"),
        );
        return error.into_compile_error().into_iter().chain(item).collect();
    };
    if let Some(receiver) = parsed.sig.receiver() {
        let help = if attribute == "tool" {
            "put `#[tools]` on its `impl` block"
        } else {
            "use a free function"
        };
        errors.at(
            receiver,
            format_args!("this {attribute} is a method; {help}"),
        );
    }
    let options = Options::parse(options, allowed, &mut errors);
    let function = Function::take(
        attribute,
        options,
        &parsed.attrs,
        &mut parsed.sig,
        &mut errors,
    );
    if placeholder::name(&function) == function.ident {
        errors.at(
            &function.ident,
            "the placeholder is this name in capitals, so the function needs one in snake case",
        );
    }
    let added = add(&function, &mut parsed, &mut errors);
    let added = match errors.finish() {
        None => added,
        // An `impl` block can hold no stand-ins.
        Some(errors) if parsed.sig.receiver().is_some() => errors,
        Some(errors) => placeholder::stand_ins(&function, &parsed.vis, &errors),
    };
    quote!(#parsed #added)
}
