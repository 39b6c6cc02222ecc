//! `#[flow]`: turns `NAME(arg = value)` into a placeholder's builder call.
//!
//! It works on tokens, not syntax, so that it reaches into `try_join!` and other macros.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, FnArg, ItemFn, Pat, Stmt};
use toolwright_emit::ident;
use toolwright_names as names;

use crate::arguments::is_context;
use crate::outline::Outline;
use crate::{Errors, placeholder, tool};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    // The body is kept from syn, to which `NAME(type = 1)` is no expression.
    let mut tokens: Vec<_> = item.into_iter().collect();
    let is_function = tokens
        .iter()
        .any(|token| matches!(token, TokenTree::Ident(word) if word == "fn"));
    let mut body = TokenStream::new();
    if let (true, Some(TokenTree::Group(block))) = (is_function, tokens.last_mut()) {
        body = block.stream();
        *block = refilled(block, TokenStream::new());
    }
    let (allowed, item) = (
        &[
            "name",
            "tags",
            "read_only",
            "timeout",
            "transaction",
            "isolation",
            "scopes",
            "confirm",
            "rate_limit",
        ],
        tokens.into_iter().collect(),
    );
    tool::on_function("flow", allowed, options, item, |function, item, errors| {
        let transaction = function.options.flag("transaction").is_some();
        if let (Some((word, _)), false) = (&function.options.isolation, transaction) {
            errors.at(
                word,
                "`isolation` is the level of the flow's transaction; add `transaction`",
            );
        }
        let outline = context_of(item)
            .filter(|_| transaction)
            .map(|cx| Outline::of(&body, cx));
        // A mistake elsewhere, as in an option, leaves the body in place, so that what it uses is not reported as unused.
        let mut in_body = Errors::default();
        let body = flow_body(item, body, transaction, &mut in_body);
        if let Some(error) = in_body.0 {
            errors.push(error);
        }
        item.block.stmts = vec![Stmt::Expr(Expr::Verbatim(body), None)];
        placeholder::items(function, &item.vis, outline.as_ref())
    })
}

/// The name of the function's `&ToolContext`.
fn context_of(item: &ItemFn) -> Option<&Ident> {
    item.sig.inputs.iter().find_map(|input| match input {
        FnArg::Typed(typed) if is_context(&typed.ty) => match &*typed.pat {
            Pat::Ident(pattern) => Some(&pattern.ident),
            _ => None,
        },
        _ => None,
    })
}

