//! A tool's statement with the fragments of its choices: each way to put it together, and the plan's pieces.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use toolwright_plan::{self as plan, Cast, Driver, Kind, Param, Piece};

use super::entry::SqlEntry;
use super::placeholders::{self, Hole, Mark, Role, Scanned};
use super::{engine, lexer, roles};
use crate::analysis::SqlFault;
use crate::tree::Text;
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

/// The most combinations of choices that one tool may have, since each is checked.
const COMBINATIONS: usize = 1024;

/// The statement, or one fragment.
pub struct Part<'a> {
    text: &'a Text,
    scanned: Scanned<'a>,
}

/// A statement whose placeholders are all found.
pub struct Statement<'a> {
    main: Part<'a>,
    choices: Vec<(&'a Declared, Vec<Part<'a>>)>,
    /// What follows each use of an earlier step's value, to tell the database its type.
    casts: Vec<(&'a str, &'static str)>,
    /// The role of each `:name` in each variant that has it, by the variant's fragments. A fragment can change a role.
    roles: HashMap<HoleId, Vec<(Vec<usize>, plan::Role)>>,
}

/// A `:name` in the statement: the index of its hole, or that of its choice's with the fragment's and the hole's there.
type HoleId = (usize, Option<(usize, usize)>);

/// A part of the statement: `None` for its own text, else the index of a choice's hole with that of the fragment.
pub type Origin = Option<(usize, usize)>;

/// The marks of a statement: in which of its parts each is, and at which byte of that.
pub type Marks = BTreeSet<(Origin, usize, Mark)>;

/// One use of a parameter.
pub struct Use<'a> {
    /// The parameter.
    pub name: &'a str,
    /// What the words around it say.
    pub role: &'a Role,
    /// Its place in the file.
    pub span: Span,
}

/// The statement with one fragment of each choice.
pub struct Variant<'a> {
    /// The SQL, with `:name` parameters.
    pub text: String,
    /// Where each stretch of `text` starts there, what it was taken from, where it starts in that, and
    /// which part that is.
    stretches: Vec<(usize, &'a Text, usize, Origin)>,
    /// The name of the fragment that each choice has here.
    pub picks: Vec<&'a Text>,
    /// The uses of parameters that its parts have, in order.
    pub holes: Vec<HoleId>,
    /// The index of the fragment that each choice has here.
    fragments: Vec<usize>,
}

/// `fault` in `text`, which is the whole of what was checked.
fn diagnostic(fault: SqlFault, text: &Text) -> Diagnostic {
    let span = fault
        .range
        .map_or_else(|| text.span().clone(), |range| text.span_of(range));
    Diagnostic::error(fault.message)
        .at(&span)
        .maybe_help(fault.help)
}

