//! Parameters take their types from the places that their values reach.

use std::collections::BTreeMap;
use std::rc::Rc;

use toolwright_plan::{Kind, Type};

use super::json::{self, JsonForm};
use super::value::Value;
use crate::engine::analysis::ParamUse;

/// All that is known of an expression or a column.
#[derive(Clone, Debug)]
pub(super) struct Term<'a> {
    pub value: Value,
    /// The type for a parameter that is compared with it or stands in for it.
    pub hint: Option<ParamHint>,
    /// The parameters whose values it passes on.
    pub carried: Vec<(&'a str, Route)>,
    /// It certainly has no affinity, so a comparison with it converts nothing.
    pub lacks_affinity: bool,
    /// Its reals have no fraction.
    pub rounded: bool,
    /// The table column that it shows.
    pub origin: Option<Rc<str>>,
    /// The JSON that it is, if a function has made it and the walk follows JSON.
    pub json: Option<Rc<JsonForm>>,
}

#[derive(Clone, Debug)]
pub(super) struct ParamHint {
    pub kind: Kind,
    pub weight: Weight,
    pub column: Option<Rc<str>>,
    /// Whether that column is declared as a date or a time.
    pub is_date: bool,
    /// Whether it is a date with no time of day.
    pub is_day: bool,
    /// Whether it is what `datetime` gives.
    pub is_datetime: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// From a literal, or an operator that takes anything.
    Guess,
    /// From the place that a calculation goes to.
    Context,
    Firm,
}

/// How a parameter's value gets into a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    Direct,
    /// As one of several alternatives, so that the term's being NULL says nothing about the parameter.
    Alternative,
    Calculated,
    /// Through a product or a quotient, where a fraction makes sense even among integers.
    Scaled,
    /// Through a cast, `||` or a function, so that the term says nothing of the parameter's type.
    Converted,
}

impl ParamHint {
    pub fn new(kind: Kind, weight: Weight) -> Self {
        Self {
            kind,
            weight,
            column: None,
            is_date: false,
            is_day: false,
            is_datetime: false,
        }
    }
}

impl<'a> Term<'a> {
    pub fn weighted(value: Value, weight: Weight) -> Self {
        let hint =
            Some(ParamHint::new(value.kind(), weight)).filter(|hint| hint.kind != Kind::Scalar);
        Self {
            value,
            hint,
            carried: Vec::new(),
            lacks_affinity: false,
            rounded: false,
            origin: None,
            json: None,
        }
    }

    /// Whether nothing speaks for a fraction. A bare parameter does not.
    pub fn is_whole(&self) -> bool {
        self.rounded || !self.value.has_true_real() || !self.value.is_numeric()
    }

    pub fn is_scaled(&self) -> bool {
        self.carried
            .iter()
            .any(|(_, route)| *route == Route::Scaled)
    }

    /// A parameter may be declared with any type, so nothing is known of its value.
    pub fn parameter(name: &'a str) -> Self {
        Self {
            carried: vec![(name, Route::Direct)],
            ..Value::UNKNOWN.into()
        }
    }

    /// The same, with another value.
    pub fn valued(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn or_null(mut self, null: bool) -> Self {
        self.value.null |= null;
        self
    }

    pub fn routed(mut self, route: Route) -> Self {
        self.carried
            .iter_mut()
            .for_each(|(_, old)| *old = route.max(*old));
        self
    }

    /// The same, as something that is made of `operands`.
    pub fn converted_from(mut self, operands: &[Self]) -> Self {
        for (name, _) in operands.iter().flat_map(|operand| &operand.carried) {
            if !self.carried.contains(&(name, Route::Converted)) {
                self.carried.push((name, Route::Converted));
            }
        }
        self
    }

    /// Either of the two.
    pub fn union(mut self, other: Self) -> Self {
        self.json = json::either(&self, &other);
        self.origin
            .take_if(|own| Some(&*own) != other.origin.as_ref());
        self.rounded = self.is_whole() && other.is_whole();
        self.lacks_affinity &= other.lacks_affinity;
        self.value = self.value.union(other.value);
        let rank = |hint: &Option<ParamHint>| {
            hint.as_ref()
                .map(|hint| (hint.weight, hint.kind == Kind::Float))
        };
        let is_day = self.hint.iter().chain(&other.hint).all(|hint| hint.is_day);
        if rank(&other.hint) > rank(&self.hint) {
            self.hint = other.hint;
        }
        if let Some(hint) = &mut self.hint {
            hint.is_day = is_day;
        }
        for param in other.carried {
            if !self.carried.contains(&param) {
                self.carried.push(param);
            }
        }
        self
    }
}

impl From<Value> for Term<'_> {
    fn from(value: Value) -> Self {
        Self::weighted(value, Weight::Firm)
    }
}

