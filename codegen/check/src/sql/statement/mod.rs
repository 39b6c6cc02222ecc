//! A tool's statement, together with the fragments that its choices can put into it.

mod combination;
mod plan;

use std::collections::HashMap;

use toolwright_plan::{Driver, Kind};

pub use self::combination::Combination;
pub use self::plan::Marks;
use self::plan::RoleIn;
use super::SqlFault;
use super::entry::SqlEntry;
use super::placeholders::{self, Hole, Scanned};
use super::usage::{GIVEN, Usage};
use crate::input::tree::Text;
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

/// The most combinations of choices that one tool may have, since each is checked.
const COMBINATIONS: usize = 1024;

/// A tool's statement whose placeholders are all found.
pub struct ToolStatement<'a> {
    main: SqlPart<'a>,
    choices: Vec<UsedChoice<'a>>,
    /// By name, what follows each use of an earlier step's value, to tell the database its type.
    casts: Vec<(String, &'static str)>,
    /// The parameters with `send_null`, each of which has a `:name.given`.
    clearable: Vec<&'a str>,
    /// The role of each `:name` in each combination that has it. A fragment can change a role.
    roles: HashMap<HoleId, Vec<RoleIn>>,
}

/// The statement's own text, or one fragment.
struct SqlPart<'a> {
    text: &'a Text,
    scanned: Scanned<'a>,
}

/// A parameter with `choices` that the statement has a `{name}` for.
struct UsedChoice<'a> {
    declared: &'a Declared,
    fragments: Vec<SqlPart<'a>>,
}

/// Names one part of a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PartId {
    /// The statement's own text.
    Main,
    /// A fragment, at one of the places where its choice is used.
    Fragment {
        /// The index of the `{name}` among the holes of the statement's own text.
        hole: usize,
        /// The index of the fragment among those of the choice.
        pick: usize,
    },
}

/// Names one `:name`: the part that it is in, and its index among that part's holes.
type HoleId = (PartId, usize);

/// One use of a parameter.
pub struct Use<'a> {
    /// The parameter's name.
    pub name: &'a str,
    /// How the statement uses it there.
    pub usage: &'a Usage,
    /// Its place in the file.
    pub span: Span,
}

impl<'a> ToolStatement<'a> {
    /// Finds the placeholders of the statement and of the fragments that it uses.
    /// `cast` gives what to write after an earlier step's value of a given kind.
    pub fn read(
        tool: &'a SqlEntry,
        driver: Option<Driver>,
        cast: impl Fn(&Kind) -> Option<&'static str>,
        report: &mut Report,
    ) -> Option<Self> {
        let faults = report.faults();
        let main = SqlPart::new(
            &tool.sql,
            placeholders::statement(&tool.sql, driver),
            report,
        )?;
        let choices = used_choices(tool, &main.scanned, driver, report)?;
        let mut casts = Vec::new();
        for (name, ty) in &tool.given {
            if let Some(cast) = cast(&ty.kind) {
                casts.push((name.clone(), cast));
            }
        }
        let mut clearable = Vec::new();
        for param in tool.params.iter().filter(|param| param.send_null.is_some()) {
            clearable.push(param.name.as_str());
            if let Some(cast) = cast(&Kind::Boolean) {
                casts.push((format!("{}{GIVEN}", param.name), cast));
            }
        }
        let mut statement = Self {
            main,
            choices,
            casts,
            clearable,
            roles: HashMap::new(),
        };
        if statement.combination_count() > COMBINATIONS
            && let Some(last) = statement.choices.last()
        {
            let message = format!(
                "the `choices` have more than {COMBINATIONS} combinations, and each is checked"
            );
            report.push(
                Diagnostic::error(message)
                    .at(last.declared.name.span())
                    .help("split the tool into several"),
            );
        }
        if report.faults() > faults {
            return None;
        }
        statement.roles = statement.decide_roles(driver);
        Some(statement)
    }

