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
];

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    on_function("tool", OPTIONS, options, item, |function, item, _| {
        placeholder::items(function, &item.vis)
    })
}

/// Reads a free function, and emits it with what `add` makes. After an error it emits the function
/// alone, so that one mistake is one message and its callers still compile.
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
    } else if is_in_impl_block(&parsed.sig.ident) {
        let help = if attribute == "tool" {
            ", or put `#[tools]` on the block and give it `&self`"
        } else {
            ""
        };
        errors.at(
            &parsed.sig.ident,
            format_args!("this {attribute} is in an `impl` block; make it a free function{help}"),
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
    let added = errors.finish().unwrap_or(added);
    quote!(#parsed #added)
}

/// A macro is not told what surrounds its item, so this looks at the source: at the nearest line above that is
/// indented less. Without it rustc would refuse each generated item, and name no cause.
fn is_in_impl_block(name: &syn::Ident) -> bool {
    let span = name.span().unwrap();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let opener = || {
        let text = std::fs::read_to_string(span.local_file()?).ok()?;
        let mut above: Vec<_> = text.lines().take(span.line()).collect();
        let own = above
            .pop()
            .filter(|line| line.contains(&format!("fn {name}")))?;
        let opener = above
            .into_iter()
            .rfind(|line| !line.trim().is_empty() && indent(line) < indent(own))?;
        Some(opener.trim().to_owned())
    };
    opener().is_some_and(|line| {
        (line.starts_with("impl ") || line.starts_with("impl<"))
            && line.ends_with('{')
            && line.matches('{').count() == 1
    })
}
