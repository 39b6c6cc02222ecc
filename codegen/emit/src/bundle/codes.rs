//! The enum of a tool's error codes.

use proc_macro2::TokenStream;
use quote::quote;
use toolwright_plan::{Tool, names};

use super::name;
use crate::docs;

/// Nothing, if the tool has no codes.
pub(crate) fn items(tool: &Tool) -> TokenStream {
    let Some(own_name) = tool.error_code_name() else {
        return TokenStream::new();
    };
    let (ty, codes, tool_name) = (name(&own_name), tool.error_codes(), &tool.signature.name);
    let variants: Vec<_> = codes
        .iter()
        .map(|code| name(&names::pascal(code)))
        .collect();
    let variant_docs = codes.iter().map(|code| docs(&format!("`{code}`"), ""));
    let item_docs = docs("", &format!("The codes of the errors of `{tool_name}`."));
    quote! {
        #item_docs
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum #ty { #(#variant_docs #variants,)* }
        __tw::error_codes!(#ty of #tool_name { #(#codes => #variants),* });
    }
}
