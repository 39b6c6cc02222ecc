//! Reads schemas into types.
//!
//! Each object, enum and union becomes a definition, which all its uses point at. An object's fields
//! are read only when something looks into it, so recursion needs no stack, and what `fields` leaves
//! out is never read.

mod definitions;
mod objects;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use toolwright_plan::{Definition, Kind, Named, Type, names, shortened};

use self::definitions::ReadState;
use super::growth::{Copies, DEEPEST, UnionLevels, levels_of_lists};
use super::parts::{Id, Parts, id};
use super::{Document, Result, scalars};
use crate::Diagnostic;
use crate::input::tree::Node;

const DESCRIPTION_BYTES: usize = 600;
const MOST_DEFINITIONS: usize = 200_000;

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
pub(super) struct TypeKey {
    tool: Option<Rc<str>>,
    parts: Vec<(Id, [bool; 2])>,
    type_name: String,
}

/// A list, map or union that is being read.
pub(super) struct Open {
    key: TypeKey,
    is_union: bool,
    /// Its definition, once it has turned out to hold itself.
    pub named: Option<Named>,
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
    known: HashMap<TypeKey, Result<Type>>,
    definitions: HashMap<String, (Arc<Definition>, ReadState)>,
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
        Self {
            document,
            overrides: HashMap::new(),
            extended: None,
            module: names::api_module(api),
            known: HashMap::new(),
            definitions: HashMap::new(),
            reserved,
            numbers: HashMap::new(),
            open: Vec::new(),
            copies: Copies::default(),
            union_levels: UnionLevels::default(),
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
        let key = TypeKey {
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
                self.set_state(&named, ReadState::Unread(parts.clone(), hint));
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
                if texts.is_empty() {
                    Type::open(Kind::String)
                } else {
                    self.define(Kind::Enum(texts), parts, hint, None)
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
        key: TypeKey,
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
            self.set_state(named, ReadState::Broken(fault.clone()));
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
}