/// What the statement has told of each parameter so far.
#[derive(Default)]
pub(super) struct Params<'a>(BTreeMap<&'a str, Evidence>);

#[derive(Default)]
struct Evidence {
    /// The weightiest hint. Its kind is `Scalar` once two of that weight disagree.
    hint: Option<ParamHint>,
    /// The statement tests it for NULL or has a fallback.
    provided_for: bool,
    /// It goes to a place where NULL has a meaning.
    null_is_meant: bool,
    /// It goes to a place where NULL matches nothing.
    null_is_useless: bool,
    /// It goes to a place where NULL is an error.
    null_is_refused: bool,
    /// It does so for certain, whatever triggers and conflict clauses there are.
    needs_value: bool,
    /// It does so when it is the alternative that is chosen.
    needs_value_if_chosen: bool,
    is_compared: bool,
    is_compared_converted: bool,
    meets_date: bool,
    meets_time: bool,
    meets_text: bool,
    meets_number: bool,
}

impl<'a> Params<'a> {
    /// Gives `hint` to the parameters in `term`, which stands beside something of that type.
    pub fn suggest(&mut self, term: &Term<'a>, hint: Option<&ParamHint>) {
        self.give(term, hint, false);
    }

    /// Only a place that `needs` an integer makes one of a factor.
    fn give(&mut self, term: &Term<'a>, hint: Option<&ParamHint>, needs: bool) {
        let Some(hint) = hint else { return };
        for (name, route) in &term.carried {
            let hint = match route {
                Route::Direct | Route::Alternative => hint.clone(),
                Route::Converted => continue,
                Route::Scaled if !needs && hint.kind != Kind::Float => continue,
                _ if !matches!(hint.kind, Kind::Integer(_) | Kind::Float) => continue,
                _ if hint.weight == Weight::Guess => continue,
                _ => ParamHint::new(hint.kind.clone(), Weight::Context),
            };
            let known = &mut self.0.entry(name).or_default().hint;
            *known = Some(match known.take() {
                Some(old) => reconcile(old, hint),
                None => hint,
            });
        }
    }

    /// `term` is an operand that should be of `kind`.
    pub fn expect(&mut self, term: &Term<'a>, kind: Kind, weight: Weight) {
        self.give(term, Some(&ParamHint::new(kind, weight)), true);
    }

    /// The two are compared with `=`, `<` or the like.
    pub fn compare(&mut self, a: &Term<'a>, b: &Term<'a>) {
        for (term, other) in [(a, b), (b, a)] {
            self.suggest(term, other.hint.as_ref());
            self.meet(term, other);
            self.note_comparison(term, other);
            self.mark(term, |evidence| evidence.null_is_useless = true);
        }
    }

    /// The two are compared with `IS`.
    pub fn compare_with_nulls(&mut self, a: &Term<'a>, b: &Term<'a>) {
        for (term, other) in [(a, b), (b, a)] {
            self.suggest(term, other.hint.as_ref());
            self.meet(term, other);
            if other.value == Value::NULL {
                self.provide_for(term);
                continue;
            }
            self.note_comparison(term, other);
            if other.value.null {
                self.mark(term, |evidence| evidence.null_is_meant = true);
            }
        }
    }

    /// The parameters that `term` passes on are put in order with `other`.
    pub fn note_comparison(&mut self, term: &Term<'a>, other: &Term<'a>) {
        let is = |term: &Term, test: fn(&ParamHint) -> bool| term.hint.as_ref().is_some_and(test);
        let has_time = !is(other, |hint| hint.is_day);
        // What `datetime` gives on both sides is in one form.
        let has_other_form = is(other, |hint| {
            hint.column.is_some() && hint.kind == Kind::String
        }) || is(other, |hint| hint.is_datetime)
            && !is(term, |hint| hint.is_datetime);
        for (name, route) in &term.carried {
            let is_converted = *route == Route::Converted && has_other_form && has_time;
            if *route <= Route::Alternative || is_converted {
                let evidence = self.0.entry(name).or_default();
                evidence.is_compared |= !is_converted;
                evidence.is_compared_converted |= is_converted;
                evidence.meets_date |= is(other, |hint| hint.is_date || hint.is_datetime);
                evidence.meets_time |= has_time;
            }
        }
    }

