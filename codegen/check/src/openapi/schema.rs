//! Reads schemas into types.
//!
//! Each object, enum and union becomes a definition, which all its uses point at. An object's fields
//! are read only when something looks into it, so recursion needs no stack, and what `fields` leaves
//! out is never read.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use toolwright_plan::{Definition, Definitions, Field, Kind, Named, Type, names, shortened};

use super::growth::{Copies, DEEPEST, UnionLevels, levels_of_lists};
use super::parts::{Id, Parts, all_entries, id};
use super::{Document, Result, scalars};
use crate::Diagnostic;
use crate::input::tree::Node;

const DESCRIPTION_BYTES: usize = 600;
const MOST_DEFINITIONS: usize = 200_000;
const LONGEST_NAME: usize = 120;

/// What to call a type that the document does not name.
#[derive(Clone)]
pub(super) struct Hint {
    pub name: String,
    /// The tool that it belongs to, unless it is a part of a named schema.
    pub tool: Option<Rc<str>>,
}

impl Hint {
    pub fn of_tool(tool: &str) -> Self {
        Self {
            name: names::pascal(tool),
            tool: Some(tool.into()),
        }
    }

    pub fn nested(&self, part: &str) -> Self {
        Self {
            name: names::nested(&self.name, part),
            tool: self.tool.clone(),
        }
    }
}

/// What makes two schemas the same type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    tool: Option<Rc<str>>,
    parts: Vec<(Id, [bool; 2])>,
    type_name: String,
}

/// A list, map or union that is being read.
pub(super) struct Open {
    key: Key,
    is_union: bool,
    /// Its definition, once it has turned out to hold itself.
    pub named: Option<Named>,
}

enum State {
    Unread(Parts, Hint),
    Read,
    /// It and all that it holds are read, and a tool uses them.
    Used,
    Broken(Diagnostic),
}

fn too_large(parts: &Parts) -> Diagnostic {
    let limits = format!("{DEEPEST} levels of lists and unions, or {MOST_DEFINITIONS} types");
    Diagnostic::error(format!("the schema has more than {limits}")).at(&parts.0[0].node.span)
}

/// The types of one API.
pub(crate) struct Schemas {
    pub document: Document,
    pub(super) overrides: HashMap<Id, Node>,
    /// The names of the schemas that another extends, once a discriminator has asked for them.
    pub(super) extended: Option<HashSet<String>>,
    module: String,
    known: HashMap<Key, Result<Type>>,
    definitions: HashMap<String, (Arc<Definition>, State)>,
    /// The names of the document's schemas, which no other type takes.
    reserved: HashSet<String>,
    /// The last number that has been put after each name.
    numbers: HashMap<String, usize>,
    open: Vec<Open>,
    copies: Copies,
    union_levels: UnionLevels,
}

impl Schemas {
    pub(super) fn new(document: Document, api: &str) -> Self {
        let named = document
            .at(document.schemas_path())
            .ok()
            .flatten()
            .and_then(|all| all.entries().ok());
        let reserved = named
            .into_iter()
            .flatten()
            .map(|(name, _)| names::pascal(&name))
            .collect();
        let (overrides, known, definitions, open) = Default::default();
        let (module, (numbers, copies, union_levels)) =
            (names::api_module(api), Default::default());
        Self {
            document,
            overrides,
            extended: None,
            module,
            known,
            definitions,
            reserved,
            numbers,
            open,
            copies,
            union_levels,
        }
    }

    /// Says that what is read from now on is for another tool.
    pub fn start_tool(&mut self) {
        self.copies.of_tool = 0;
    }

    pub(super) fn read(&mut self, schemas: &[Node], hint: &Hint) -> Result<Type> {
        let parts = self.gather(schemas)?;
        self.read_parts(parts, hint)
    }

