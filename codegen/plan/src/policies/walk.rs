//! Follows what a statement names through views, rules, triggers, functions and partitions, to the tables with policies.
//!
//! It does no I/O: its driver runs each of [`Walk::next_query`], and hands the rows to [`Walk::take_rows`].

use std::collections::{BTreeSet, HashMap, HashSet};

use super::catalog::{CatalogFilter, CatalogLink, Query, Relation, Rights, Routine, Sort};
use super::{Cause, Leak, Reach};

/// What a walk is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Judging {
    /// The schema alone, for the check. The role of a call is not known yet, so only what is certain counts.
    Schema,
    /// A call, as the role that asks the catalog. What may be reached counts too.
    Call,
}

/// What a walk has found.
#[derive(Clone, Debug, Default)]
pub struct PolicyFindings {
    /// The relations that the statement's names mean, as `schema.name`.
    pub relations: BTreeSet<String>,
    /// The ways past policies.
    pub leaks: BTreeSet<Leak>,
    /// The functions on the way that run as another role. What they use is not followed.
    pub definer_functions: BTreeSet<String>,
    /// Whether a leak was found among all that the role may use, and not from a name.
    pub is_of_any_relation: bool,
}

/// How the walk has come to a relation or a function.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Trail {
    /// The first thing on it.
    start: Option<String>,
    /// What has put the policies out of force on the way, and the relation that did.
    past: Option<(Cause, String)>,
    /// Set while it only looks at a used table's family, whose own policies do not apply.
    family: Option<CatalogLink>,
    writes: bool,
    truncates: bool,
    /// Whether it is one of those that start at each relation of the role's.
    is_sweep: bool,
}

impl Trail {
    /// Whether the rows were read earlier and by another role, so that nothing further on can bring policies back.
    fn is_materialized(&self) -> bool {
        matches!(self.past, Some((Cause::MaterializedView, _)))
    }

    /// The same trail, once `relation` has put the policies out of force.
    fn through(&self, cause: Cause, relation: &Relation) -> Self {
        if self.is_materialized() {
            return self.clone();
        }
        Self {
            past: Some((cause, relation.label.clone())),
            ..self.clone()
        }
    }
}

/// One search of the catalog.
pub struct Walk {
    judging: Judging,
    relations: HashMap<u32, Relation>,
    functions: HashMap<u32, Routine>,
    /// What is still to be looked up by name, with the trail that leads to each thing that is found.
    lookups: Vec<(CatalogFilter, Trail)>,
    /// What is still to be visited, once its row has been fetched.
    waiting: Vec<(Sort, u32, Trail)>,
    seen: HashSet<(Sort, u32, Trail)>,
    /// What the last query was for.
    asked: Option<(CatalogFilter, Trail)>,
    has_swept: bool,
    findings: PolicyFindings,
}

impl Walk {
    /// Starts at what some statements name.
    pub fn new(reaches: &[Reach], judging: Judging) -> Self {
        let mut walk = Self {
            judging,
            relations: HashMap::new(),
            functions: HashMap::new(),
            lookups: Vec::new(),
            waiting: Vec::new(),
            seen: HashSet::new(),
            asked: None,
            has_swept: false,
            findings: PolicyFindings::default(),
        };
        if judging == Judging::Call {
            walk.lookups
                .push((CatalogFilter::UnnamedFunctions, Trail::default()));
        }
        for reach in reaches {
            if reach.is_unbounded {
                walk.sweep(&Trail::default());
            }
            if !reach.functions.is_empty() {
                walk.lookups.push((
                    CatalogFilter::Named(Sort::Function, reach.functions.clone()),
                    Trail::default(),
                ));
            }
            if !reach.relations.is_empty() {
                let trail = Trail {
                    writes: reach.writes,
                    truncates: reach.truncates,
                    ..Trail::default()
                };
                walk.lookups.push((
                    CatalogFilter::Named(Sort::Relation, reach.relations.clone()),
                    trail,
                ));
            }
        }
        walk
    }

    /// What to ask next. `None` once the walk is over.
    pub fn next_query(&mut self) -> Option<Query> {
        self.visit_all_fetched();
        // One leak is enough to deny a call.
        if self.judging == Judging::Call && !self.findings.leaks.is_empty() {
            return None;
        }
        let next = match self.waiting.first() {
            Some(&(sort, ..)) => {
                let ids = self
                    .waiting
                    .iter()
                    .filter(|(own, ..)| *own == sort)
                    .map(|(_, id, _)| *id);
                (
                    CatalogFilter::Numbered(sort, ids.collect()),
                    Trail::default(),
                )
            }
            None => self.lookups.pop()?,
        };
        Some(self.asked.insert(next).0.query())
    }