impl<'a> Statement<'a> {
    /// Finds the placeholders of the statement and of the fragments that it uses.
    pub fn read(tool: &'a SqlEntry, driver: Option<Driver>, report: &mut Report) -> Option<Self> {
        let scanned = placeholders::statement(&tool.sql, driver);
        let scanned = scanned
            .map_err(|fault| report.push(diagnostic(fault, &tool.sql)))
            .ok()?;
        let faults = report.faults();
        let mut choices: Vec<(&Declared, Vec<Part>)> = Vec::new();
        for Hole { name, range, .. } in scanned
            .holes
            .iter()
            .filter(|hole| hole.role == Role::Choice)
        {
            match tool.params.iter().find(|declared| *declared.name == **name) {
                Some(declared) if declared.broken => return None,
                Some(_) if choices.iter().any(|(earlier, _)| *earlier.name == **name) => {}
                Some(declared) if !declared.choices.is_empty() => {
                    let parts = declared.choices.iter().filter_map(|choice| {
                        let scanned = placeholders::fragment(&choice.sql, driver);
                        let scanned =
                            scanned.map_err(|fault| report.push(diagnostic(fault, &choice.sql)));
                        Some(Part {
                            text: &choice.sql,
                            scanned: scanned.ok()?,
                        })
                    });
                    choices.push((declared, parts.collect()));
                }
                _ => {
                    let with_choices = tool
                        .params
                        .iter()
                        .filter(|declared| !declared.choices.is_empty());
                    let fault = Diagnostic::error(format!("`{{{name}}}` has no `choices`"))
                        .at(&tool.sql.span_of(range.clone()))
                        .help(format!(
                            "write `:{name}` for a value; only fixed fragments are put into SQL"
                        ))
                        .suggest(name, with_choices.map(|declared| declared.name.as_str()));
                    report.push(fault);
                    return None;
                }
            }
        }
        let cast = |(name, ty): &'a (String, plan::Type)| {
            Some((name.as_str(), engine::of(driver).cast(&ty.kind)?))
        };
        let casts = tool.given.iter().filter_map(cast).collect();
        let mut statement = Self {
            main: Part {
                text: &tool.sql,
                scanned,
            },
            choices,
            casts,
            roles: HashMap::new(),
        };
        if let Some((last, _)) = statement
            .choices
            .last()
            .filter(|_| statement.combinations() > COMBINATIONS)
        {
            let message = format!(
                "the `choices` have more than {COMBINATIONS} combinations, and each is checked"
            );
            report.push(
                Diagnostic::error(message)
                    .at(last.name.span())
                    .help("split the tool into several"),
            );
        }
        if report.faults() > faults {
            return None;
        }
        statement.roles = statement.decide_roles(driver);
        Some(statement)
    }

    fn decide_roles(
        &self,
        driver: Option<Driver>,
    ) -> HashMap<HoleId, Vec<(Vec<usize>, plan::Role)>> {
        let mut decided: HashMap<_, Vec<_>> = HashMap::new();
        for variant in self.variants() {
            // A variant that cannot be read is reported when it is checked.
            let tokens = lexer::tokens(&variant.text, driver).unwrap_or_default();
            for (id, role) in variant.holes.iter().zip(roles::of(&tokens)) {
                decided
                    .entry(*id)
                    .or_default()
                    .push((variant.fragments.clone(), role));
            }
        }
        decided
    }

    /// The piece of a `:name` that has `roles`. Where they differ, the choices from `choice` on pick among them.
    fn by_role(
        &self,
        roles: &[(Vec<usize>, plan::Role)],
        choice: usize,
        params: &[Param],
        piece: &dyn Fn(plan::Role) -> Piece,
    ) -> Piece {
        let first = roles.first().map_or(plan::Role::Value, |(_, role)| *role);
        if roles.iter().all(|(_, role)| *role == first) {
            return piece(first);
        }
        let (declared, parts) = &self.choices[choice];
        let fragment = |pick: usize| {
            let left: Vec<_> = roles
                .iter()
                .filter(|(fragments, _)| fragments[choice] == pick)
                .cloned()
                .collect();
            vec![self.by_role(&left, choice + 1, params, piece)]
        };
        Piece::Choice {
            param: index_of(&declared.name, params),
            fragments: (0..parts.len()).map(fragment).collect(),
        }
    }

    fn cast(&self, hole: &Hole) -> Option<&'static str> {
        let (_, cast) = self.casts.iter().find(|(name, _)| *name == hole.name)?;
        (!matches!(hole.role, Role::List { .. })).then_some(cast)
    }

    /// Adds the bytes `range` of `part` to `variant`, with the casts that belong in them.
    fn append(
        &self,
        variant: &mut Variant<'a>,
        part: &Part<'a>,
        range: Range<usize>,
        origin: Origin,
    ) {
        let mut at = range.start;
        for hole in part
            .scanned
            .holes
            .iter()
            .filter(|hole| range.contains(&hole.range.start))
        {
            if let Some(cast) = self.cast(hole) {
                variant.push(part.text, at..hole.range.end, origin);
                variant.text += cast;
                at = hole.range.end;
            }
        }
        variant.push(part.text, at..range.end, origin);
    }

    fn combinations(&self) -> usize {
        self.choices.iter().fold(1, |count: usize, (_, parts)| {
            count.saturating_mul(parts.len())
        })
    }

    fn choice(&self, hole: &Hole) -> Option<usize> {
        let is_choice = hole.role == Role::Choice;
        self.choices
            .iter()
            .position(|(declared, _)| is_choice && *declared.name == *hole.name)
    }

    /// Each use of a parameter, those in fragments too, in the order of the statement.
    pub fn uses(&self) -> Vec<Use<'_>> {
        let holes = self.main.scanned.holes.iter().flat_map(|hole| {
            let parts = self
                .choice(hole)
                .into_iter()
                .flat_map(|choice| &self.choices[choice].1);
            let inner =
                parts.flat_map(|part| part.scanned.holes.iter().map(move |hole| (part, hole)));
            std::iter::once((&self.main, hole)).chain(inner)
        });
        holes
            .map(|(part, hole)| Use {
                name: hole.name,
                role: &hole.role,
                span: part.text.span_of(hole.range.clone()),
            })
            .collect()
    }

    /// Every combination of choices; the statement itself if it has none.
    pub fn variants(&self) -> impl Iterator<Item = Variant<'a>> {
        (0..self.combinations()).map(|mut number| {
            let mut picks = vec![0; self.choices.len()];
            for (pick, (_, parts)) in picks.iter_mut().zip(&self.choices).rev() {
                (*pick, number) = (number % parts.len(), number / parts.len());
            }
            let names = self
                .choices
                .iter()
                .zip(&picks)
                .map(|((declared, _), pick)| &declared.choices[*pick].name);
            let mut variant = Variant {
                text: String::new(),
                stretches: Vec::new(),
                picks: names.collect(),
                holes: Vec::new(),
                fragments: picks.clone(),
            };
            let mut at = self.main.scanned.body.start;
            for (index, hole) in self.main.scanned.holes.iter().enumerate() {
                let Some(choice) = self.choice(hole) else {
                    variant.holes.push((index, None));
                    continue;
                };
                let part = &self.choices[choice].1[picks[choice]];
                self.append(
                    &mut variant,
                    &self.main,
                    std::mem::replace(&mut at, hole.range.end)..hole.range.start,
                    None,
                );
                self.append(
                    &mut variant,
                    part,
                    part.scanned.body.clone(),
                    Some((index, picks[choice])),
                );
                variant.holes.extend(
                    (0..part.scanned.holes.len())
                        .map(|inner| (index, Some((picks[choice], inner)))),
                );
            }
            self.append(
                &mut variant,
                &self.main,
                at..self.main.scanned.body.end,
                None,
            );
            variant
        })
    }

    /// The statement as it was written, with its `{name}`s and without a closing semicolon.
    pub fn written(&self) -> &str {
        &self.main.text[..self.main.scanned.body.end]
    }

    /// The plan's form of the statement, for a signature with these `params`.
    pub fn pieces(
        &self,
        params: &[Param],
        casts: &BTreeMap<String, Cast>,
        marks: &Marks,
    ) -> Vec<Piece> {
        let marks_of = |origin: Origin| -> Vec<_> {
            marks
                .iter()
                .filter(|(own, ..)| *own == origin)
                .map(|(_, at, mark)| (*at, *mark))
                .collect()
        };
        let value = |hole: &Hole, id: HoleId| {
            let param = index_of(hole.name, params);
            let is_list = params
                .get(param)
                .is_some_and(|param| matches!(param.field.ty.kind, Kind::Array(_)));
            let roles = self.roles.get(&id).map_or(&[][..], Vec::as_slice);
            let piece = self.by_role(roles, 0, params, &|role| {
                hole.piece(param, role, !is_list, casts)
            });
            [piece]
                .into_iter()
                .chain(self.cast(hole).map(|cast| Piece::Text(cast.to_owned())))
                .collect()
        };
        self.main
            .scanned
            .cut_at_marks(&marks_of(None), |index, hole| {
                let Some(choice) = self.choice(hole) else {
                    return value(hole, (index, None));
                };
                let fragment = |(pick, part): (usize, &Part)| {
                    let marks = marks_of(Some((index, pick)));
                    part.scanned.cut_at_marks(&marks, |inner, hole| {
                        value(hole, (index, Some((pick, inner))))
                    })
                };
                vec![Piece::Choice {
                    param: index_of(hole.name, params),
                    fragments: self.choices[choice]
                        .1
                        .iter()
                        .enumerate()
                        .map(fragment)
                        .collect(),
                }]
            })
    }
}

