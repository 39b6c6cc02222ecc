//! The files of a document, and the way from a `$ref` to what it names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::parts::{Id, place};
use super::{KeptDocuments, Result};
use crate::input::tree::{Lazy, Node, Text};
use crate::{Diagnostic, Files, Span};

/// The most `$ref`s on the way to one value.
const MOST_HOPS: usize = 64;

pub(crate) struct Document {
    pub root: Lazy,
    /// Whether it is Swagger 2.0.
    pub is_swagger: bool,
    opened: RefCell<Opened>,
}

#[derive(Default)]
struct Opened {
    files: Files,
    kept: KeptDocuments,
    by_real_path: HashMap<PathBuf, Lazy>,
    by_source_name: HashMap<String, Lazy>,
    /// By the file that a `$ref` is in, and its text.
    targets: HashMap<(String, String), Lazy>,
    /// The members of each mapping that a `$ref` has led through. There can be 100,000 named schemas.
    members: HashMap<Id, HashMap<String, Lazy>>,
}

impl Opened {
    fn file(&mut self, path: &Path, named_at: &Span) -> Result<Lazy> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(root) = self.by_real_path.get(&real) {
            return Ok(root.clone());
        }
        // To read a pipe could take for ever.
        if real.exists() && !real.is_file() {
            return Err(
                Diagnostic::error(format!("`{}` is not a file", path.display())).at(named_at),
            );
        }
        let root = self.kept.root(path, named_at, &mut self.files)?;
        self.by_real_path.insert(real, root.clone());
        self.by_source_name
            .insert(path.display().to_string(), root.clone());
        Ok(root)
    }
}

impl Document {
    /// Opens the file that `named` names, if that is OpenAPI.
    pub fn open(named: &Text, files: &Files, kept: &KeptDocuments) -> Result<Self> {
        if named.contains("://") {
            return Err(remote("`openapi`").at(named.span()));
        }
        let mut opened = Opened {
            files: files.alike(),
            kept: kept.clone(),
            ..Opened::default()
        };
        let root = opened.file(&named.path(), named.span())?;
        let version = |key| root.get(key)?.map(|version| version.node()).transpose();
        let starts = |node: &Node, known: &[&str]| {
            node.as_text().is_some_and(|text| {
                known.contains(&&*text.split('.').take(2).collect::<Vec<_>>().join("."))
            })
        };
        let is_swagger = match (version("openapi")?, version("swagger")?) {
            (Some(version), _) if starts(&version, &["3", "3.0", "3.1", "3.2"]) => false,
            (None, Some(version)) if starts(&version, &["2", "2.0"]) => true,
            (Some(version), _) | (_, Some(version)) => {
                let fault = Diagnostic::error(
                    "this version is not one of Swagger 2.0 and OpenAPI 3.0 to 3.2",
                );
                return Err(fault.at(&version.span).also(named.span(), "named here"));
            }
            (None, None) => {
                let message = format!("`{}` is not an OpenAPI document", named.trim());
                let help = "one has the key `openapi` or `swagger` at its top; of several files, name the main one";
                return Err(Diagnostic::error(message).at(named.span()).help(help));
            }
        };
        Ok(Self {
            root,
            is_swagger,
            opened: RefCell::new(opened),
        })
    }

    /// The files that have been read.
    pub fn files(&self) -> Vec<PathBuf> {
        self.opened.borrow().files.watched()
    }

    /// Adds the files that have been read to those of the check.
    pub fn add_files_to(&self, files: &mut Files) {
        files.include(&self.opened.borrow().files);
    }

    /// What `reference` names, which may be another `$ref`.
    pub fn target(&self, reference: &Text) -> Result<Lazy> {
        self.target_within(reference, MOST_HOPS)
    }