    /// Takes the answer to the last query.
    pub fn take_rows(&mut self, rows: &[String]) -> Result<(), serde_json::Error> {
        let Some((selection, trail)) = self.asked.take() else {
            return Ok(());
        };
        let sort = selection.sort();
        let mut found = BTreeSet::new();
        for row in rows {
            match sort {
                Sort::Relation => {
                    let relation: Relation = serde_json::from_str(row)?;
                    if matches!(selection, CatalogFilter::Named(..)) {
                        self.findings.relations.insert(relation.full_name.clone());
                    }
                    found.insert(relation.id);
                    self.relations.insert(relation.id, relation);
                }
                Sort::Function => {
                    let function: Routine = serde_json::from_str(row)?;
                    found.insert(function.id);
                    self.functions.insert(function.id, function);
                }
            }
        }
        if matches!(selection, CatalogFilter::Numbered(..)) {
            // A number with no row is that of a sequence, say, or of what has been dropped meanwhile.
            self.waiting
                .retain(|(own, id, _)| *own != sort || found.contains(id));
        } else {
            for id in found {
                self.follow(sort, id, trail.clone());
            }
        }
        Ok(())
    }

    /// What it has found.
    pub fn finish(self) -> PolicyFindings {
        self.findings
    }

    fn follow(&mut self, sort: Sort, id: u32, trail: Trail) {
        if self.seen.insert((sort, id, trail.clone())) {
            self.waiting.push((sort, id, trail));
        }
    }

    /// Leaves waiting only what has no row yet.
    fn visit_all_fetched(&mut self) {
        let mut unfetched = Vec::new();
        while let Some((sort, id, trail)) = self.waiting.pop() {
            match (sort, self.relations.get(&id), self.functions.get(&id)) {
                (Sort::Relation, Some(relation), _) => {
                    self.visit_relation(&relation.clone(), trail)
                }
                (Sort::Function, _, Some(function)) => {
                    self.visit_function(&function.clone(), trail)
                }
                (Sort::Relation | Sort::Function, ..) => unfetched.push((sort, id, trail)),
            }
        }
        self.waiting = unfetched;
    }

    /// Adds every relation that may be used, for when it is not known which are.
    fn sweep(&mut self, from: &Trail) {
        if self.judging == Judging::Schema {
            return;
        }
        if from.is_materialized() {
            self.lookups
                .push((CatalogFilter::AllRelations(Rights::Unknown), from.clone()));
        } else if !std::mem::replace(&mut self.has_swept, true) {
            let trail = Trail {
                start: from.start.clone(),
                writes: true,
                is_sweep: true,
                ..Trail::default()
            };
            // It goes last, so that a leak of what the statement names is the one that is told.
            self.lookups
                .insert(0, (CatalogFilter::AllRelations(Rights::Own), trail));
        }
    }

    fn visit_relation(&mut self, relation: &Relation, mut trail: Trail) {
        let start = trail
            .start
            .get_or_insert_with(|| relation.label.clone())
            .clone();
        if let Some((cause, through)) = self.leak_at(relation, &trail) {
            self.findings.is_of_any_relation |= trail.is_sweep;
            self.findings.leaks.insert(Leak {
                cause,
                start,
                through,
                table: relation.label.clone(),
            });
            return;
        }
        let onward = Trail {
            family: None,
            truncates: false,
            ..trail.clone()
        };
        for &(link, id) in &relation.links {
            match link {
                // Only the rules of the relation that is named apply, but a child's triggers do fire.
                CatalogLink::Reads | CatalogLink::Calls | CatalogLink::RuleUses
                    if trail.family.is_some() => {}
                CatalogLink::Reads if relation.is_materialized => {
                    self.follow(Sort::Relation, id, Self::stored_in(relation, &onward));
                }
                CatalogLink::Calls if relation.is_materialized => {
                    self.call(id, Self::stored_in(relation, &onward))
                }
                CatalogLink::Reads if relation.is_invoker => {
                    self.follow(Sort::Relation, id, onward.clone())
                }
                CatalogLink::Reads => {
                    self.follow(Sort::Relation, id, onward.through(Cause::View, relation))
                }
                CatalogLink::Calls => self.call(id, onward.clone()),
                CatalogLink::RuleUses if trail.writes => {
                    self.follow(Sort::Relation, id, onward.through(Cause::Rule, relation));
                }
                CatalogLink::WriteCalls
                    if trail.writes && trail.family != Some(CatalogLink::Parent) =>
                {
                    self.call(id, onward.clone());
                }
                // Without `CASCADE`, the statement has to name them anyway.
                CatalogLink::Referrer
                    if trail.truncates && trail.family != Some(CatalogLink::Parent) =>
                {
                    self.follow(
                        Sort::Relation,
                        id,
                        Trail {
                            family: None,
                            ..trail.clone()
                        },
                    );
                }
                CatalogLink::Parent | CatalogLink::Child => {
                    self.follow_family(relation, link, id, &trail)
                }
                CatalogLink::RuleUses | CatalogLink::WriteCalls | CatalogLink::Referrer => {}
            }
        }
    }

