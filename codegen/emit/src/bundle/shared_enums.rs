//! The enums that another tool set has generated, and the constants that fail the build if their labels are not this set's.

use std::collections::{BTreeSet, HashSet};

use proc_macro2::TokenStream;
use quote::quote;
use toolwright_plan::{Action, Bundle, RustType, Type, shortened};

/// The items for the enums that `types` names by a path, and for those in `shared`. Also gives the names of the latter,
/// which are not to be generated.
pub(super) fn items(bundle: &Bundle, shared: &[syn::Path]) -> (TokenStream, HashSet<String>) {
    let mut enums = BTreeSet::new();
    for tool in &bundle.tools {
        if let Action::Sql(_) = tool.action {
            for param in &tool.signature.params {
                find_enums(&param.field.ty, &mut enums);
            }
            find_enums(&tool.output(), &mut enums);
        }
    }

    let (mut items, mut names) = (TokenStream::new(), HashSet::new());
    for (path, labels) in enums.iter().filter(|(name, _)| name.contains("::")) {
        items.extend(assertion(path, labels));
    }
    for path in shared {
        let segments: Vec<_> = path
            .segments
            .iter()
            .map(|part| part.ident.to_string())
            .collect();
        let (written, name) = (
            segments.join("::"),
            segments.last().cloned().unwrap_or_default(),
        );
        let fault = match enums.iter().find(|(own, _)| *own == name) {
            _ if segments.len() < 2 => {
                format!("has no path: write one such as `crate::tools::{name}`")
            }
            None => format!(
                "names no enum of this tool set: its tools use none that `types` calls `{name}`"
            ),
            Some(_) if !names.insert(name.clone()) => {
                format!("is the second for the enum `{name}`")
            }
            Some((_, labels)) => {
                items.extend(quote!(pub use #path;));
                items.extend(assertion(&written, labels));
                continue;
            }
        };
        let message = format!("`shared_enum({written:?})` in build.rs {fault}");
        items.extend(quote!(::core::compile_error!(#message);));
    }
    (items, names)
}

/// Adds the name or the path of each enum under `types` that `ty` has, with the database's labels.
fn find_enums(ty: &Type, enums: &mut BTreeSet<(String, Vec<String>)>) {
    match ty.rust.as_deref() {
        Some(RustType::Enum { name, values }) => {
            enums.insert((name.clone(), values.clone()));
        }
        Some(RustType::Paths { paths, values }) if !values.is_empty() => {
            enums.extend(paths.first().map(|path| (path.clone(), values.clone())));
        }
        Some(RustType::Paths { .. }) | None => {}
    }
    for child in ty.kind.children() {
        find_enums(child, enums);
    }
}

/// A constant that fails the build unless the enum at `path` has `labels`.
/// A type that the application has written itself passes, since its labels are not known.
fn assertion(path: &str, labels: &[String]) -> Option<TokenStream> {
    // A path that does not parse is reported where the type is used.
    let ty: syn::Type = syn::parse_str(path).ok()?;
    let message = format!(
        "`{path}` was generated with other labels than this tool set's database has (`{}`): \
         check both sets against one schema, and run `toolwright tools lock` for each",
        shortened(&labels.join("`, `"), 500)
    );
    Some(quote! {
        const _: () = {
            use __tw::OtherType as _;
            __tw::assert_labels(<__tw::Probe<#ty>>::LABELS, &[#(#labels),*], #message);
        };
    })
}
