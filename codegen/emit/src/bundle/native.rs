//! The link from a `native` entry to its function. rustc checks what the generator cannot see.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use toolwright_plan::{Native, Tool, names};

use super::name;
use super::types::Types;
use crate::docs;

/// The function's path. The package's own name means `crate`, as does any name that is no dependency.
pub(crate) fn path(native: &Native, options: &crate::Options) -> TokenStream {
    let mut segments: Vec<_> = native
        .module
        .iter()
        .chain([&native.function])
        .map(|s| s.replace('-', "_"))
        .collect();
    let root = match segments[0].as_str() {
        first if first == "crate" || first == options.package => {
            segments.remove(0);
            quote!(crate)
        }
        first
            if ["std", "core"].contains(&first)
                || options.dependencies.iter().any(|other| other == first) =>
        {
            quote!()
        }
        _ => quote!(crate),
    };
    let segments = segments.iter().map(|segment| name(&names::raw(segment)));
    quote!(#root #(::#segments)*)
}

/// An entry without `params`: the placeholder takes over the builder of the `#[tool]`.
pub(crate) fn takeover(tool: &Tool, function: &TokenStream) -> TokenStream {
    let signature = &tool.signature;
    let (node, placeholder) = (
        name(&tool.struct_name()),
        name(&names::placeholder(&signature.name)),
    );
    let docs = docs(
        &signature.description,
        &format!("The tool `{}`.", signature.name),
    );
    quote! {
        #docs
        #[inline]
        pub fn #placeholder() -> #node {
            __tw::Function::calling(__plan::#placeholder.tool())
        }

        #docs
        pub type #node = #function;
    }
}

/// An entry with `params`: a closure that passes them to the function in order.
pub(crate) fn caller(tool: &Tool, function: &TokenStream, types: &Types<'_>) -> TokenStream {
    let (owner, params) = (tool.struct_name(), &tool.signature.params);
    let slots: Vec<_> = (0..params.len())
        .map(|index| format_ident!("argument{index}"))
        .collect();
    let keys = params.iter().map(|param| &param.field.name);
    let slot_types = params.iter().map(|param| {
        let mut field = param.field.clone();
        // The default has been filled in by now.
        field.optional &= field.default.is_none();
        // A hidden parameter has no generated type.
        if param.from.is_some() && matches!(field.ty.kind, toolwright_plan::Kind::Enum(_)) {
            field.ty.kind = toolwright_plan::Kind::String;
        }
        types.of_field(&field, &owner)
    });
    quote! {
        |mut arguments| __tw::native(async move {
            use __tw::OtherValue as _;
            #(let mut #slots = arguments.take::<#slot_types>()?;)*
            let returned = __tw::Probed(#function(#(__tw::pass(&mut #slots, #keys)?),*)).awaitable();
            __tw::Output::to_json(&__tw::Probed(returned.await).unboxed().sourced().into_result()?)
        })
    }
}