    /// The trail into a materialized view's query, which no write goes through.
    fn stored_in(view: &Relation, trail: &Trail) -> Trail {
        Trail {
            writes: false,
            ..trail.through(Cause::MaterializedView, view)
        }
    }

    /// Why the policies of `relation` do not bind, and the relation that is at fault.
    fn leak_at(&self, relation: &Relation, trail: &Trail) -> Option<(Cause, String)> {
        if !relation.has_policies {
            return None;
        }
        if trail.past.is_some() {
            return trail.past.clone();
        }
        let cause = if trail.truncates {
            Cause::Truncate
        } else if trail.family.is_some()
            || self.judging == Judging::Schema
            || relation.policies_bind
        {
            return None;
        } else if relation.role_is_exempt == Some(true) {
            Cause::ExemptRole
        } else {
            Cause::Owner
        };
        Some((cause, relation.label.clone()))
    }

    /// Goes on up or down the inheritance of a table, and never turns round.
    fn follow_family(&mut self, relation: &Relation, link: CatalogLink, id: u32, trail: &Trail) {
        if trail.family.is_some_and(|direction| direction != link) {
            return;
        }
        let mut next = Trail {
            family: Some(link),
            ..trail.clone()
        };
        // A used table's own policies hold for all the rows that it gives. With none, its family's are passed over.
        if trail.family.is_none() && !relation.has_policies && trail.past.is_none() {
            let cause = if link == CatalogLink::Parent {
                Cause::Child
            } else {
                Cause::Parent
            };
            next = next.through(cause, relation);
        }
        if next.past.is_some() || (link == CatalogLink::Child && trail.writes) {
            self.follow(Sort::Relation, id, next);
        }
    }

    /// A function runs as the role of the call, also inside a view that does not.
    fn call(&mut self, id: u32, trail: Trail) {
        if trail.is_materialized() {
            self.follow(Sort::Function, id, trail);
        } else if !trail.is_sweep {
            // A sweep has whatever the function can use already.
            self.follow(
                Sort::Function,
                id,
                Trail {
                    start: trail.start,
                    ..Trail::default()
                },
            );
        }
    }

    fn visit_function(&mut self, function: &Routine, mut trail: Trail) {
        trail.start.get_or_insert_with(|| function.name.clone());
        if function.is_definer && !trail.is_materialized() {
            self.findings
                .definer_functions
                .insert(function.name.clone());
            return;
        }
        trail.writes = function.is_volatile;
        for &(link, id) in &function.links {
            if link == CatalogLink::Reads {
                self.follow(Sort::Relation, id, trail.clone());
            } else {
                self.call(id, trail.clone());
            }
        }
        if self.judging == Judging::Schema {
            return;
        }
        // What follows is a guess from the function's text, so a denial names the function and not the table before it.
        trail.start = Some(format!("{}()", function.name));
        match function.words() {
            None => self.sweep(&trail),
            Some(words) if words.is_empty() => {}
            Some(words) => {
                let truncates = words.contains("truncate");
                let rights = if trail.is_materialized() {
                    Rights::Unknown
                } else {
                    Rights::Own
                };
                let called = Trail {
                    writes: false,
                    ..trail.clone()
                };
                self.lookups.push((
                    CatalogFilter::Mentioned(Sort::Function, words.clone(), rights),
                    called,
                ));
                self.lookups.push((
                    CatalogFilter::Mentioned(Sort::Relation, words, rights),
                    Trail { truncates, ..trail },
                ));
            }
        }
    }
}