    pub(super) fn read_parts(&mut self, parts: Parts, hint: &Hint) -> Result<Type> {
        let mut names = parts.types();
        let values = scalars::listed(&parts);
        let takes_null =
            names.contains(&"null") || values.iter().flatten().any(|value| value.is_null());
        names.retain(|name| *name != "null");
        let mut ty = match names[..] {
            [] => self.shape("", &parts, hint)?,
            [name] => self.shape(name, &parts, hint)?,
            _ if parts.0.iter().any(|part| part.union().is_some()) => {
                self.shape("", &parts, hint)?
            }
            _ => self.shape("several", &parts, hint)?,
        };
        let stated = parts.0.iter().filter_map(|part| {
            let flag =
                super::flag(&part.node, "nullable").or(super::flag(&part.node, "x-nullable"))?;
            (flag || part.is_override).then_some(flag)
        });
        let stated = stated.into_iter().next();
        ty.nullable = ty.kind != Kind::Any && stated.unwrap_or(ty.nullable || takes_null);
        ty.is_read_only = parts.flag("readOnly");
        ty.description = self.description(&parts, 0);
        // It is only shown: to send it would overwrite a field in every PATCH.
        let default = parts
            .get("default")
            .filter(|default| default.as_text().is_some() && ty.is_open);
        ty.keywords
            .extend(default.map(|default| ("default".to_owned(), default.to_json())));
        Ok(ty)
    }

    /// The first description, of the parts that are behind at least `depth` references.
    fn description(&self, parts: &Parts, depth: usize) -> String {
        let mut parts = parts.0.iter().filter(|part| part.owners.len() >= depth);
        let text = parts.find_map(|part| self.document.text(&part.node, "description"));
        shortened(&text.unwrap_or_default(), DESCRIPTION_BYTES).into_owned()
    }

    /// What `parts` allow of the type `stated`, which is empty if they state none.
    pub(super) fn shape(&mut self, stated: &str, parts: &Parts, hint: &Hint) -> Result<Type> {
        let has = |key| parts.get(key).is_some();
        let has_union = parts.0.iter().any(|part| part.union().is_some());
        let values = scalars::listed(parts);
        let name = match (stated, &values) {
            _ if has_union => "union",
            ("", Some(values)) => scalars::type_of(values),
            ("", None) if has("properties") || has("additionalProperties") => "object",
            ("", None) if has("items") => "array",
            ("", None) if has("contentMediaType") || parts.text("format") == Some("binary") => {
                "string"
            }
            ("string", Some(values)) if values.iter().any(|value| value.as_text().is_some()) => {
                "string"
            }
            (stated, _) => stated,
        };
        let name = if name == "string" && values.is_some() {
            "enum"
        } else {
            name
        };
        if matches!(name, "integer" | "number" | "string") {
            self.copies.count_scalar(parts)?;
        }
        match name {
            "boolean" => return Ok(Type::open(Kind::Boolean)),
            "integer" | "number" => return Ok(scalars::number(name, parts)),
            "string" | "file" => return Ok(scalars::string(name, parts)),
            "union" | "several" | "enum" | "object" | "array" => {}
            _ => return Ok(Type::default()),
        }

        let is_named = parts.name().is_some();
        let hint = &parts.name().map_or_else(
            || hint.clone(),
            |own| Hint {
                name: names::pascal(own),
                tool: None,
            },
        );
        let counts = |part: &&super::parts::Part| part.is_structural() || name == "several";
        let key = Key {
            tool: hint.tool.clone(),
            parts: parts
                .0
                .iter()
                .filter(counts)
                .map(|part| (id(&part.node), part.is_chosen))
                .collect(),
            type_name: if has_union {
                format!("union {stated}")
            } else {
                name.to_owned()
            },
        };
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        if self.open.len() == DEEPEST || self.definitions.len() >= MOST_DEFINITIONS {
            return Err(too_large(parts));
        }
        self.copies.count(parts)?;
        let has_fields = name == "object" && !self.properties(parts)?.is_empty();
        let ty = match name {
            "object" if has_fields => {
                let named = self.declare(hint, is_named);
                let hint = Hint {
                    name: named.name().to_owned(),
                    ..hint.clone()
                };
                self.set(&named, State::Unread(parts.clone(), hint));
                Type::open(Kind::Named(named))
            }
            "enum" => {
                let mut seen = HashSet::new();
                let texts = values
                    .iter()
                    .flatten()
                    .filter_map(|value| value.as_text())
                    .map(|text| text.to_string());
                let texts: Vec<_> = texts.filter(|text| seen.insert(text.clone())).collect();
                match texts.is_empty() {
                    true => Type::open(Kind::String),
                    false => self.define(Kind::Enum(texts), parts, hint, None),
                }
            }
            _ => return self.container(key, name, stated, parts, hint),
        };
        self.known.insert(key, Ok(ty.clone()));
        Ok(ty)
    }

