//! The whole generated file: every tool's items, `toolkit()`, and the plan as data.

mod api;
mod codecs;
mod codes;
mod features;
mod native;
mod shared_enums;
mod synopsis;
mod tool;
mod types;
mod workflow;

use std::collections::BTreeSet;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use toolwright_plan::{Action, Bundle, Tool, names};

pub use self::api::ApiModule;
pub use self::tool::summary;
use self::types::Types;
use crate::{ident, state_traits};

fn name(name: &str) -> Ident {
    ident(name, Span::call_site())
}

/// What the generated code depends on beside the plan.
#[derive(Default)]
pub struct Options {
    /// The name under which the user's crate knows the runtime.
    pub runtime: String,
    /// The user's package, with `_` for `-`.
    pub package: String,
    /// Its dependencies, likewise.
    pub dependencies: Vec<String>,
    /// Further derives for every struct and enum.
    pub derives: Vec<syn::Path>,
    /// The enums of other tool sets, each of which takes the place of the one of its name.
    pub shared_enums: Vec<syn::Path>,
}

/// The generated module in parts, so that a large one is formatted a tool at a time.
pub struct Module<'a> {
    bundle: &'a Bundle,
    options: &'a Options,
    types: Types<'a>,
}

/// Plans the module of `bundle`.
pub fn module<'a>(bundle: &'a Bundle, options: &'a Options) -> Module<'a> {
    let hides_prelude = bundle
        .tools
        .iter()
        .any(|tool| ["String", "Option", "Vec"].contains(&&*tool.struct_name()));
    Module {
        bundle,
        options,
        types: Types {
            hides_prelude,
            derives: &options.derives,
            boxed: None,
        },
    }
}

impl Module<'_> {
    /// The items that users read, group by group.
    pub fn interface(&self) -> impl Iterator<Item = TokenStream> {
        let runtime = name(&self.options.runtime);
        let guards = features::guards(self.bundle);
        let placeholders = self
            .bundle
            .tools
            .iter()
            .map(|tool| name(&names::placeholder(&tool.signature.name)));
        let imports = quote! {
            use ::#runtime::{self as toolwright, __private as __tw};
            #guards
        };
        let toolkit = quote! {
            /// All of these tools, to register or to narrow.
            pub fn toolkit() -> toolwright::Toolkit {
                __plan::bundle.toolkit(&[#(&__plan::#placeholders),*])
            }
        };
        let (shared, mut defined) = shared_enums::items(self.bundle, &self.options.shared_enums);
        let tools = self
            .bundle
            .tools
            .iter()
            .map(move |tool| match &tool.action {
                Action::Native(native) if !native.has_params => {
                    native::takeover(tool, &native::path(native, self.options))
                }
                _ => tool::items(tool, &self.bundle.resources, &self.types, &mut defined),
            });
        let arguments = self
            .bundle
            .tools
            .iter()
            .flat_map(|tool| tool.signature.visible());
        let members: BTreeSet<_> = arguments.map(|field| names::member(&field.name)).collect();
        let members: Vec<_> = members.iter().map(|member| name(member)).collect();
        let states = state_traits(&quote!(super::__tw), &members);
        let tools = tools.zip(&self.bundle.tools).map(|(mut items, tool)| {
            items.extend(codes::items(tool));
            items
        });
        [imports, shared, toolkit]
            .into_iter()
            .chain(tools)
            .chain([states])
    }

    /// The modules of the APIs' types.
    pub fn apis(&self) -> Vec<ApiModule<'_>> {
        let definitions = &self.bundle.resources.definitions;
        if definitions.0.is_empty() {
            return Vec::new();
        }
        let taken = self.bundle.tools.iter().flat_map(|tool| {
            let own = ["", "Call", "Node"].map(|suffix| tool.struct_name() + suffix);
            own.into_iter().chain(tool.error_code_name()).chain(
                tool.generated_types()
                    .into_iter()
                    .map(|generated| generated.name),
            )
        });
        api::modules(definitions, &self.options.derives, taken.collect())
    }

    /// The items of the module `__plan`.
    pub fn plan(&self) -> impl Iterator<Item = TokenStream> {
        let resources = data(serde_json::to_string(&self.bundle.resources));
        let mut datasources = self.bundle.resources.datasources.values();
        let listed = datasources
            .any(|datasource| datasource.declared_in.is_some())
            .then(|| quote!(__tw::inventory::submit!(__tw::CompiledResources(|| bundle.resources()));));
        let bundle = quote! {
            use super::*;
            pub static bundle: __tw::Bundle = __tw::Bundle::new(#resources);
            #listed
        };
        std::iter::once(bundle).chain(self.bundle.tools.iter().map(|tool| self.compiled(tool)))
    }

    fn compiled(&self, tool: &Tool) -> TokenStream {
        let (placeholder, json) = (
            name(&names::placeholder(&tool.signature.name)),
            data(serde_json::to_string(tool)),
        );
        let compiled = match &tool.action {
            Action::Native(native) if native.has_params => {
                let caller = native::caller(tool, &native::path(native, self.options), &self.types);
                quote!(function(&bundle, #json, #caller))
            }
            Action::Native(_) => {
                let node = name(&tool.struct_name());
                quote!(backed_by(&bundle, #json, <#node as __tw::Function>::declared))
            }
            Action::Workflow(workflow) => {
                let siblings = workflow
                    .uses
                    .iter()
                    .map(|tool| name(&names::placeholder(tool)));
                quote!(workflow(&bundle, #json, || [#(&#siblings),*].into()))
            }
            _ => quote!(new(&bundle, #json)),
        };
        let checks = self.types.own_type_checks(tool);
        let checks = (!checks.is_empty()).then(|| quote!(.with_own_types(&[#(#checks),*])));
        let assertions = match &tool.action {
            Action::Workflow(saved) => workflow::assertions(saved, self.bundle),
            _ => TokenStream::new(),
        };
        quote! {
            pub static #placeholder: __tw::Compiled = __tw::Compiled::#compiled #checks;
            #assertions
        }
    }
}

/// JSON as a string literal: raw, and so readable, unless its text could end the literal or draw a lint.
fn data(json: serde_json::Result<String>) -> Literal {
    let json = json.expect("a plan has only string keys");
    let is_plain = !json.contains("\"#")
        && json
            .chars()
            .all(|c| c.is_ascii() && !c.is_control() || c.is_alphanumeric());
    is_plain
        .then(|| format!("r#\"{json}\"#").parse().ok())
        .flatten()
        .unwrap_or_else(|| Literal::string(&json))
}
