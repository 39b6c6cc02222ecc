//! `#[tools]` on an `impl` block.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{ImplItem, ImplItemFn, ItemImpl, Meta, ReceiverKind};

use crate::function::Function;
use crate::options::Options;
use crate::{Errors, by_name, placeholder};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let error = syn::Error::new(Span::call_site(), "`#[tools]` goes on an `impl` block");
        return error.into_compile_error().into_iter().chain(item).collect();
    };
    if !options.is_empty() {
        errors.at(
            options,
            "`#[tools]` has no options; each `#[tool]` takes its own",
        );
    }
    let (mut names, mut tools) = (Vec::new(), Vec::new());
    let owner = block
        .trait_
        .as_ref()
        .map_or_else(|| quote!(Self), |(path, _)| quote!(<Self as #path>));
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let Some(function) = take(method, &mut errors) else {
            continue;
        };
        let conditions: Vec<_> = method
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("cfg"))
            .collect();
        if conditions.is_empty() && names.contains(&function.name) {
            errors.at(
                &function.ident,
                format_args!("this block already has a tool named `{}`", function.name),
            );
        }
        let tool = tool(&function, method, &owner);
        tools.push(quote!(#(#conditions)* __tools.push(#tool);));
        names.push(function.name);
    }
    if tools.is_empty() {
        errors.at(&block.self_ty, "this block has no `#[tool]` method");
    }
    let (private, allow) = (crate::private(), placeholder::allow());
    let (ty, (generics, _, bounds)) = (&block.self_ty, block.generics.split_for_impl());
    // After an error the toolkit is empty, so that the code which registers it still compiles.
    let errors = errors.finish();
    if errors.is_some() {
        tools.clear();
    }
    let added = quote! {
        #allow
        impl #generics #ty #bounds {
            /// The `#[tool]` methods as a toolkit that owns `self`.
            pub fn toolkit(self) -> #private::Toolkit
            where
                Self: ::core::marker::Send + ::core::marker::Sync + 'static,
            {
                #private::Arc::new(self).shared_toolkit()
            }

            /// The `#[tool]` methods as a toolkit that shares `self` with the caller.
            pub fn shared_toolkit(self: &#private::Arc<Self>) -> #private::Toolkit
            where
                Self: ::core::marker::Send + ::core::marker::Sync + 'static,
            {
                use #private as __tw;
                let mut __tools = ::std::vec::Vec::<__tw::Tool>::new();
                #(#tools)*
                ::core::iter::FromIterator::from_iter(__tools)
            }
        }
    };
    quote!(#block #errors #added)
}

/// Reads the method if it is marked `#[tool]`, and removes the mark.
fn take(method: &mut ImplItemFn, errors: &mut Errors) -> Option<Function> {
    let is_mark = |attribute: &syn::Attribute| {
        attribute
            .path()
            .segments
            .last()
            .is_some_and(|last| last.ident == "tool")
    };
    let mark = method.attrs.remove(method.attrs.iter().position(is_mark)?);
    let options = if let Meta::List(list) = mark.meta {
        list.tokens
    } else {
        TokenStream::new()
    };
    if let Some(receiver) = method.sig.receiver()
        && matches!(
            receiver.kind,
            ReceiverKind::Value | ReceiverKind::Reference(_, _, Some(_))
        )
    {
        errors.at(
            receiver,
            "calls share `self` and run at once; take `&self`, and keep what changes in a `Mutex`",
        );
    }
    let options = Options::parse(options, crate::tool::OPTIONS, errors);
    Some(Function::take(
        "tool",
        options,
        &method.attrs,
        &mut method.sig,
        errors,
    ))
}

fn tool(function: &Function, method: &ImplItemFn, owner: &TokenStream) -> TokenStream {
    let name = &function.ident;
    let receiver = method.sig.receiver().map(|receiver| match &receiver.kind {
        ReceiverKind::Typed(_, ty) if !matches!(**ty, syn::Type::Reference(_)) => quote!(__self),
        _ => quote!(&__self),
    });
    let invocation = function.invocation(&quote!(#owner::#name), receiver, &quote!(true));
    let (defaults, to_json) = (by_name::defaults(function), by_name::to_json(function));
    let result = quote_spanned!(name.span()=> let __returned = &#invocation?; #to_json);
    let tool = by_name::tool(
        function,
        &quote!(let __self = __tw::Arc::clone(&__self);),
        &result,
    );
    quote!({
        #defaults
        let __self = __tw::Arc::clone(self);
        #tool
    })
}
