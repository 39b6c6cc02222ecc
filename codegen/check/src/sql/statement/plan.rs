//! Turns a statement and its fragments into the pieces that the plan carries.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use toolwright_plan::{BindRole, Cast, Driver, Kind, Param, Piece};

use super::{HoleId, PartId, SqlPart, ToolStatement};
use crate::sql::pieces::Mark;
use crate::sql::placeholders::Hole;
use crate::sql::{lexer, roles};

/// The marks of a statement, each with the part that it is in and its byte there.
pub type Marks = BTreeSet<(PartId, usize, Mark)>;

/// The role that a `:name` has in one combination.
#[derive(Clone)]
pub(super) struct RoleIn {
    /// The index of the fragment that each choice has in the combination.
    fragments: Vec<usize>,
    role: BindRole,
}

impl ToolStatement<'_> {
    /// The plan's form of the statement, for a signature with these `params`.
    pub fn pieces(
        &self,
        params: &[Param],
        casts: &BTreeMap<String, Cast>,
        marks: &Marks,
    ) -> Vec<Piece> {
        let planner = Planner {
            statement: self,
            params,
            casts,
            marks,
        };
        planner.part(&self.main, PartId::Main)
    }

    pub(super) fn decide_roles(&self, driver: Option<Driver>) -> HashMap<HoleId, Vec<RoleIn>> {
        let mut decided: HashMap<_, Vec<_>> = HashMap::new();
        for combination in self.combinations() {
            // A combination that cannot be read is reported when it is checked.
            let tokens = lexer::tokens(&combination.text, driver).unwrap_or_default();
            for (id, role) in combination.holes.iter().zip(roles::of(&tokens)) {
                let fragments = combination.fragments.clone();
                decided
                    .entry(*id)
                    .or_default()
                    .push(RoleIn { fragments, role });
            }
        }
        decided
    }
}

/// A statement, and all that the check has decided about it.
struct Planner<'a> {
    statement: &'a ToolStatement<'a>,
    params: &'a [Param],
    casts: &'a BTreeMap<String, Cast>,
    marks: &'a Marks,
}

impl Planner<'_> {
    /// The pieces of the statement's own text, or of one fragment.
    fn part(&self, part: &SqlPart, id: PartId) -> Vec<Piece> {
        let mut marks = Vec::new();
        for &(marked, at, mark) in self.marks {
            if marked == id {
                marks.push((at, mark));
            }
        }
        part.scanned
            .cut_at_marks(&marks, |index, hole| match self.statement.choice_at(hole) {
                Some(choice) => vec![self.choice(choice, index)],
                None => self.value(hole, (id, index)),
            })
    }

    /// The piece of the `{name}` that has the index `hole`. It holds every fragment of the choice.
    fn choice(&self, choice: usize, hole: usize) -> Piece {
        let used = &self.statement.choices[choice];
        let mut fragments = Vec::new();
        for (pick, fragment) in used.fragments.iter().enumerate() {
            fragments.push(self.part(fragment, PartId::Fragment { hole, pick }));
        }
        Piece::Choice {
            param: self.index_of(&used.declared.name),
            fragments,
        }
    }

    /// The piece of a `:name`, and of the cast after it if it has one.
    fn value(&self, hole: &Hole, id: HoleId) -> Vec<Piece> {
        if let Some(name) = self.statement.asked_about(hole) {
            return vec![Piece::Param(self.index_of(name), BindRole::Given)];
        }
        let roles = self.statement.roles.get(&id).map_or(&[][..], Vec::as_slice);
        let mut pieces = vec![self.by_role(hole, roles, 0)];
        if let Some(cast) = self.statement.cast_after(hole) {
            pieces.push(Piece::Text(cast.to_owned()));
        }
        pieces
    }

    /// The piece of a `:name` that has these `roles`.
    ///
    /// Where they differ, the piece branches on the choice with the index `choice`, and then on each later one,
    /// until a branch has only one role left.
    fn by_role(&self, hole: &Hole, roles: &[RoleIn], choice: usize) -> Piece {
        let role = roles.first().map_or(BindRole::Value, |first| first.role);
        if roles.iter().all(|other| other.role == role) {
            let index = self.index_of(hole.name);
            let param = self.params.get(index);
            let is_list = param.is_some_and(|param| matches!(param.field.ty.kind, Kind::Array(_)));
            return hole.piece(index, role, !is_list, self.casts);
        }
        let used = &self.statement.choices[choice];
        let mut fragments = Vec::new();
        for pick in 0..used.fragments.len() {
            let mut remaining = roles.to_vec();
            remaining.retain(|other| other.fragments[choice] == pick);
            fragments.push(vec![self.by_role(hole, &remaining, choice + 1)]);
        }
        Piece::Choice {
            param: self.index_of(&used.declared.name),
            fragments,
        }
    }

    /// The index of the parameter `name`. One is missing only after an error, and then the plan is not used.
    fn index_of(&self, name: &str) -> usize {
        self.params
            .iter()
            .position(|param| param.field.name == name)
            .unwrap_or(0)
    }
}