/// A parameter is missing only beside an error, and then the plan is not used.
fn index_of(name: &str, params: &[Param]) -> usize {
    params
        .iter()
        .position(|param| param.field.name == name)
        .unwrap_or(0)
}

impl<'a> Variant<'a> {
    fn push(&mut self, source: &'a Text, range: Range<usize>, origin: Origin) {
        self.stretches
            .push((self.text.len(), source, range.start, origin));
        self.text += &source[range];
    }

    /// Where these bytes of the text, or else its first line, are in the file.
    pub fn span(&self, range: Option<Range<usize>>) -> Span {
        let range = range.unwrap_or_else(|| 0..self.text.find('\n').unwrap_or(self.text.len()));
        let index = self.stretch(range.start);
        let (start, source, offset, _) = self.stretches[index];
        let end = self
            .stretches
            .get(index + 1)
            .map_or(range.end, |next| next.0.min(range.end));
        source.span_of(offset + range.start - start..offset + end.max(range.start) - start)
    }

    /// Whether this byte of the text comes from a fragment.
    pub fn is_in_fragment(&self, at: usize) -> bool {
        self.origin(at).0.is_some()
    }

    /// The part that this byte of the text comes from, and its place there.
    pub fn origin(&self, at: usize) -> (Origin, usize) {
        let (start, _, offset, origin) = self.stretches[self.stretch(at)];
        (origin, offset + at - start)
    }

    /// Whether that part is in it.
    pub fn has(&self, origin: Origin) -> bool {
        self.stretches.iter().any(|(.., own)| *own == origin)
    }

    fn stretch(&self, at: usize) -> usize {
        self.stretches.partition_point(|(start, ..)| *start <= at) - 1
    }
}
