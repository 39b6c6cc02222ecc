//! `oneOf`, `anyOf` and lists of types. Many are no real choice, and become a plainer type.

use std::collections::{HashMap, HashSet};

use toolwright_plan::{Kind, Named, Type, Union, Variant, names};

use super::parts::{Parts, name_of};
use super::schema::Hint;
use super::{Result, Schemas, entries, scalars, text};
use crate::input::tree::Node;

impl Schemas {
    /// The first open union of `parts`. What they say beside it holds for each member.
    pub(super) fn union(&mut self, stated: &str, parts: &Parts, hint: &Hint) -> Result<Type> {
        let mut common = parts.clone();
        let Some((holder, members)) = common.take_union() else {
            return Ok(Type::default());
        };
        let gathered = members
            .iter()
            .map(|member| self.gather(std::slice::from_ref(member)));
        let gathered = gathered.collect::<Result<Vec<_>>>()?;
        if self.only_constrain(&gathered, &common)? {
            return self.shape(stated, &common, hint);
        }
        let discriminator = holder.get("discriminator").or(parts.get("discriminator"));
        let property = discriminator
            .and_then(|node| text(node, "propertyName"))
            .map(str::to_owned);
        let mapped = discriminator.map(mapped_tags);
        let is_alone = members.len() - usize::from(has_null(&members)) == 1;
        let (mut variants, mut nullable) = (Vec::new(), false);
        for (member, mut own) in members.iter().zip(gathered) {
            let is_null = scalars::listed(&own).map_or(own.types() == ["null"], |all| {
                all.iter().all(|one| one.is_null())
            });
            if is_null {
                nullable = true;
                continue;
            }
            let label = self.label(&own, property.as_deref())?;
            // A child that inherits from this parent has all of it already, and a string has no properties.
            let inherits = own
                .0
                .iter()
                .any(|part| super::parts::id(&part.node) == super::parts::id(&holder));
            let is_plain = !own.types().is_empty() && !own.types().contains(&"object");
            let adds = |part: &&super::parts::Part| {
                part.is_structural() || own.get("type").is_none() && own.name().is_none()
            };
            if !inherits && (!is_plain || stated == "array") {
                let more: Vec<_> = common.0.iter().filter(adds).cloned().collect();
                own.0.extend(more);
            }
            let ty = self.read_parts(
                own,
                &if is_alone {
                    hint.clone()
                } else {
                    hint.nested(&label)
                },
            )?;
            nullable |= ty.nullable;
            let tags = mapped
                .as_ref()
                .map(|mapped| tags_of(member, mapped))
                .unwrap_or_default();
            variants.push(Variant {
                name: label,
                ty: Type {
                    nullable: false,
                    is_read_only: false,
                    ..ty
                },
                tags,
            });
        }
        let mut ty = simplified(variants, property).nullable(nullable);
        if let Kind::Union(union) = &mut ty.kind {
            union.is_inclusive = union.discriminator.is_none() && holder.get("anyOf").is_some();
        }
        Ok(ty)
    }