    fn target_within(&self, reference: &Text, hops: usize) -> Result<Lazy> {
        let (at, source) = (reference.span(), reference.span().source());
        let key = (source.name().to_owned(), reference.to_string());
        if let Some(target) = self.opened.borrow().targets.get(&key) {
            return Ok(target.clone());
        }
        let Some(hops) = hops.checked_sub(1) else {
            return Err(cycle(at));
        };
        let (file, pointer) = reference
            .trim()
            .split_once('#')
            .unwrap_or((reference.trim(), ""));
        if file.contains("://") || file.starts_with("//") || file.starts_with("urn:") {
            return Err(remote("this `$ref`").at(at));
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut target = match file {
            // One in resources.yaml is in no file of the document.
            "" => self
                .opened
                .borrow()
                .by_source_name
                .get(source.name())
                .unwrap_or(&self.root)
                .clone(),
            _ => self
                .opened
                .borrow_mut()
                .file(&tidied(&source.folder().join(decoded(file))), at)?,
        };
        if !pointer.is_empty() && !pointer.starts_with('/') {
            let fault =
                Diagnostic::error("a `$ref` must name a file or a JSON pointer, not an anchor");
            return Err(fault
                .at(at)
                .help("write its place, as in `#/components/schemas/Pet`"));
        }
        for segment in pointer
            .split('/')
            .skip(1)
            .filter(|segment| !segment.is_empty())
        {
            let segment = decoded(segment).replace("~1", "/").replace("~0", "~");
            target = loop {
                if let Some(inner) = self.member(&target, &segment)? {
                    break inner;
                }
                let followed = self.follow_within(target.clone(), hops)?;
                if reference_of(&target)?.is_none() {
                    let keys = followed.entries()?;
                    let fault = Diagnostic::error(format!(
                        "`{reference}` leads nowhere: there is no `{segment}`"
                    ));
                    return Err(fault
                        .at(at)
                        .suggest(&segment, keys.iter().map(|(key, _)| key.as_str())));
                }
                target = followed;
            };
        }
        self.opened.borrow_mut().targets.insert(key, target.clone());
        Ok(target)
    }

    /// What [`Lazy::get`] gives, without a search.
    fn member(&self, holder: &Lazy, key: &str) -> Result<Option<Lazy>> {
        // A list has the place of its first item.
        if matches!(holder, Lazy::Read(node) if node.as_map().is_none()) {
            return holder.get(key);
        }
        let mut opened = self.opened.borrow_mut();
        let members = opened.members.entry(place(&holder.span())).or_default();
        if members.is_empty() {
            // In reverse, since a key that is repeated has its first value.
            members.extend(holder.entries()?.into_iter().rev());
        }
        match members.get(key) {
            Some(member) => Ok(Some(member.clone())),
            None => holder.get(key),
        }
    }

    /// `value`, or what it stands for if it is a `$ref`.
    pub fn follow(&self, value: Lazy) -> Result<Lazy> {
        self.follow_within(value, MOST_HOPS)
    }

    fn follow_within(&self, mut value: Lazy, mut hops: usize) -> Result<Lazy> {
        while let Some(reference) = reference_of(&value)? {
            hops = hops.checked_sub(1).ok_or_else(|| cycle(reference.span()))?;
            value = self.target_within(&reference, hops)?;
        }
        Ok(value)
    }

    /// What `node` stands for, once its `$ref`s are followed.
    pub fn resolved(&self, node: &Node) -> Result<Node> {
        self.follow(Lazy::Read(node.clone()))?.node()
    }

    /// The value under `key` of `node`, wherever that is kept.
    pub fn child(&self, node: &Node, key: &str) -> Result<Option<Node>> {
        node.get(key).map(|child| self.resolved(child)).transpose()
    }

    /// The text under `key` of `node`. A long one may be in a file of its own.
    pub fn text(&self, node: &Node, key: &str) -> Option<String> {
        Some(self.child(node, key).ok()??.as_text()?.trim().to_owned())
            .filter(|text| !text.is_empty())
    }

    /// The value at these keys from the root.
    pub fn at(&self, keys: &[&str]) -> Result<Option<Lazy>> {
        let mut value = self.root.clone();
        for key in keys {
            let Some(inner) = value.get(key)? else {
                return Ok(None);
            };
            value = self.follow(inner)?;
        }
        Ok(Some(value))
    }

    /// The tree that `keys` lead to, if it can be read.
    pub fn node_at(&self, keys: &[&str]) -> Option<Node> {
        self.at(keys).ok()??.node().ok()
    }

    /// Where the named schemas are.
    pub fn schemas_path(&self) -> &'static [&'static str] {
        if self.is_swagger {
            &["definitions"]
        } else {
            &["components", "schemas"]
        }
    }
}

fn reference_of(value: &Lazy) -> Result<Option<Text>> {
    Ok(value
        .get("$ref")?
        .map(|reference| reference.node())
        .transpose()?
        .and_then(|node| node.as_text().cloned()))
}

fn remote(what: &str) -> Diagnostic {
    Diagnostic::error(format!("{what} names a URL, and a build fetches nothing"))
        .help("download the file into the project, and give its path")
}

pub(super) fn cycle(at: &Span) -> Diagnostic {
    Diagnostic::error(format!(
        "this `$ref` leads back to itself, or through more than {MOST_HOPS} others"
    ))
    .at(at)
}

/// Without `a/..`, which would else pile up from file to file.
fn tidied(path: &Path) -> PathBuf {
    use std::path::Component::{CurDir, Normal, ParentDir};
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match (part, tidy.components().next_back()) {
            (CurDir, _) => {}
            (ParentDir, Some(Normal(_))) if !tidy.is_symlink() => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    tidy
}