fn flow_body(
    item: &ItemFn,
    body: TokenStream,
    transaction: bool,
    errors: &mut Errors,
) -> TokenStream {
    match (item.sig.asyncness, context_of(item)) {
        (None, _) => errors.at(
            item.sig.fn_token,
            "a flow awaits its tools, so it must be an `async fn`",
        ),
        (_, None) => errors.at(
            &item.sig.ident,
            "a flow needs an argument `cx: &ToolContext`, to pass on to its tools",
        ),
        (_, Some(cx)) => {
            let private = crate::private();
            let mut body = Rewriter {
                cx,
                private: &private,
                errors,
            }
            .rewrite(body);
            match &item.sig.output {
                _ if !transaction => {}
                syn::ReturnType::Default => errors.at(
                    &item.sig.ident,
                    "a flow with `transaction` returns a `Result`, since its commit can fail",
                ),
                syn::ReturnType::Type(_, returns) => {
                    let hidden = &item.sig.ident;
                    body = quote! {
                        let __outline = <#hidden as #private::TransactionFlow>::outline();
                        let (__transaction, #cx) = #private::FlowTransaction::begin(#cx, __outline);
                        let #cx = &#cx;
                        let __result: #returns = async { #body }.await;
                        __transaction.end(__result).await
                    };
                }
            }
            if errors.0.is_none() {
                return quote! {
                    #[allow(unused_variables, clippy::used_underscore_binding, clippy::no_effect_underscore_binding)]
                    let #cx = &#private::flow_context(#cx);
                    #body
                };
            }
        }
    }
    // The body cannot compile, and its errors would only bury the one above.
    quote!(::core::unreachable!())
}

struct Rewriter<'a> {
    cx: &'a Ident,
    private: &'a TokenStream,
    errors: &'a mut Errors,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, tokens: TokenStream) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let (mut rewritten, mut at) = (TokenStream::new(), 0);
        while at < tokens.len() {
            match &tokens[at..] {
                [
                    TokenTree::Ident(name),
                    TokenTree::Group(arguments),
                    after @ ..,
                ] if is_call(&tokens[..at], name, arguments, after) => {
                    let is_bare = !tokens[..at].last().is_some_and(|before| {
                        is_punct(before, ':') && at >= 2 && is_punct(&tokens[at - 2], ':')
                    });
                    rewritten.extend(self.call(name, is_bare, arguments));
                    at += 1;
                }
                [TokenTree::Group(group), ..] => {
                    rewritten.extend([refilled(group, self.rewrite(group.stream()))])
                }
                other => rewritten.extend(other.first().cloned()),
            }
            at += 1;
        }
        rewritten
    }

    fn call(&mut self, name: &Ident, is_bare: bool, arguments: &Group) -> TokenStream {
        let private = self.private;
        let mut call = if is_bare && name == "TOOL" {
            {
                let private = respanned(private, name);
                quote_spanned!(name.span()=> #private::#name())
            }
        } else {
            quote_spanned!(name.span()=> #name())
        };
        let tokens: Vec<_> = arguments.stream().into_iter().collect();
        let mut rest = tokens.as_slice();
        while let Some(key) = named(rest) {
            // A comma can also stand in `f::<A, B>()` or `|a, b|`, so only one before `name =` ends a value.
            let ends = |&at: &usize| {
                is_punct(&rest[at], ',')
                    && (at + 1 == rest.len() || named(&rest[at + 1..]).is_some())
            };
            let end = (2..rest.len()).find(ends).unwrap_or(rest.len());
            let value = self.rewrite(rest[2..end].iter().cloned().collect());
            let positional = syn::parse::Parser::parse2(
                syn::punctuated::Punctuated::<Expr, syn::Token![,]>::parse_terminated,
                value.clone(),
            );
            let setter = ident(&names::member(&key.unraw().to_string()), key.span());
            match positional
                .as_ref()
                .ok()
                .and_then(|values| values.iter().nth(1))
            {
                Some(unnamed) => self.errors.at(
                    unnamed,
                    "a tool's arguments are named: write `name = value`",
                ),
                None => call.extend(quote_spanned!(key.span()=> .#setter(#value))),
            }
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        // The user's own name for the context, so that a `let` that shadows it takes effect.
        let cx = self.cx;
        quote_spanned!(name.span()=> #call.call(#private::context(&#cx)))
    }
}

/// Whether `name` is in capitals, and no method.
pub fn is_placeholder_name(before: &[TokenTree], name: &Ident) -> bool {
    let name = name.to_string();
    let is_capitals = name.chars().any(char::is_uppercase) && !name.chars().any(char::is_lowercase);
    let is_method = matches!(before, [.., dot] if is_punct(dot, '.'))
        && !matches!(before, [.., dot, _] if is_punct(dot, '.'));
    is_capitals && !is_method
}

pub fn is_call(before: &[TokenTree], name: &Ident, arguments: &Group, after: &[TokenTree]) -> bool {
    let inside: Vec<_> = arguments.stream().into_iter().collect();
    let is_awaited =
        matches!(after, [dot, TokenTree::Ident(word), ..] if is_punct(dot, '.') && word == "await");
    is_placeholder_name(before, name)
        && arguments.delimiter() == Delimiter::Parenthesis
        && (named(&inside).is_some() || inside.is_empty() && is_awaited)
}

/// The name, if `tokens` start with `name =`, and not with `name ==` or `name =>`.
fn named(tokens: &[TokenTree]) -> Option<&Ident> {
    let [TokenTree::Ident(name), TokenTree::Punct(equals), rest @ ..] = tokens else {
        return None;
    };
    let goes_on = rest
        .first()
        .is_some_and(|next| is_punct(next, '=') || is_punct(next, '>'));
    (equals.as_char() == '=' && !(equals.spacing() == Spacing::Joint && goes_on)).then_some(name)
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn refilled(group: &Group, tokens: TokenStream) -> Group {
    let mut new = Group::new(group.delimiter(), tokens);
    new.set_span(group.span());
    new
}

/// So that an error about the call points at the user's token, and not at the attribute.
fn respanned(path: &TokenStream, at: &Ident) -> TokenStream {
    let respan = |mut token: TokenTree| {
        token.set_span(at.span());
        token
    };
    path.clone().into_iter().map(respan).collect()
}
