//! `#[cfg]` and `#[cfg_attr]` inside an item, which rustc evaluates only after an attribute macro has run.
//!
//! A macro cannot evaluate a condition. So it gives the item twice, once for each answer, under that condition and
//! with its own attribute again. rustc drops one, and expands the other, which has one condition fewer.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, FnArg, ImplItem, ImplItemFn, ItemImpl, Meta, Signature, Token, Visibility};

/// The two versions of `item`, if it has a condition that `#[attribute(options)]` depends on.
pub fn split(attribute: &str, options: &TokenStream, item: &TokenStream) -> Option<TokenStream> {
    let mut holding: Item = syn::parse2(item.clone()).ok()?;
    let mut failing = holding.clone();
    let mut answer = Answer {
        predicate: None,
        holds: true,
    };
    answer.apply(&mut holding);
    let predicate = answer.predicate.clone()?;
    answer.holds = false;
    answer.apply(&mut failing);

    let (runtime, attribute) = (crate::runtime(), Ident::new(attribute, Span::call_site()));
    Some(quote! {
        #[cfg(#predicate)]
        #[#runtime::#attribute(#options)]
        #holding

        #[cfg(not(#predicate))]
        #[#runtime::#attribute(#options)]
        #failing
    })
}

#[derive(Clone)]
enum Item {
    Function {
        attributes: Vec<Attribute>,
        visibility: Visibility,
        signature: Signature,
        /// It stays as tokens, since a flow's body is no Rust yet.
        body: TokenStream,
    },
    Impl(ItemImpl),
}

impl Parse for Item {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.fork().parse::<ItemImpl>().is_ok() {
            return input.parse().map(Self::Impl);
        }
        Ok(Self::Function {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: input.parse()?,
        })
    }
}

impl ToTokens for Item {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Function {
                attributes,
                visibility,
                signature,
                body,
            } => tokens.extend(quote!(#(#attributes)* #visibility #signature #body)),
            Self::Impl(block) => block.to_tokens(tokens),
        }
    }
}

/// An assumption about one condition: the first that is met.
struct Answer {
    predicate: Option<TokenStream>,
    holds: bool,
}

impl Answer {
    fn apply(&mut self, item: &mut Item) {
        match item {
            Item::Function { signature, .. } => self.apply_to_arguments(signature),
            Item::Impl(block) => {
                for item in &mut block.items {
                    if let ImplItem::Fn(method) = item {
                        self.apply_to_method(method);
                    }
                }
            }
        }
    }

    /// A method's own `#[cfg]` is left to `#[tools]`, which copies it to the tool. So a block may lose all its tools that way.
    fn apply_to_method(&mut self, method: &mut ImplItemFn) {
        self.apply_to_arguments(&mut method.sig);
        let (own, mut others): (Vec<_>, Vec<_>) = std::mem::take(&mut method.attrs)
            .into_iter()
            .partition(|attribute| attribute.path().is_ident("cfg"));
        self.keeps(&mut others);
        method.attrs = [own, others].concat();
    }

    fn apply_to_arguments(&mut self, signature: &mut Signature) {
        for mut argument in std::mem::take(&mut signature.inputs) {
            let attributes = match &mut argument {
                FnArg::Receiver(receiver) => &mut receiver.attrs,
                FnArg::Typed(typed) => &mut typed.attrs,
            };
            if self.keeps(attributes) {
                signature.inputs.push(argument);
            }
        }
    }

    /// Evaluates those of `attributes` that have the condition, and tells whether their owner stays.
    fn keeps(&mut self, attributes: &mut Vec<Attribute>) -> bool {
        for attribute in std::mem::take(attributes) {
            match condition(&attribute) {
                Some((predicate, added)) if self.is_about(&predicate) => {
                    if self.holds {
                        attributes.extend(added.into_iter().map(|meta| Attribute {
                            meta,
                            ..attribute.clone()
                        }));
                    } else if attribute.path().is_ident("cfg") {
                        return false;
                    }
                }
                _ => attributes.push(attribute),
            }
        }
        true
    }

    fn is_about(&mut self, predicate: &TokenStream) -> bool {
        let own = self.predicate.get_or_insert_with(|| predicate.clone());
        own.to_string() == predicate.to_string()
    }
}

/// The predicate of a `cfg` or a `cfg_attr`, and the attributes that the latter adds. rustc reports one that is malformed.
fn condition(attribute: &Attribute) -> Option<(TokenStream, Punctuated<Meta, Token![,]>)> {
    if !attribute.path().is_ident("cfg") && !attribute.path().is_ident("cfg_attr") {
        return None;
    }
    let mut tokens = attribute
        .meta
        .require_list()
        .ok()?
        .tokens
        .clone()
        .into_iter();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == ',');
    let predicate: TokenStream = tokens
        .by_ref()
        .take_while(|token| !is_comma(token))
        .collect();
    let added = Punctuated::parse_terminated.parse2(tokens.collect()).ok()?;
    let is_malformed =
        predicate.is_empty() || (attribute.path().is_ident("cfg") && !added.is_empty());
    (!is_malformed).then_some((predicate, added))
}