    /// A list, a map or a union: one of the types that are read at once, and so may meet themselves.
    fn container(
        &mut self,
        key: Key,
        name: &str,
        stated: &str,
        parts: &Parts,
        hint: &Hint,
    ) -> Result<Type> {
        let is_union = matches!(name, "union" | "several");
        if let Some(at) = self.open.iter().position(|open| open.key == key) {
            // Rust has no name for a list of itself, and a union that is its own variant adds nothing.
            if !is_union || self.open[at..].iter().all(|open| open.is_union) {
                return Ok(Type::default());
            }
            let named = self.open[at]
                .named
                .clone()
                .unwrap_or_else(|| self.declare(hint, parts.name().is_some()));
            self.open[at].named = Some(named.clone());
            return Ok(Type::open(Kind::Named(named)));
        }
        self.open.push(Open {
            key,
            is_union,
            named: None,
        });
        let copies_before = self.copies.of_tool;
        let inner = if parts.name().is_some() {
            hint.nested("item")
        } else {
            hint.clone()
        };
        let read = match name {
            "array" => self.items(parts, &inner),
            "object" => self
                .rest(parts, &inner)
                .map(|values| Type::open(Kind::Map(values.unwrap_or_default().into()))),
            "union" => self.union(stated, parts, hint),
            _ => self.several_types(parts, hint),
        };
        let Some(Open { key, named, .. }) = self.open.pop() else {
            unreachable!("it was pushed above")
        };
        if let (Err(fault), Some(named)) = (&read, &named) {
            self.set(named, State::Broken(fault.clone()));
        }
        if read.is_err() && self.copies.broken_limit().is_some() {
            // A second attempt would start from the types that this one has left, and so get further.
            self.known.insert(key.clone(), read.clone());
            if self.open.is_empty() {
                // The tool may yet leave this part out with `fields`.
                self.copies.of_tool = copies_before;
            }
        }
        let mut ty = read?;
        if levels_of_lists(&ty.kind) > DEEPEST {
            return Err(too_large(parts));
        }
        if named
            .as_ref()
            .is_some_and(|named| super::unions::is_own_variant(named, &ty))
        {
            ty = Type::default();
        }
        if named.is_some() && !matches!(ty.kind, Kind::Union(_)) {
            ty = super::unions::of_one(ty);
        }
        if matches!(ty.kind, Kind::Union(_) | Kind::Enum(_)) {
            ty = self
                .define(ty.kind, parts, hint, named)
                .nullable(ty.nullable);
        }
        // A list's lengths are not in its key.
        if name != "array" {
            self.known.insert(key, Ok(ty.clone()));
        }
        Ok(ty)
    }

    fn items(&mut self, parts: &Parts, hint: &Hint) -> Result<Type> {
        let schemas: Vec<_> = parts
            .all("items")
            .filter(|_| parts.get("prefixItems").is_none())
            .cloned()
            .collect();
        let item = Type {
            is_read_only: false,
            ..self.read(&schemas, hint)?
        };
        Ok(scalars::with_lengths(
            Kind::array(item),
            ["minItems", "maxItems"],
            parts,
        ))
    }

    /// The type of the members that no property names, if the schema says that it has any.
    fn rest(&mut self, parts: &Parts, hint: &Hint) -> Result<Option<Type>> {
        let patterns: Vec<_> = all_entries(parts, "patternProperties")
            .map(|entry| entry.value.clone())
            .collect();
        let schemas = match (
            parts
                .get("additionalProperties")
                .filter(|rest| rest.as_flag() != Some(false)),
            &patterns[..],
        ) {
            (None, []) => return Ok(None),
            (Some(only), []) | (None, [only]) => vec![only.clone()],
            _ => Vec::new(),
        };
        Ok(Some(Type {
            is_read_only: false,
            ..self.read(&schemas, hint)?
        }))
    }