    /// Each use of a parameter, those in fragments too, in the order of the statement.
    pub fn uses(&self) -> Vec<Use<'_>> {
        let mut uses = Vec::new();
        for hole in &self.main.scanned.holes {
            uses.push(self.use_at(&self.main, hole));
            let Some(choice) = self.choice_at(hole) else {
                continue;
            };
            for fragment in &self.choices[choice].fragments {
                for inner in &fragment.scanned.holes {
                    uses.push(self.use_at(fragment, inner));
                }
            }
        }
        uses
    }

    /// The use at a hole of `part`. A `:name.given` is a use of `name`.
    fn use_at<'h>(&self, part: &SqlPart, hole: &'h Hole) -> Use<'h> {
        let (name, usage) = match self.asked_about(hole) {
            Some(name) => (name, &Usage::Given),
            None => (hole.name, &hole.usage),
        };
        let span = part.text.span_of(hole.range.clone());
        Use { name, usage, span }
    }

    /// The parameter that `hole` is the `:name.given` of.
    fn asked_about<'h>(&self, hole: &'h Hole) -> Option<&'h str> {
        let name = hole.name.strip_suffix(GIVEN)?;
        let is_list = matches!(hole.usage, Usage::List { .. });
        (self.clearable.contains(&name) && !is_list).then_some(name)
    }

    /// The statement as it was written, with its `{name}`s and without a closing semicolon.
    pub fn written(&self) -> &str {
        &self.main.text[..self.main.scanned.body.end]
    }

    /// The index in `choices` of the one that fills `hole`, if that is a `{name}`.
    fn choice_at(&self, hole: &Hole) -> Option<usize> {
        if hole.usage != Usage::Choice {
            return None;
        }
        self.choices
            .iter()
            .position(|choice| *choice.declared.name == *hole.name)
    }

    /// The cast to write after `hole`. The list of an `IN (:name)` takes none.
    fn cast_after(&self, hole: &Hole) -> Option<&'static str> {
        if matches!(hole.usage, Usage::List { .. }) {
            return None;
        }
        let (_, cast) = self.casts.iter().find(|(name, _)| *name == hole.name)?;
        Some(cast)
    }
}

/// Scans the fragments of each choice that `main` has a `{name}` for. A `{name}` without choices is an error.
fn used_choices<'a>(
    tool: &'a SqlEntry,
    main: &Scanned,
    driver: Option<Driver>,
    report: &mut Report,
) -> Option<Vec<UsedChoice<'a>>> {
    let mut choices: Vec<UsedChoice> = Vec::new();
    for hole in &main.holes {
        let is_scanned = choices.iter().any(|used| *used.declared.name == *hole.name);
        if hole.usage != Usage::Choice || is_scanned {
            continue;
        }
        let declared = match tool.params.iter().find(|own| *own.name == *hole.name) {
            Some(declared) if declared.broken => return None,
            Some(declared) if !declared.choices.is_empty() => declared,
            _ => {
                report.push(lacks_choices(tool, hole));
                return None;
            }
        };
        let mut fragments = Vec::new();
        for choice in &declared.choices {
            let scanned = placeholders::fragment(&choice.sql, driver);
            fragments.extend(SqlPart::new(&choice.sql, scanned, report));
        }
        choices.push(UsedChoice {
            declared,
            fragments,
        });
    }
    Some(choices)
}

fn lacks_choices(tool: &SqlEntry, hole: &Hole) -> Diagnostic {
    let name = hole.name;
    let with_choices = tool.params.iter().filter(|own| !own.choices.is_empty());
    Diagnostic::error(format!("`{{{name}}}` has no `choices`"))
        .at(&tool.sql.span_of(hole.range.clone()))
        .help(format!(
            "write `:{name}` for a value; only fixed fragments are put into SQL"
        ))
        .suggest(name, with_choices.map(|own| own.name.as_str()))
}

impl<'a> SqlPart<'a> {
    /// Pairs `text` with its scan, or reports the fault that the scan has met.
    fn new(
        text: &'a Text,
        scanned: Result<Scanned<'a>, SqlFault>,
        report: &mut Report,
    ) -> Option<Self> {
        match scanned {
            Ok(scanned) => Some(Self { text, scanned }),
            Err(fault) => {
                report.push(fault.error_in(text));
                None
            }
        }
    }
}
