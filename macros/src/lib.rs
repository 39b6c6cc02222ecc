//! The attribute macros of toolwright. Use them through the `toolwright` crate.

mod arguments;
mod by_name;
mod conditions;
mod doc_comment;
mod flow;
mod function;
mod methods;
mod node;
mod options;
mod outline;
mod outputs;
mod placeholder;
mod tool;

use proc_macro::TokenStream;
use proc_macro_crate::FoundCrate;
use quote::quote;

/// Makes a sync or async function a tool. The function stays as it is, and gains a placeholder in capitals.
///
/// The doc comment is the description. An argument's doc comment, or its line under `# Arguments`,
/// describes it. `Option<T>` and `#[tool(default = ..)]` make an argument optional. `&ToolContext`
/// and `Auth` arguments are filled in and hidden. The result is any `Serialize` value, or a `Result` of one.
///
/// | option | meaning |
/// |---|---|
/// | `name = "other"` | the name that models call, in place of the function's |
/// | `tags = ["a", "b"]` | for `Toolkit::tagged` and `--tag` |
/// | `read_only` | a call changes nothing |
/// | `timeout = 5` | seconds |
/// | `scopes = ["orders:write"]` | what a caller's OAuth token needs |
/// | `confirm = "Refund {amount}?"` | what a person must say yes to before a call by name |
/// | `rate_limit = "10/minute"` | how often each caller may call it |
/// | `inline` | a quick sync function stays off the blocking pool |
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand("tool", options, item, tool::expand)
}

/// Turns the `#[tool]` methods of an `impl` block into a toolkit that shares `self`.
///
/// The type gains `toolkit(self)` and `shared_toolkit(self: &Arc<Self>)`.
#[proc_macro_attribute]
pub fn tools(options: TokenStream, item: TokenStream) -> TokenStream {
    expand("tools", options, item, methods::expand)
}

/// Makes an async function that calls tools a tool itself, and lets it call them with named arguments.
///
/// The body is ordinary Rust, in which `GET_USER(user_id = id)` and `LIST_USERS().await` call a
/// placeholder, and `TOOL(action = name, params = json)` calls a registered tool by name. Each gets
/// the function's `&ToolContext`, with `caller` set to flow and a fresh `flow_id`.
/// The options are those of `#[tool]`, without `inline`, and these:
///
/// | option | meaning |
/// |---|---|
/// | `transaction` | its SQL calls are one transaction, and its placeholder has `call_in` |
/// | `isolation = "serializable"` | that transaction's level at least; also `read_committed` or `repeatable_read` |
#[proc_macro_attribute]
pub fn flow(options: TokenStream, item: TokenStream) -> TokenStream {
    expand("flow", options, item, flow::expand)
}

/// Makes a sync or async function a type of workflow node, named in Pascal case, with a placeholder in capitals.
///
/// Its arguments are the inputs, described as for `#[tool]`; a `&NodeContext` is filled in. The fields
/// of a result with `#[derive(Outputs)]` are the outputs, and any other result is the one output `result`.
///
/// | option | meaning |
/// |---|---|
/// | `name = "Other"` | the type's name in workflows |
/// | `output` | its text reaches the answer |
/// | `inline` | a quick sync function stays off the blocking pool |
#[proc_macro_attribute]
pub fn node(options: TokenStream, item: TokenStream) -> TokenStream {
    expand("node", options, item, node::expand)
}

/// Makes each field of a struct an output of the `#[node]` that returns it. The fields need `Serialize`.
#[proc_macro_derive(Outputs)]
pub fn outputs(item: TokenStream) -> TokenStream {
    outputs::expand(item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Runs `expander` for `#[attribute]`, once rustc has decided each `#[cfg]` inside the item.
fn expand(
    attribute: &str,
    options: TokenStream,
    item: TokenStream,
    expander: fn(proc_macro2::TokenStream, proc_macro2::TokenStream) -> proc_macro2::TokenStream,
) -> TokenStream {
    let (options, item) = (options.into(), item.into());
    conditions::split(attribute, &options, &item)
        .unwrap_or_else(|| expander(options, item))
        .into()
}

/// The path of the runtime's private module.
fn private() -> proc_macro2::TokenStream {
    let runtime = runtime();
    quote!(#runtime::__private)
}

/// The path of the runtime, under whatever name the user's crate knows it.
fn runtime() -> proc_macro2::TokenStream {
    let name = match proc_macro_crate::crate_name("toolwright") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "toolwright".to_owned(),
    };
    let name = toolwright_emit::ident(&name, proc_macro2::Span::call_site());
    quote!(::#name)
}

/// Gathers errors, so that one run shows them all.
#[derive(Default)]
struct Errors(Option<syn::Error>);

impl Errors {
    fn push(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(all) => all.combine(error),
            None => self.0 = Some(error),
        }
    }

    fn at(&mut self, tokens: impl quote::ToTokens, message: impl std::fmt::Display) {
        self.push(syn::Error::new_spanned(tokens, message));
    }

    fn finish(self) -> Option<proc_macro2::TokenStream> {
        self.0.map(syn::Error::into_compile_error)
    }
}
