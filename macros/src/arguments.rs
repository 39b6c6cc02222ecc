//! What each argument of a function is: a parameter for the caller, or something the runtime fills in.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericArgument, Pat, PatType, PathArguments, Type};

use crate::{Errors, doc_comment};

pub enum Argument {
    Parameter(Box<Parameter>),
    /// An expression that gets it from `__cx`, the `&ToolContext`.
    Injected {
        expression: TokenStream,
        /// Whether it is an `Auth` that the function cannot do without.
        needs_auth: bool,
    },
    /// The `&NodeContext`, at this type.
    NodeContext(Box<Type>),
}

pub struct Parameter {
    pub ident: Ident,
    /// The JSON key.
    pub key: String,
    pub description: String,
    /// The type that holds the value while the function borrows it: `String` for `&str`.
    pub owned: TokenStream,
    pub is_option: bool,
    pub default: Option<Expr>,
    /// False if it may be NaN or an infinity.
    pub is_finite: bool,
    pub is_sensitive: bool,
    borrow: Borrow,
}

enum Borrow {
    None,
    Reference,
    /// `Option<&T>`, with the method that gives it from the owned `Option`.
    InOption(TokenStream),
}

impl Argument {
    /// Reads `argument`, and takes from it the attributes that rustc would refuse there.
    pub fn take(argument: &mut PatType, attribute: &str, errors: &mut Errors) -> Option<Self> {
        let description = doc_comment::text(&argument.attrs);
        let (mut default, mut is_finite, mut is_sensitive) = (None, true, false);
        for own in argument.attrs.iter().filter(|own| is_ours(own, attribute)) {
            let parsed = own.parse_nested_meta(|meta| {
                if meta.path.is_ident("default") {
                    if default.is_some() {
                        return Err(meta.error("the option `default` is given twice"));
                    }
                    default = Some(meta.value()?.parse()?);
                } else if meta.path.is_ident("finite") {
                    is_finite = meta.value()?.parse::<syn::LitBool>()?.value;
                } else if meta.path.is_ident("sensitive") {
                    is_sensitive = !meta.input.peek(syn::Token![=])
                        || meta.value()?.parse::<syn::LitBool>()?.value;
                } else {
                    return Err(meta.error(
                        "unknown option; an argument has only `default = ..`, `finite = false` and `sensitive`",
                    ));
                }
                Ok(())
            });
            parsed.unwrap_or_else(|error| errors.push(error));
        }
        argument
            .attrs
            .retain(|other| !other.path().is_ident("doc") && !is_ours(other, attribute));

        if let Some(injected) = injected(&argument.ty) {
            if let Some(default) = default {
                errors.at(
                    default,
                    "this argument is filled in from the context, so it has no default",
                );
            }
            return Some(injected);
        }
        let Pat::Ident(pattern) = &*argument.pat else {
            errors.at(
                &argument.pat,
                "an argument needs a plain name, which callers use for it",
            );
            return None;
        };
        let inner = option_of(&argument.ty);
        let (owned, borrow) = match (referent(&argument.ty), inner.and_then(referent)) {
            (Some(target), _) => (owner_of(target).0, Borrow::Reference),
            (_, Some(target)) => {
                let (owned, method) = owner_of(target);
                (
                    quote_spanned!(argument.ty.span()=> ::core::option::Option<#owned>),
                    Borrow::InOption(method),
                )
            }
            _ => (argument.ty.to_token_stream(), Borrow::None),
        };
        let mut held = referent(&argument.ty)
            .or(inner.and_then(referent))
            .unwrap_or(&argument.ty)
            .clone();
        Unownable {
            errors,
            allows_static: false,
            role: "argument",
        }
        .visit_type_mut(&mut held);
        let name = pattern.ident.unraw().to_string();
        // `_unused` is how Rust spells an argument that the function ignores; callers need not know.
        let key = name
            .strip_prefix('_')
            .filter(|rest| rest.starts_with(char::is_alphabetic))
            .unwrap_or(&name)
            .to_owned();
        let (ident, is_option) = (pattern.ident.clone(), inner.is_some());
        Some(Self::Parameter(Box::new(Parameter {
            ident,
            key,
            description,
            owned,
            is_option,
            default,
            is_finite,
            is_sensitive,
            borrow,
        })))
    }
}

impl Parameter {
    /// Passes the variable `held`, of the owned type, to the function.
    pub fn pass(&self, held: &Ident) -> TokenStream {
        match &self.borrow {
            Borrow::None => quote!(#held),
            Borrow::Reference => quote!(&#held),
            Borrow::InOption(method) => quote!(#held.#method()),
        }
    }

    /// The default as a value of the owned type.
    pub fn default_value(&self) -> Option<TokenStream> {
        let owned = &self.owned;
        self.default
            .as_ref()
            .map(|value| quote_spanned!(value.span()=> __tw::IntoArg::<#owned>::into_arg(#value)))
    }
}

/// `#[tool(..)]` also serves on the arguments of a flow or a node.
fn is_ours(found: &syn::Attribute, attribute: &str) -> bool {
    found.path().is_ident(attribute) || found.path().is_ident("tool")
}

/// Whether `ty` is `&ToolContext`.
pub fn is_context(ty: &Type) -> bool {
    let path = if let Some(Type::Path(path)) = referent(ty).map(ungrouped) {
        &path.path
    } else {
        return false;
    };
    path.segments
        .last()
        .is_some_and(|last| last.ident == "ToolContext")
}

fn injected(ty: &Type) -> Option<Argument> {
    let (inner, span) = (option_of(ty), ty.span());
    let value = inner.unwrap_or(ty);
    let is_borrowed = referent(value).is_some();
    let Type::Path(path) = ungrouped(referent(value).unwrap_or(value)) else {
        return None;
    };
    let name = path.path.segments.last()?.ident.to_string();
    let borrowed = match name.as_str() {
        "NodeContext" if inner.is_none() => {
            return Some(Argument::NodeContext(Box::new(ty.clone())));
        }
        "ToolContext" if inner.is_none() => quote!(__cx),
        "ToolContext" => quote!(::core::option::Option::Some(__cx)),
        "Auth" if inner.is_none() => quote!(__tw::required_auth(__cx)?),
        "Auth" => quote!(__cx.auth()),
        _ => return None,
    };
    let expression = match (is_borrowed, inner) {
        (true, _) => borrowed,
        (false, None) => quote_spanned!(span=> #borrowed.clone()),
        (false, Some(_)) => quote_spanned!(span=> #borrowed.cloned()),
    };
    Some(Argument::Injected {
        expression,
        needs_auth: name == "Auth" && inner.is_none(),
    })
}

/// Without the invisible or visible parentheses that another macro may have put around it.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        ty => ty,
    }
}

/// The `T` of `&T`. A `&'static T` or a `&mut T` is no borrow that a call can provide.
fn referent(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = ungrouped(ty) else {
        return None;
    };
    let is_static = reference
        .lifetime
        .as_ref()
        .is_some_and(|lifetime| lifetime.ident == "static");
    (reference.mutability.is_none() && !is_static).then_some(&*reference.elem)
}

fn option_of(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ungrouped(ty) else {
        return None;
    };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    if let GenericArgument::Type(inner) = arguments.args.first()? {
        Some(inner)
    } else {
        None
    }
}

/// The type that owns a borrowed `target`, and the method of `Option` that borrows it again.
fn owner_of(target: &Type) -> (TokenStream, TokenStream) {
    let is = |path: &syn::TypePath, name| {
        path.path
            .segments
            .last()
            .is_some_and(|last| last.ident == name)
    };
    let owned = match ungrouped(target) {
        Type::Path(path) if is(path, "str") => quote!(::std::string::String),
        Type::Path(path) if is(path, "Path") => quote!(::std::path::PathBuf),
        Type::Slice(syn::TypeSlice { elem, .. }) => {
            quote_spanned!(target.span()=> ::std::vec::Vec<#elem>)
        }
        _ => return (target.to_token_stream(), quote!(as_ref)),
    };
    (owned, quote!(as_deref))
}

/// Reports the parts of a type that keep it from being read from JSON, or from outliving the call.
pub struct Unownable<'a> {
    pub errors: &'a mut Errors,
    pub allows_static: bool,
    pub role: &'static str,
}

impl Unownable<'_> {
    fn allows(&self, lifetime: Option<&syn::Lifetime>) -> bool {
        self.allows_static && lifetime.is_some_and(|lifetime| lifetime.ident == "static")
    }
}

impl VisitMut for Unownable<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let role = self.role;
        match ty {
            Type::Reference(reference) if !self.allows(reference.lifetime.as_ref()) => {
                self.errors.at(
                    ty,
                    format_args!(
                        "a tool's {role} cannot borrow here; use an owned type such as `String`"
                    ),
                );
            }
            Type::ImplTrait(_) | Type::Infer(_) => {
                self.errors.at(
                    ty,
                    format_args!("a tool's {role} needs a concrete type, for its schema"),
                );
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident != "static" {
            self.errors.at(
                lifetime,
                format_args!(
                    "a tool's {} cannot borrow here; use an owned type",
                    self.role
                ),
            );
        }
    }
}
