//! What a `#[flow(transaction)]` adds beside its function: the list of what its body calls.
//!
//! From that list the runtime knows the strictest `isolation` before the transaction begins.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};

use crate::flow::{is_call, is_placeholder_name, is_punct};
use crate::function::Function;

/// After one of these words, a name may mean something else than it does outside the function, or nothing.
const REBINDING: [&str; 4] = ["use", "mod", "cfg", "macro_rules"];

/// The placeholders that a body names.
#[derive(Default)]
pub struct Outline {
    /// The `use` statements of the body itself, which the paths may need.
    imports: TokenStream,
    paths: Vec<Vec<TokenTree>>,
    /// The names that the body may declare itself, as variables or items.
    values: Vec<Ident>,
    /// Whether the context goes anywhere but to these placeholders.
    passes_context: bool,
    rebinds_names: bool,
}

impl Outline {
    pub fn of(body: &TokenStream, cx: &Ident) -> Self {
        let mut outline = Self::default();
        let tokens: Vec<_> = body.clone().into_iter().collect();
        for statement in tokens.split_inclusive(|token| is_punct(token, ';')) {
            if matches!(statement, [TokenTree::Ident(word), ..] if word == "use") {
                outline.imports.extend(statement.iter().cloned());
            } else {
                outline.read(statement, cx);
            }
        }
        outline
    }

    fn read(&mut self, tokens: &[TokenTree], cx: &Ident) {
        for (at, token) in tokens.iter().enumerate() {
            let name = match token {
                TokenTree::Group(group) => {
                    self.read(&group.stream().into_iter().collect::<Vec<_>>(), cx);
                    continue;
                }
                TokenTree::Ident(name) => name,
                TokenTree::Punct(_) | TokenTree::Literal(_) => continue,
            };
            self.passes_context |= name == cx;
            self.rebinds_names |= REBINDING.iter().any(|word| name == word);
            let before = &tokens[..at];
            match &tokens[at + 1..] {
                _ if !is_placeholder_name(before, name) => {}
                _ if matches!(before, [.., TokenTree::Ident(word)] if word == "fn" || word == "struct") => {
                    self.values.push(name.clone())
                }
                [TokenTree::Group(arguments), after @ ..]
                    if arguments.delimiter() == Delimiter::Parenthesis =>
                {
                    let is_builder = arguments.stream().is_empty()
                        && after.first().is_some_and(|next| is_punct(next, '.'));
                    if is_builder || is_call(before, name, arguments, after) {
                        self.add(&tokens[..=at]);
                    }
                }
                _ => self.values.push(name.clone()),
            }
        }
    }

    /// Adds the placeholder whose path ends `tokens`.
    fn add(&mut self, tokens: &[TokenTree]) {
        let mut start = tokens.len() - 1;
        while let [before @ .., first, second] = &tokens[..start]
            && is_punct(first, ':')
            && is_punct(second, ':')
        {
            // A path that starts with `::` or with a type is left to the runs to find out.
            match before.last() {
                Some(TokenTree::Ident(segment)) if is_module(segment) => start -= 3,
                _ => return self.passes_context = true,
            }
        }
        let path = &tokens[start..];
        let text = |path: &[TokenTree]| path.iter().map(ToString::to_string).collect::<String>();
        if text(path) == "TOOL" {
            self.passes_context = true;
        } else if self.paths.iter().all(|known| text(known) != text(path)) {
            self.paths.push(path.to_vec());
        }
    }

    /// The function that lists the callees.
    fn callees(&self) -> TokenStream {
        if self.rebinds_names {
            return quote!(|| ::std::vec![__tw::Callee::Unknown]);
        }
        let mut callees = Vec::new();
        for path in &self.paths {
            if matches!(&path[..], [TokenTree::Ident(name)] if self.values.contains(name)) {
                callees.push(quote!(__tw::Callee::Unknown));
            } else {
                callees.push(quote!({
                    let __named = __tw::Named(|| #(#path)*());
                    __tw::callee(__named.flow(), __named.tool())
                }));
            }
        }
        if self.passes_context {
            callees.push(quote!(__tw::Callee::Unknown));
        }
        let imports = &self.imports;
        quote!(|| {
            use __tw::OtherName as _;
            #imports
            ::std::vec![#(#callees),*]
        })
    }

    /// The items, for where `__tw` is in scope.
    pub fn items(&self, function: &Function) -> TokenStream {
        let (hidden, callees) = (&function.ident, self.callees());
        let read_only = function.options.flag("read_only").is_some();
        let isolation = match &function.options.isolation {
            Some((_, variant)) => {
                let variant = format_ident!("{variant}");
                quote!(::core::option::Option::Some(__tw::plan::Isolation::#variant))
            }
            None => quote!(::core::option::Option::None),
        };
        quote! {
            impl __tw::TransactionFlow for #hidden {
                fn outline() -> &'static __tw::FlowOutline {
                    static __OUTLINE: __tw::FlowOutline = __tw::FlowOutline::new(#read_only, #isolation, #callees);
                    &__OUTLINE
                }
            }
        }
    }
}

/// Whether `word`, before `::`, names a module. It may also be a type, or the keyword of `return ::shop::GET(..)`.
fn is_module(word: &Ident) -> bool {
    let starts_path = ["crate", "self", "super"].iter().any(|own| word == own);
    let is_type = word.to_string().starts_with(char::is_uppercase);
    starts_path || (!is_type && syn::parse2::<Ident>(quote!(#word)).is_ok())
}
