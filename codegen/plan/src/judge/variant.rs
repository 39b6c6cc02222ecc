//! Which variant of a union a value has.
//!
//! Real documents have variants that overlap, and few have a discriminator. So each variant gets a
//! score, and the best one wins.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{Measure, scalar};
use crate::{Field, Kind, Side, Type, Union};

/// How many levels of a value are looked at. Each level chooses again, so to look at all of them would take quadratic time.
const LOOKAHEAD: usize = 3;
/// How many items of a list, or values of a map.
const SAMPLE: usize = 8;
/// How many levels and unions are looked at, with all their items, where that much does not tell variants apart.
const FULL_LOOKAHEAD: usize = 128;

/// What each kind of misfit costs.
const SLIP: u32 = 1;
const WRONG_TAG: u32 = 100;
const COERCED: u32 = 1_000;
const WRONG_SORT: u32 = 100_000;

/// The least is the best.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    cost: u32,
    hits: Reverse<u32>,
}

impl Fit {
    fn hit(hits: u32) -> Self {
        Self {
            cost: 0,
            hits: Reverse(hits),
        }
    }

    fn miss(cost: u32) -> Self {
        Self {
            cost,
            hits: Reverse(0),
        }
    }

    /// With that of a part, whose misfit never makes the whole one of another sort.
    fn and(self, part: Self) -> Self {
        let cost = if part.cost >= COERCED {
            SLIP
        } else {
            part.cost
        };
        Self {
            cost: (self.cost + cost).min(COERCED - 1),
            hits: Reverse(self.hits.0.saturating_add(part.hits.0)),
        }
    }
}

impl Union {
    /// The index of the variant that `value` is nearest to, unless it has the sort of none.
    pub fn choose(&self, value: &Value, side: Side) -> Option<usize> {
        let tag = self
            .discriminator
            .as_ref()
            .and_then(|property| value.get(property)?.as_str());
        let is_tagged = |tags: &[String]| tags.iter().any(|own| Some(own.as_str()) == tag);
        if let Some(index) = self
            .variants
            .iter()
            .position(|variant| is_tagged(&variant.tags))
        {
            return Some(index);
        }
        let mut scorer = Scorer::new(side);
        let fits: Vec<_> = self
            .variants
            .iter()
            .map(|variant| scorer.fit(value, &variant.ty, LOOKAHEAD))
            .collect();
        let (best, mut index) = fits.iter().zip(0..).min()?;
        let equals = (0..fits.len()).filter(|index| fits[*index].cost == best.cost);
        if scorer.has_skipped && equals.clone().count() > 1 {
            let mut scorer = Scorer {
                is_thorough: true,
                ..Scorer::new(side)
            };
            index = equals
                .min_by_key(|index| scorer.fit(value, &self.variants[*index].ty, FULL_LOOKAHEAD))?;
        }
        // A reply of a new variant must not pass as an old one, with half of its members dropped.
        let refused = if side == Side::Reply {
            WRONG_TAG
        } else {
            WRONG_SORT
        };
        let is_strange =
            side == Side::Reply && !self.is_projected && self.has_no_member_of(value, index);
        (best.cost < refused && !is_strange).then_some(index)
    }

    /// Whether `value` has members, and the variant at `index` would drop them all.
    fn has_no_member_of(&self, value: &Value, index: usize) -> bool {
        let members = value.as_object().filter(|members| !members.is_empty());
        members.is_some_and(|members| {
            members
                .keys()
                .all(|key| lacks(&self.variants[index].ty, key))
        })
    }

    /// The type of `value` if it is of the variant at `index`, and has members of others that it fits too.
    pub fn joined(&self, value: &Value, index: usize) -> Option<Type> {
        let members = value.as_object().filter(|_| self.is_inclusive)?;
        let own = &self.variants[index].ty;
        members.keys().find(|key| lacks(own, key))?;
        let mut all = fields_of(own)?;
        let own_count = all.len();
        let mut scorer = Scorer::new(Side::Reply);
        let fitting = self
            .variants
            .iter()
            .filter(|other| scorer.fit(value, &other.ty, LOOKAHEAD).cost == 0);
        for field in fitting.filter_map(|other| fields_of(&other.ty)).flatten() {
            if members.contains_key(&field.name) && all.iter().all(|known| known.name != field.name)
            {
                all.push(field);
            }
        }
        (all.len() > own_count).then(|| Type::open(Kind::Object(all)))
    }

    /// The types that the variants give a member of this name.
    pub fn member_types(&self, name: &str) -> impl Iterator<Item = Type> {
        let fields = self
            .variants
            .iter()
            .filter_map(|variant| fields_of(&variant.ty))
            .flatten();
        fields
            .filter(move |field| field.name == name)
            .map(|field| field.ty)
    }
}

/// Whether `ty` is an object with no place for `key`.
fn lacks(ty: &Type, key: &str) -> bool {
    match &ty.kind {
        Kind::Object(fields) => !fields
            .iter()
            .any(|field| field.ty.is_rest || field.name == key),
        Kind::Named(named) => lacks(named.definition().ty(), key),
        _ => false,
    }
}

