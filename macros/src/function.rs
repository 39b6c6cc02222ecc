//! A function as all the macros see it: its name, description, arguments and result.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Attribute, FnArg, GenericParam, ReturnType, Safety, Signature, Type};
use toolwright_names as names;

use crate::Errors;
use crate::arguments::{Argument, Parameter, Unownable};
use crate::doc_comment::{self, DocComment};
use crate::options::Options;

pub struct Function {
    pub ident: Ident,
    /// The name that models call.
    pub name: String,
    pub description: String,
    pub options: Options,
    pub arguments: Vec<Argument>,
    pub returns: Type,
    pub is_async: bool,
}

impl Function {
    /// Whether it has an `Auth` argument that is no `Option`.
    pub fn needs_auth(&self) -> bool {
        self.arguments.iter().any(|argument| {
            matches!(
                argument,
                Argument::Injected {
                    needs_auth: true,
                    ..
                }
            )
        })
    }

    /// Reads a function marked `#[attribute]`, and leaves `signature` as rustc accepts it.
    pub fn take(
        attribute: &str,
        options: Options,
        attributes: &[Attribute],
        signature: &mut Signature,
        errors: &mut Errors,
    ) -> Self {
        if let Some(generic) = signature
            .generics
            .params
            .iter()
            .find(|p| !matches!(p, GenericParam::Lifetime(_)))
        {
            errors.at(
                generic,
                format_args!("a {attribute} cannot be generic: its schema needs concrete types"),
            );
        }
        if let Safety::Unsafe(token) = &signature.safety {
            errors.at(
                token,
                format_args!("a {attribute} cannot be `unsafe`: a model chooses its arguments"),
            );
        }
        if let (Some(inline), Some(_)) = (options.flag("inline"), signature.asyncness) {
            errors.at(
                inline,
                "`inline` is for sync functions; an async one always runs in place",
            );
        }
        if let (Some(inline), Some(_)) = (options.flag("inline"), options.timeout) {
            errors.at(
                inline,
                "an `inline` function cannot be timed out; drop `inline` or `timeout`",
            );
        }
        let name = options
            .name
            .as_ref()
            .map_or_else(|| signature.ident.unraw().to_string(), syn::LitStr::value);
        match (names::fault(&name), &options.name) {
            (Some(fault), Some(literal)) => errors.at(literal, fault),
            (Some(fault), None) => errors.at(
                &signature.ident,
                format_args!("{fault}; set another with `name = \"..\"`"),
            ),
            (None, _) => {}
        }
        let mut returns = match &signature.output {
            ReturnType::Default => syn::parse_quote_spanned!(signature.ident.span()=> ()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        Unownable {
            errors,
            allows_static: true,
            role: "result",
        }
        .visit_type_mut(&mut returns);

        let typed = signature.inputs.iter_mut().filter_map(|input| {
            if let FnArg::Typed(t) = input {
                Some(t)
            } else {
                None
            }
        });
        let mut arguments: Vec<_> = typed
            .filter_map(|argument| Argument::take(argument, attribute, errors))
            .collect();
        let comment = DocComment::parse(&doc_comment::text(attributes));
        for argument in &mut arguments {
            match argument {
                Argument::Parameter(parameter) if parameter.description.is_empty() => {
                    let is_its = |name: &str| name == parameter.key || parameter.ident == name;
                    let line = comment.arguments.iter().find(|(name, _)| is_its(name));
                    parameter.description = line.map(|(_, text)| text.clone()).unwrap_or_default();
                }
                Argument::NodeContext(ty) if attribute != "node" => {
                    errors.at(
                        ty,
                        "only a `#[node]` gets a `NodeContext`; take `&ToolContext`",
                    );
                }
                _ => {}
            }
        }
        check_access(&options, &arguments, errors);
        let (ident, is_async) = (signature.ident.clone(), signature.asyncness.is_some());
        let function = Self {
            ident,
            name,
            description: comment.description,
            options,
            arguments,
            returns,
            is_async,
        };
        function.check_names(errors);
        function
    }

    fn check_names(&self, errors: &mut Errors) {
        let mut members = Vec::new();
        for parameter in self.parameters() {
            let member = names::member(&parameter.key);
            if members.contains(&member) {
                errors.at(
                    &parameter.ident,
                    format_args!("callers would know two arguments as `{member}`"),
                );
            }
            members.push(member);
        }
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.arguments.iter().filter_map(|argument| {
            if let Argument::Parameter(p) = argument {
                Some(&**p)
            } else {
                None
            }
        })
    }

    /// The variables that hold the parameters' values.
    pub fn held(&self) -> Vec<Ident> {
        (0..self.parameters().count())
            .map(|index| format_ident!("__argument{index}"))
            .collect()
    }

    /// The arguments of a call, from the [`Self::held`] variables and the contexts.
    pub fn passed(&self) -> Vec<TokenStream> {
        let mut held = self.held().into_iter();
        let passed = self.arguments.iter().filter_map(|argument| match argument {
            Argument::Parameter(parameter) => Some(parameter.pass(&held.next()?)),
            Argument::Injected { expression, .. } => Some(expression.clone()),
            Argument::NodeContext(ty) if matches!(**ty, Type::Reference(_)) => {
                Some(quote!(&__node))
            }
            Argument::NodeContext(_) => Some(quote!(__node.clone())),
        });
        passed.collect()
    }

    /// An expression, for an async block, that calls `callee` and gives a `toolwright::Result`.
    /// A sync function goes to the blocking pool if `pooled` is true.
    pub fn invocation(
        &self,
        callee: &TokenStream,
        receiver: Option<TokenStream>,
        pooled: &TokenStream,
    ) -> TokenStream {
        let passed: Vec<_> = receiver.into_iter().chain(self.passed()).collect();
        let span = self.returns.span();
        let result = |returned| quote_spanned!(span=> __tw::Probed(#returned).unboxed().sourced().into_result());
        if self.is_async {
            return result(quote!(#callee(#(#passed),*).await));
        }
        let result = result(quote!(#callee(#(#passed),*)));
        match self.options.flag("inline") {
            Some(_) => result,
            None => quote!(__tw::run_sync(__cx, #pooled, move |__cx| #result).await),
        }
    }
}

/// Reports a scope that is none, and a placeholder of `confirm` that names no parameter.
fn check_access(options: &Options, arguments: &[Argument], errors: &mut Errors) {
    for scope in &options.scopes {
        names::scope_fault(&scope.value())
            .into_iter()
            .for_each(|fault| errors.at(scope, fault));
    }
    let Some(question) = &options.confirm else {
        return;
    };
    for (_, name) in names::confirm::placeholders(&question.value()) {
        if !arguments
            .iter()
            .any(|argument| matches!(argument, Argument::Parameter(own) if own.key == name))
        {
            errors.at(question, format_args!("there is no parameter `{name}`"));
        }
    }
}