    fn fields(&mut self, parts: &Parts, hint: &Hint) -> Result<Vec<Field>> {
        let required = parts
            .0
            .iter()
            .flat_map(|part| super::list(&part.node, "required"));
        let required: HashSet<_> = required
            .filter_map(Node::as_text)
            .map(|name| name.as_str())
            .collect();
        let mut fields = Vec::new();
        for property in self.properties(parts)? {
            // An inherited property has one type, named after the schema that declares it.
            let owner = property
                .owner
                .filter(|owner| Some(&**owner) != parts.name());
            let owner = owner.map_or_else(
                || hint.clone(),
                |owner| Hint {
                    name: names::pascal(&owner),
                    tool: None,
                },
            );
            let hint = owner.nested(&property.name);
            let mut is_required = required.contains(&*property.name);
            let read = self.gather(&property.schemas).and_then(|own| {
                // One Rust type serves both ways, and one of the two lacks such a field.
                let is_required_to_send =
                    is_required && own.flag("writeOnly") && !own.flag("readOnly");
                is_required &= !own.flag("readOnly") && !own.flag("writeOnly");
                let corrections = own.0.iter().filter(|part| part.is_override);
                let corrected = corrections
                    .into_iter()
                    .find_map(|part| super::flag(&part.node, "required"));
                is_required = corrected.unwrap_or(is_required);
                let is_required_to_send = is_required_to_send && corrected.is_none();
                Ok(Type {
                    is_required_to_send,
                    ..self.read_parts(own, &hint)?
                })
            });
            // The fault is that of the tools that use this field.
            let ty = read.unwrap_or_else(|fault| {
                let named = self.declare(&hint, false);
                self.set(&named, State::Broken(fault));
                Type::open(Kind::Named(named))
            });
            fields.push(Field {
                name: property.name,
                ty,
                optional: !is_required,
                default: None,
            });
        }
        super::one_way::mark_references(&mut fields, parts);
        // Without a field, a key that is only named under `required` could not be sent. Many such
        // names are left over from a property that is gone, so it is not demanded.
        let listed: HashSet<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let mut unlisted: Vec<_> = required
            .into_iter()
            .filter(|name| !listed.contains(name))
            .collect();
        unlisted.sort_unstable();
        if parts.get("additionalProperties").is_none() {
            fields.extend(
                unlisted
                    .into_iter()
                    .map(|name| Field::new(name, Type::default()).optional()),
            );
        }
        let is_parent = self.stands_for_heirs(parts);
        if let Some(values) = self
            .rest(parts, &hint.nested("value"))?
            .or(is_parent.then(Type::default))
        {
            let ty = Type {
                is_rest: true,
                ..Type::open(Kind::Map(values.into()))
            };
            fields.push(Field::new(
                "additional_properties",
                ty.described("The members that no other field names."),
            ));
        }
        Ok(fields)
    }

    fn declare(&mut self, hint: &Hint, is_named: bool) -> Named {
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
        self.definitions.insert(path, (definition, State::Read));
        named
    }

    fn set(&mut self, named: &Named, state: State) -> Option<State> {
        self.definitions
            .get_mut(&named.path)
            .map(|(_, own)| std::mem::replace(own, state))
    }

    /// Makes a definition of an enum or a union.
    pub(super) fn define(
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
    pub(super) fn is_unread(&self, named: &Named) -> bool {
        matches!(
            self.definitions.get(&named.path),
            Some((_, State::Unread(..)))
        )
    }

    fn finish(&mut self, named: &Named) -> Result<()> {
        if self.is_unread(named)
            && let Some(State::Unread(parts, hint)) = self.set(named, State::Read)
        {
            match self.fields(&parts, &hint) {
                Ok(fields) => {
                    let description = self.description(&parts, parts.name().is_some().into());
                    named
                        .definition()
                        .fill(Type::open(Kind::Object(fields)).described(description));
                }
                Err(fault) => drop(self.set(named, State::Broken(fault))),
            }
        }
        match self.definitions.get(&named.path) {
            Some((_, State::Broken(fault))) => Err(fault.clone()),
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
            let is_used = matches!(self.definitions.get(&named.path), Some((_, State::Used)));
            if !is_used && !reached.contains_key(&named.path) {
                self.finish(&named)?;
                self.union_levels.check(&named)?;
                add_named(named.definition().ty(), &mut waiting);
                reached.insert(named.path.clone(), named);
            }
        }
        reached
            .values()
            .for_each(|named| drop(self.set(named, State::Used)));
        Ok(())
    }

    /// Adds the definitions that tools use.
    pub fn add_used(&self, all: &mut Definitions) {
        let used = self
            .definitions
            .iter()
            .filter(|(_, (_, state))| matches!(state, State::Used));
        all.0
            .extend(used.map(|(path, (definition, _))| (path.clone(), Arc::clone(definition))));
    }
}
