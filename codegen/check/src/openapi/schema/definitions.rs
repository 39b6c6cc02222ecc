//! The table of an API's named types: their names, how far each has been read, and which of them tools use.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toolwright_plan::{Definition, Definitions, Kind, Named, Type};

use super::{Hint, Schemas};
use crate::Diagnostic;
use crate::openapi::Result;
use crate::openapi::parts::Parts;

const LONGEST_NAME: usize = 120;

/// How far a definition has been read.
pub(super) enum ReadState {
    Unread(Parts, Hint),
    Read,
    /// It and all that it holds are read, and a tool uses them.
    Used,
    Broken(Diagnostic),
}

impl Schemas {
    pub(super) fn declare(&mut self, hint: &Hint, is_named: bool) -> Named {
        let base = &hint.name[..hint.name.floor_char_boundary(LONGEST_NAME)];
        let number = self.numbers.entry(base.to_owned()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *number += 1;
            format!("{base}{number}")
        });
        let is_free = |name: &String| {
            (is_named && name == base || !self.reserved.contains(name))
                && !self
                    .definitions
                    .contains_key(&format!("{}::{name}", self.module))
        };
        let name = std::iter::once(base.to_owned())
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        let (path, definition) = (
            format!("{}::{name}", self.module),
            Definition::new(hint.tool.is_some()),
        );
        let named = Named::new(path.clone(), &definition);
        self.definitions.insert(path, (definition, ReadState::Read));
        named
    }

    pub(super) fn set_state(&mut self, named: &Named, state: ReadState) -> Option<ReadState> {
        self.definitions
            .get_mut(&named.path)
            .map(|(_, own)| std::mem::replace(own, state))
    }

    /// A type that could not be read. The fault is that of the tools that use it.
    pub(in crate::openapi) fn broken(&mut self, fault: Diagnostic, hint: &Hint) -> Type {
        let named = self.declare(hint, false);
        self.set_state(&named, ReadState::Broken(fault));
        Type::open(Kind::Named(named))
    }

    /// Makes a definition of an enum or a union.
    pub(in crate::openapi) fn define(
        &mut self,
        kind: Kind,
        parts: &Parts,
        hint: &Hint,
        declared: Option<Named>,
    ) -> Type {
        let is_named = parts.name().is_some();
        let named = declared.unwrap_or_else(|| self.declare(hint, is_named));
        named
            .definition()
            .fill(Type::open(kind).described(self.description(parts, is_named.into())));
        Type::open(Kind::Named(named))
    }

    /// `kind`, or what it names, with an object's fields read.
    pub fn resolve(&mut self, kind: &Kind) -> Result<Kind> {
        if let Kind::Named(named) = kind {
            self.finish(named)?;
        }
        Ok(kind.resolved().into_owned())
    }

    /// Whether it is a named object, without reading that.
    pub(in crate::openapi) fn is_unread(&self, named: &Named) -> bool {
        matches!(
            self.definitions.get(&named.path),
            Some((_, ReadState::Unread(..)))
        )
    }

    fn finish(&mut self, named: &Named) -> Result<()> {
        if self.is_unread(named)
            && let Some(ReadState::Unread(parts, hint)) = self.set_state(named, ReadState::Read)
        {
            match self.fields(&parts, &hint) {
                Ok(fields) => {
                    let description = self.description(&parts, parts.name().is_some().into());
                    named
                        .definition()
                        .fill(Type::open(Kind::Object(fields)).described(description));
                }
                Err(fault) => drop(self.set_state(named, ReadState::Broken(fault))),
            }
        }
        match self.definitions.get(&named.path) {
            Some((_, ReadState::Broken(fault))) => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    /// Reads all that a tool's `types` hold, and keeps it for the plan.
    pub fn complete<'a>(&mut self, types: impl IntoIterator<Item = &'a Type>) -> Result<()> {
        fn add_named(ty: &Type, waiting: &mut Vec<Named>) {
            if let Kind::Named(named) = &ty.kind {
                waiting.push(named.clone());
            }
            ty.kind
                .children()
                .into_iter()
                .for_each(|child| add_named(child, waiting));
        }
        let (mut waiting, mut reached) = (Vec::new(), HashMap::new());
        types.into_iter().for_each(|ty| add_named(ty, &mut waiting));
        while let Some(named) = waiting.pop() {
            let is_used = matches!(
                self.definitions.get(&named.path),
                Some((_, ReadState::Used))
            );
            if !is_used && !reached.contains_key(&named.path) {
                self.finish(&named)?;
                self.union_levels.check(&named)?;
                add_named(named.definition().ty(), &mut waiting);
                reached.insert(named.path.clone(), named);
            }
        }
        reached
            .values()
            .for_each(|named| drop(self.set_state(named, ReadState::Used)));
        Ok(())
    }

    /// How many fields, variants and items `ty` holds at any depth, with each named type counted once.
    ///
    /// It reads what it counts, and stops once it is past `most`.
    pub fn size(&mut self, ty: &Type, most: usize) -> usize {
        let (mut waiting, mut seen, mut size) = (vec![ty.kind.clone()], HashSet::new(), 0);
        while let Some(kind) = waiting.pop().filter(|_| size <= most) {
            if let Kind::Named(named) = &kind
                && !seen.insert(named.path.clone())
            {
                continue;
            }
            // A fault is reported when a tool turns out to use the type.
            let kind = self.resolve(&kind).unwrap_or_default();
            let children = kind.children();
            size += children.len();
            waiting.extend(children.into_iter().map(|child| child.kind.clone()));
        }
        size
    }

    /// Adds the definitions that tools use.
    pub fn add_used(&self, all: &mut Definitions) {
        let used = self
            .definitions
            .iter()
            .filter(|(_, (_, state))| matches!(state, ReadState::Used));
        all.0
            .extend(used.map(|(path, (definition, _))| (path.clone(), Arc::clone(definition))));
    }
}