    /// Whether `members` only say which of the common properties go together, which is left to the server.
    fn only_constrain(&self, members: &[Parts], common: &Parts) -> Result<bool> {
        let known: HashSet<_> = self
            .properties(common)?
            .into_iter()
            .map(|property| property.name)
            .collect();
        for member in members {
            let own = self.properties(member)?;
            let says_more = member.0.iter().any(|part| part.union().is_some())
                || member.name().is_some()
                || member.get("items").is_some()
                || scalars::listed(member).is_some()
                || !(member.types().is_empty()
                    || member.types() == ["object"] && !known.is_empty())
                || own.iter().any(|property| !known.contains(&property.name));
            if says_more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What to call a member: by its schema's name, the constant that marks it, its title, or its type.
    fn label(&self, member: &Parts, discriminator: Option<&str>) -> Result<String> {
        if let Some(name) = member.name() {
            return Ok(name.to_owned());
        }
        let properties = self.properties(member)?;
        let marker = properties
            .iter()
            .find(|property| property.name == discriminator.unwrap_or("type"));
        let marker = marker.and_then(|property| self.gather(&property.schemas).ok());
        if let Some([only]) = marker.as_ref().and_then(scalars::listed).as_deref()
            && let Some(tag) = only.as_text()
        {
            return Ok(tag.to_string());
        }
        Ok(
            match member.types().into_iter().find(|name| *name != "null") {
                Some("string") if scalars::listed(member).is_some() => "enum",
                Some("array") => "list",
                None | Some("object") => member
                    .text("title")
                    .filter(|title| title.len() <= 40)
                    .unwrap_or("object"),
                Some(name) => name,
            }
            .to_owned(),
        )
    }

    /// `type: [string, integer]`.
    pub(super) fn several_types(&mut self, parts: &Parts, hint: &Hint) -> Result<Type> {
        // The union has the schema's name, so its variants cannot.
        let mut unnamed = parts.clone();
        unnamed.0.iter_mut().for_each(|part| part.owners.clear());
        let mut variants = Vec::new();
        for name in parts.types().into_iter().filter(|name| *name != "null") {
            let label = if name == "array" { "list" } else { name };
            let ty = self.shape(name, &unnamed, &hint.nested(label))?;
            variants.push(Variant {
                name: label.to_owned(),
                ty,
                tags: Vec::new(),
            });
        }
        Ok(simplified(variants, None))
    }

    /// The type of a value that has one of `types`.
    pub(super) fn one_of(&mut self, types: Vec<(String, Type)>, hint: &Hint) -> Type {
        let nullable = types.iter().any(|(_, ty)| ty.nullable);
        let variants = types.into_iter().map(|(name, ty)| Variant {
            name,
            ty: ty.nullable(false),
            tags: Vec::new(),
        });
        match simplified(variants.collect(), None) {
            Type {
                kind: kind @ (Kind::Union(_) | Kind::Enum(_)),
                ..
            } => self.define(kind, &Parts::default(), hint, None),
            other => other,
        }
        .nullable(nullable)
    }
}

fn has_null(members: &[Node]) -> bool {
    members.iter().any(|member| {
        member
            .get("type")
            .is_some_and(|name| name.is_null() || text(member, "type") == Some("null"))
    })
}

/// The values that a discriminator maps to each schema's name.
fn mapped_tags(discriminator: &Node) -> HashMap<String, Vec<String>> {
    let mut tags: HashMap<String, Vec<String>> = HashMap::new();
    for entry in entries(discriminator, "mapping") {
        let Some(target) = entry.value.as_text() else {
            continue;
        };
        // The target is a reference, or a bare name.
        for name in HashSet::from([target.to_string(), name_of(target)]) {
            tags.entry(name).or_default().push(entry.key.to_string());
        }
    }
    tags
}

/// The values of the discriminator that mean `member`: those that are mapped to it, or else its name.
fn tags_of(member: &Node, mapped: &HashMap<String, Vec<String>>) -> Vec<String> {
    let Some(name) = text(member, "$ref").map(name_of) else {
        return Vec::new();
    };
    mapped.get(&name).cloned().unwrap_or_else(|| vec![name])
}

/// Whether `ty`, which is to be the definition of `named`, leads back to that with no list or object on the way.
pub(super) fn is_own_variant(named: &Named, ty: &Type) -> bool {
    ty.kind
        .alternatives()
        .iter()
        .any(|other| matches!(other, Kind::Named(other) if other == named))
}

/// A union of only `ty`, for one that has been pointed at and so must be a type of its own.
pub(super) fn of_one(ty: Type) -> Type {
    let (nullable, name) = (ty.nullable, names::pascal(ty.kind.word()));
    let ty = if let Kind::Enum(_) = ty.kind {
        Type::open(Kind::String)
    } else {
        ty.nullable(false)
    };
    let variants = vec![Variant {
        name,
        ty,
        tags: Vec::new(),
    }];
    Type::open(Kind::Union(Box::new(Union {
        variants,
        ..Union::default()
    })))
    .nullable(nullable)
}

/// The plainest type for `all`. An enum or a union still needs its definition.
fn simplified(all: Vec<Variant>, discriminator: Option<String>) -> Type {
    let mut variants: Vec<Variant> = Vec::new();
    // A kind has no hash, but its debug form tells it from nearly all others.
    let mut alike: HashMap<String, Vec<usize>> = HashMap::new();
    for variant in all {
        let candidates = alike.entry(format!("{:?}", variant.ty.kind)).or_default();
        match candidates
            .iter()
            .find(|at| variants[**at].ty.kind == variant.ty.kind)
        {
            // Either's limits would refuse what the other allows.
            Some(&at) => {
                let same = &mut variants[at];
                let are_listed = !same.ty.allowed.is_empty() && !variant.ty.allowed.is_empty();
                let mut allowed = std::mem::take(&mut same.ty.allowed);
                allowed.extend(variant.ty.allowed);
                same.ty = Type::open(variant.ty.kind);
                same.ty.allowed = if are_listed { allowed } else { Vec::new() };
                same.tags.extend(variant.tags);
            }
            None => {
                candidates.push(variants.len());
                variants.push(variant);
            }
        }
    }
    if variants.is_empty() || variants.iter().any(|variant| variant.ty.kind == Kind::Any) {
        return Type::default();
    }
    if let [only] = &mut variants[..] {
        return std::mem::take(&mut only.ty);
    }
    let kinds: Vec<_> = variants
        .iter()
        .map(|variant| variant.ty.kind.resolved())
        .collect();
    if kinds
        .iter()
        .all(|kind| matches!(**kind, Kind::Enum(_) | Kind::String))
    {
        let mut values = Vec::new();
        for kind in &kinds {
            let Kind::Enum(own) = &**kind else {
                return Type::open(Kind::String);
            };
            values.extend(own.iter().cloned());
        }
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.clone()));
        return Type::open(Kind::Enum(values));
    }
    Type::open(Kind::Union(Box::new(Union {
        variants,
        discriminator,
        ..Union::default()
    })))
}
