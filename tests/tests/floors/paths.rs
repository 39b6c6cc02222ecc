//! Finds the paths by which a crate's files refer to its own items.

use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::UseTree;
use syn::visit_mut::{self, VisitMut};

/// The segments of a path.
pub type Segments = Vec<String>;

/// The Rust files of the module at `path`, which is a folder, or a file without its extension.
pub fn files_of(path: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let file = path.with_extension("rs");
    if file.is_file() {
        files.push(file);
    }
    for entry in std::fs::read_dir(path).into_iter().flatten() {
        files.extend(files_of(&entry.unwrap().path().with_extension("")));
    }
    files.sort();
    files.dedup();
    files
}

pub fn parse(file: &Path) -> syn::File {
    syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap()
}

/// Each path that a `use` brings in, and the name that it has afterwards.
pub fn imports(tree: &UseTree, prefix: &[String]) -> Vec<(Segments, String)> {
    let extended = |name: &syn::Ident| {
        let mut path = prefix.to_vec();
        if name != "self" || prefix.is_empty() {
            path.push(name.to_string());
        }
        path
    };
    match tree {
        UseTree::Path(path) => imports(&path.tree, &extended(&path.ident)),
        UseTree::Name(name) => {
            let path = extended(&name.ident);
            let name = path[path.len() - 1].clone();
            vec![(path, name)]
        }
        UseTree::Rename(rename) => vec![(extended(&rename.ident), rename.rename.to_string())],
        UseTree::Glob(_) => vec![(prefix.to_vec(), "*".to_owned())],
        UseTree::Group(group) => group
            .items
            .iter()
            .flat_map(|item| imports(item, prefix))
            .collect(),
    }
}

/// The paths in `file` that start with `crate` or `super`, each from the root of the crate in `source`.
/// One is empty if it names the root itself, as `use crate::*` does.
pub fn own_paths(source: &Path, file: &Path) -> Vec<Segments> {
    let inside = file.strip_prefix(source).unwrap().with_extension("");
    let mut module: Segments = inside
        .iter()
        .map(|name| name.to_str().unwrap().to_owned())
        .collect();
    module.pop_if(|name| name == "mod");
    let mut finder = PathFinder {
        module,
        found: Vec::new(),
    };
    finder.visit_file_mut(&mut parse(file));
    finder.found
}

struct PathFinder {
    /// The module that is being visited.
    module: Segments,
    found: Vec<Segments>,
}

impl PathFinder {
    fn note(&mut self, path: &[String]) {
        let mut whole = self.module.clone();
        let mut is_own = false;
        for segment in path {
            match segment.as_str() {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" => {}
                _ if is_own => whole.push(segment.clone()),
                _ => return,
            }
            is_own = true;
        }
        self.found.push(whole);
    }

    /// Notes the paths among a macro's tokens, which syn leaves unparsed.
    fn note_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.note_if_qualified(&std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.note_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.note_if_qualified(&path);
    }

    /// A lone `crate` or `super` is a visibility, and names no item.
    fn note_if_qualified(&mut self, path: &[String]) {
        if path.len() > 1 {
            self.note(path);
        }
    }
}

impl VisitMut for PathFinder {
    fn visit_item_mod_mut(&mut self, item: &mut syn::ItemMod) {
        self.module.push(item.ident.to_string());
        visit_mut::visit_item_mod_mut(self, item);
        self.module.pop();
    }

    fn visit_item_use_mut(&mut self, item: &mut syn::ItemUse) {
        for (path, _) in imports(&item.tree, &[]) {
            self.note(&path);
        }
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        let segments: Segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        self.note_if_qualified(&segments);
        visit_mut::visit_path_mut(self, path);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.note_tokens(call.tokens.clone());
        visit_mut::visit_macro_mut(self, call);
    }
}