    /// Notes a comparison in which text never equals a number. One with a literal may only test for a sentinel.
    fn meet(&mut self, term: &Term<'a>, other: &Term<'a>) {
        let is_firm = other
            .hint
            .as_ref()
            .is_some_and(|hint| hint.weight == Weight::Firm);
        if !(is_firm && term.lacks_affinity && other.lacks_affinity) {
            return;
        }
        let kind = other.value.kind();
        for (name, _) in term
            .carried
            .iter()
            .filter(|(_, route)| *route <= Route::Alternative)
        {
            let evidence = self.0.entry(name).or_default();
            evidence.meets_text |= kind == Kind::String;
            evidence.meets_number |= matches!(kind, Kind::Integer(_) | Kind::Float | Kind::Boolean);
        }
    }

    pub fn store(&mut self, term: &Term<'a>, column: &Term<'a>) {
        self.give(term, column.hint.as_ref(), true);
        self.mark(term, |evidence| {
            evidence.null_is_meant |= column.value.null;
            evidence.null_is_refused |= !column.value.null;
        });
    }

    /// A NULL for `term` fails the statement.
    pub fn require(&mut self, term: &Term<'a>) {
        self.mark(term, |evidence| evidence.needs_value = true);
        for (name, route) in &term.carried {
            if *route == Route::Alternative {
                self.0.entry(name).or_default().needs_value_if_chosen = true;
            }
        }
    }

    /// The statement says what happens when `term` is NULL.
    pub fn provide_for(&mut self, term: &Term<'a>) {
        self.mark(term, |evidence| evidence.provided_for = true);
    }

    fn mark(&mut self, term: &Term<'a>, change: impl Fn(&mut Evidence)) {
        for (name, _) in term
            .carried
            .iter()
            .filter(|(_, route)| *route == Route::Direct)
        {
            change(self.0.entry(name).or_default());
        }
    }

    pub fn finish(self) -> BTreeMap<String, ParamUse> {
        // `:name.given`, whose dot SQLite has got as a `$`, chooses the parameter also when that is NULL.
        let names = self.0.keys().copied();
        let asked_about: Vec<_> = names
            .filter_map(|name| name.strip_suffix("$given"))
            .collect();
        let conclude = |(name, evidence): (&str, Evidence)| {
            let hint = evidence.hint.filter(|hint| hint.kind != Kind::Scalar);
            let nullable =
                evidence.null_is_meant && !evidence.null_is_useless && !evidence.null_is_refused;
            let is_chosen = evidence.needs_value_if_chosen && asked_about.contains(&name);
            let found = ParamUse {
                item_column: None,
                column: hint
                    .as_ref()
                    .and_then(|hint| hint.column.as_deref())
                    .map(str::to_owned),
                is_date: hint.as_ref().is_some_and(|hint| hint.is_date),
                needs_value: (evidence.needs_value || is_chosen)
                    && !evidence.provided_for
                    && !evidence.null_is_useless,
                ty: hint.map(|hint| Type::from(hint.kind).nullable(nullable)),
                optional: evidence.provided_for && !evidence.null_is_refused,
                is_compared: evidence.is_compared,
                is_compared_converted: evidence.is_compared_converted,
                meets_date: evidence.meets_date,
                meets_time: evidence.meets_time,
                meets_text: evidence.meets_text,
                meets_number: evidence.meets_number,
            };
            (name.to_owned(), found)
        };
        self.0.into_iter().map(conclude).collect()
    }
}

/// The hint that serves both places.
fn reconcile(old: ParamHint, new: ParamHint) -> ParamHint {
    let narrowness = |kind: &Kind| {
        [Kind::Float, Kind::I64, Kind::Boolean]
            .iter()
            .position(|known| known == kind)
    };
    match (narrowness(&old.kind), narrowness(&new.kind)) {
        _ if old.weight > new.weight => old,
        _ if old.weight < new.weight => new,
        _ if old.kind == new.kind => ParamHint {
            column: old.column.or(new.column),
            is_date: old.is_date || new.is_date,
            ..new
        },
        (Some(a), Some(b)) if a > b => old,
        (Some(_), Some(_)) => new,
        _ => ParamHint::new(Kind::Scalar, old.weight),
    }
}