fn fields_of(ty: &Type) -> Option<Vec<Field>> {
    match ty.kind.resolved().into_owned() {
        Kind::Object(fields) => Some(fields),
        _ => None,
    }
}

/// Scores one value, and its parts, against types.
struct Scorer {
    side: Side,
    /// Whether it looks at every item. Each union then counts as a level, which bounds the stack.
    is_thorough: bool,
    /// Whether there was a part of the value that it did not look at.
    has_skipped: bool,
    /// By the addresses of a part of the value and of a union. Many ways can lead to the same union, and to score it
    /// anew for each would take exponential time.
    of_unions: HashMap<(*const Value, *const Union), Fit>,
}

impl Scorer {
    fn new(side: Side) -> Self {
        Self {
            side,
            is_thorough: false,
            has_skipped: false,
            of_unions: HashMap::new(),
        }
    }

    fn union(&mut self, value: &Value, union: &Union, depth: usize) -> Fit {
        let key = (std::ptr::from_ref(value), std::ptr::from_ref(union));
        if let Some(known) = self.of_unions.get(&key) {
            return *known;
        }
        let Some(depth) = depth.checked_sub(usize::from(self.is_thorough)) else {
            return self.skip();
        };
        let fits = union
            .variants
            .iter()
            .map(|variant| self.fit(value, &variant.ty, depth));
        let best = fits.min().unwrap_or(Fit::miss(WRONG_SORT));
        self.of_unions.insert(key, best);
        best
    }

    fn skip(&mut self) -> Fit {
        self.has_skipped = true;
        Fit::hit(1)
    }

    fn each<'v>(
        &mut self,
        values: impl ExactSizeIterator<Item = &'v Value>,
        ty: &Type,
        depth: usize,
    ) -> Fit {
        let Some(depth) = depth.checked_sub(1) else {
            return self.skip();
        };
        let count = if self.is_thorough {
            values.len()
        } else {
            SAMPLE
        };
        self.has_skipped |= values.len() > count;
        values
            .take(count)
            .fold(Fit::hit(1), |all, one| all.and(self.fit(one, ty, depth)))
    }

    fn fit(&mut self, value: &Value, ty: &Type, depth: usize) -> Fit {
        let side = self.side;
        match (value, &ty.kind) {
            (Value::Null, _) if ty.nullable => Fit::hit(1),
            (_, Kind::Any) => Fit::hit(0),
            (_, Kind::Named(named)) => self.fit(value, named.definition().ty(), depth),
            (_, Kind::Union(union)) => self.union(value, union, depth),
            (Value::Array(items), Kind::Array(item)) => self.each(items.iter(), item, depth),
            // A struct that fits says more than a map does.
            (Value::Object(members), Kind::Map(item)) => {
                Fit::miss(self.each(members.values(), item, depth).cost)
            }
            (Value::Object(members), Kind::Object(fields)) => match depth.checked_sub(1) {
                Some(depth) => self.object(members, fields, depth),
                None => self.skip(),
            },
            (Value::Array(_) | Value::Object(_) | Value::Null, _) => Fit::miss(WRONG_SORT),
            (Value::String(text), Kind::Enum(values)) => match values.len() {
                _ if values.contains(text) => Fit::hit(8),
                1 => Fit::miss(WRONG_TAG),
                _ => Fit::miss(if side == Side::Reply { 0 } else { SLIP }),
            },
            (Value::String(text), Kind::String) => match Measure::Text(text).broken_limit(ty) {
                Some(_) if side == Side::Request => Fit::miss(SLIP),
                _ => Fit::hit(1),
            },
            (_, kind) if scalar(value.clone(), kind).is_err() => Fit::miss(WRONG_SORT),
            (Value::String(_), Kind::Boolean | Kind::Integer(_) | Kind::Float | Kind::Float32) => {
                Fit::miss(COERCED)
            }
            (_, Kind::Float | Kind::Float32) => Fit::hit(1),
            _ => Fit::hit(2),
        }
    }

    fn object(&mut self, members: &Map<String, Value>, fields: &[Field], depth: usize) -> Fit {
        let side = self.side;
        let (mut all, mut known) = (Fit::hit(1), 0);
        for field in fields.iter().filter(|field| !field.ty.is_rest) {
            let member = members.get(&field.name);
            known += usize::from(member.is_some());
            all = all.and(match member {
                Some(Value::Null) if field.optional => Fit::hit(1),
                Some(value) => Fit::hit(2).and(self.fit(value, &field.ty, depth)),
                None if side == Side::Request && field.ty.is_required_to_send => Fit::miss(SLIP),
                None if field.optional || side == Side::Reply && field.ty.nullable => Fit::hit(0),
                None => Fit::miss(SLIP),
            });
        }
        let takes_others =
            side == Side::Reply || fields.last().is_some_and(|field| field.ty.is_rest);
        let unknown = if takes_others {
            0
        } else {
            members.len().saturating_sub(known)
        };
        all.and(Fit::miss(unknown.min(WRONG_TAG as usize) as u32))
    }
}
