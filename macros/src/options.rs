//! The options in a macro's parentheses.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Ident, Lit, LitStr, Token};
use toolwright_names::rate_limit;

use crate::Errors;

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub tags: Vec<LitStr>,
    pub scopes: Vec<LitStr>,
    pub confirm: Option<LitStr>,
    pub timeout: Option<f64>,
    /// `rate_limit`: the calls, and the seconds of the period.
    pub rate_limit: Option<(u32, u32)>,
    /// `isolation`, with the name of its variant in the plan.
    pub isolation: Option<(LitStr, &'static str)>,
    /// The options that are mere words, such as `read_only`.
    flags: Vec<Ident>,
}

impl Options {
    /// Reads `tokens`, which may hold only the options named in `allowed`.
    pub fn parse(tokens: TokenStream, allowed: &[&str], errors: &mut Errors) -> Self {
        let (mut options, mut seen) = (Self::default(), Vec::new());
        let parser = syn::meta::parser(|meta| {
            let Some(key) = meta
                .path
                .get_ident()
                .filter(|key| allowed.iter().any(|one| key == one))
                .cloned()
            else {
                return Err(meta.error(format_args!(
                    "unknown option; there are `{}`",
                    allowed.join("`, `")
                )));
            };
            if seen.contains(&key) {
                return Err(meta.error(format_args!("the option `{key}` is given twice")));
            }
            seen.push(key.clone());
            options.read(key, &meta)
        });
        if let Err(error) = parser.parse2(tokens) {
            errors.push(error);
        }
        options
    }

    fn read(&mut self, key: Ident, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
        match key.to_string().as_str() {
            "name" => self.name = Some(meta.value()?.parse()?),
            "confirm" => self.confirm = Some(meta.value()?.parse()?),
            "rate_limit" => {
                let text: LitStr = (meta.value().and_then(|value| value.parse()))
                    .map_err(|error| syn::Error::new(error.span(), rate_limit::FORM))?;
                let wrong = || syn::Error::new(text.span(), rate_limit::FORM);
                self.rate_limit = Some(rate_limit::parse(&text.value()).ok_or_else(wrong)?);
            }
            "isolation" => {
                let wrong = "`isolation` is `\"read_committed\"`, `\"repeatable_read\"` or `\"serializable\"`";
                let word: LitStr = (meta.value().and_then(|value| value.parse()))
                    .map_err(|error| syn::Error::new(error.span(), wrong))?;
                let variant = match word.value().as_str() {
                    "read_committed" => "ReadCommitted",
                    "repeatable_read" => "RepeatableRead",
                    "serializable" => "Serializable",
                    _ => return Err(syn::Error::new(word.span(), wrong)),
                };
                self.isolation = Some((word, variant));
            }
            "tags" | "scopes" => {
                let (value, list) = (
                    meta.value()?,
                    Punctuated::<LitStr, Token![,]>::parse_terminated,
                );
                if !value.peek(syn::token::Bracket) {
                    return Err(
                        value.error(format_args!("`{key}` is a list, such as `[\"orders\"]`"))
                    );
                }
                let inner;
                syn::bracketed!(inner in value);
                *(if key == "tags" {
                    &mut self.tags
                } else {
                    &mut self.scopes
                }) = list(&inner)?.into_iter().collect();
            }
            "timeout" => {
                let literal: Lit = meta.value()?.parse()?;
                let seconds = match &literal {
                    Lit::Int(number) if number.suffix().is_empty() => {
                        number.base10_parse::<f64>().ok()
                    }
                    Lit::Float(number) if number.suffix().is_empty() => number.base10_parse().ok(),
                    _ => None,
                };
                let wrong = || {
                    syn::Error::new(
                        literal.span(),
                        "`timeout` is a number of seconds above zero",
                    )
                };
                self.timeout = Some(
                    seconds
                        .filter(|seconds| *seconds > 0.0 && seconds.is_finite())
                        .ok_or_else(wrong)?,
                );
            }
            _ if meta.input.peek(Token![=]) => {
                if meta.value()?.parse::<syn::LitBool>()?.value {
                    self.flags.push(key);
                }
            }
            _ => self.flags.push(key),
        }
        Ok(())
    }

    pub fn flag(&self, name: &str) -> Option<&Ident> {
        self.flags.iter().find(|flag| *flag == name)
    }
}
