//! What names mean inside one SELECT, by SQLite's rules.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use sqlite3_parser::ast::{Expr, WindowDef};

use super::cte::Ctes;
use super::narrow::ColumnFact;
use super::params::Term;
use super::value::Value;
use crate::engine::sqlite::analyser::tokens::unquote;

/// The shape of a table or of a query's result.
#[derive(Clone, Debug, Default)]
pub(super) struct RowSet<'a> {
    pub fields: Vec<RelationColumn<'a>>,
    /// Whether it certainly has a row.
    pub has_row: bool,
}

#[derive(Clone, Debug)]
pub(super) struct RelationColumn<'a> {
    /// Empty for an expression without an alias.
    pub name: Cow<'a, str>,
    pub term: Term<'a>,
    pub sort: ColumnSort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ColumnSort {
    Plain,
    Generated,
    /// A column of a virtual table that `*` leaves out.
    Hidden,
    /// `rowid` and its synonyms, which any real column takes precedence over.
    Rowid,
    /// A column of a recursive query, as that query sees it.
    Previous,
    /// The same column of the previous row, plus or minus a little. Its term is the previous row's.
    Counted,
}

impl<'a> RelationColumn<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, term: impl Into<Term<'a>>) -> Self {
        Self {
            name: name.into(),
            term: term.into(),
            sort: ColumnSort::Plain,
        }
    }

    pub fn is_visible(&self) -> bool {
        !matches!(self.sort, ColumnSort::Hidden | ColumnSort::Rowid)
    }
}

/// A table in FROM.
#[derive(Default)]
pub(super) struct FromItem<'a> {
    pub name: Cow<'a, str>,
    /// Its columns as they are in the rows where it is present.
    pub fields: Vec<RelationColumn<'a>>,
    /// Whether an outer join can put NULLs in its place.
    pub may_be_absent: bool,
    /// The columns that it shares with the tables before it, by USING or NATURAL.
    pub using: Vec<Cow<'a, str>>,
    /// Whether its join keeps the unmatched rows of the left side, and of the right.
    pub keeps: (bool, bool),
    /// Whether its columns must be written with its name, as those of `excluded` must.
    pub qualified_only: bool,
}

impl FromItem<'_> {
    pub fn shares(&self, name: &str) -> bool {
        self.using
            .iter()
            .any(|shared| shared.eq_ignore_ascii_case(name))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| {
            field.sort != ColumnSort::Rowid && field.name.eq_ignore_ascii_case(name)
        })
    }
}

/// The index of a source, and of a field in it.
pub(super) type ColumnIndex = (usize, usize);

/// A column's name as it is written.
pub(super) struct Reference<'a> {
    pub table: Option<Cow<'a, str>>,
    pub column: Cow<'a, str>,
    is_quoted: bool,
}

impl<'a> Reference<'a> {
    pub fn of(expr: &Expr<'a>) -> Option<Self> {
        let (table, column) = match expr {
            Expr::Id(id) => (None, id.0),
            Expr::Name(name) => (None, name.0),
            Expr::Qualified(table, column) | Expr::DoublyQualified(_, table, column) => {
                (Some(table.0), column.0)
            }
            Expr::Parenthesized(inner) if inner.len() == 1 => return Self::of(&inner[0]),
            _ => return None,
        };
        Some(Self {
            table: table.map(unquote),
            column: unquote(column),
            is_quoted: unquote(column) != column,
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aggregated {
    #[default]
    No,
    Perhaps,
    Yes,
}

/// What is in reach of an expression.
#[derive(Clone, Copy, Default)]
pub(super) struct Env<'s, 'a> {
    pub scope: Option<&'s NameScope<'s, 'a>>,
    pub ctes: Option<&'s Ctes<'s, 'a>>,
}

#[derive(Default)]
pub(super) struct NameScope<'s, 'a> {
    pub outer: Env<'s, 'a>,
    pub sources: Vec<FromItem<'a>>,
    /// The result's columns, for the clauses that may name them.
    pub aliases: Vec<RelationColumn<'a>>,
    pub windows: &'a [WindowDef<'a>],
    pub grouped: bool,
    pub aggregated: Cell<Aggregated>,
    /// Whether a column outside an aggregate may come from no row at all.
    pub group_may_be_empty: Cell<bool>,
    /// How often its columns were named, and how often of those outside an aggregate.
    pub uses: Cell<usize>,
    pub bare_uses: Cell<usize>,
    /// What the conditions of the enclosing CASE have established.
    pub assumed: RefCell<Vec<ColumnFact>>,
}

impl<'s, 'a> NameScope<'s, 'a> {
    pub fn inside(outer: Env<'s, 'a>) -> Self {
        Self {
            outer,
            ..Self::default()
        }
    }

    /// The surroundings of a subquery in this scope.
    pub fn env(&self) -> Env<'_, 'a> {
        Env {
            scope: Some(self),
            ctes: self.outer.ctes,
        }
    }

    /// This scope and those around it, from the inside out.
    pub fn chain(&self) -> impl Iterator<Item = &NameScope<'_, 'a>> {
        std::iter::successors(Some(self), |scope| scope.outer.scope)
    }

    /// The columns of this scope that a name stands for: several after a FULL JOIN with USING.
    pub fn find(&self, reference: &Reference) -> Vec<ColumnIndex> {
        let name = &*reference.column;
        let in_reach =
            self.sources
                .iter()
                .enumerate()
                .filter(|(_, source)| match &reference.table {
                    Some(table) => source.name.eq_ignore_ascii_case(table),
                    None => !source.qualified_only,
                });
        let mut places = Vec::new();
        for (index, source) in in_reach.clone() {
            let Some(field) = source.position(name) else {
                continue;
            };
            match source.keeps {
                _ if places.is_empty() => {}
                (_, false) if source.shares(name) => continue,
                (false, true) if source.shares(name) => places.clear(),
                _ => {}
            }
            places.push((index, field));
        }
        if places.is_empty() {
            let is_it = |field: &RelationColumn| field.name.eq_ignore_ascii_case(name);
            places.extend(in_reach.filter_map(|(index, source)| {
                Some((index, source.fields.iter().position(is_it)?))
            }));
        }
        places
    }

    /// The first of these columns that is not NULL.
    pub fn read(&self, places: &[ColumnIndex]) -> Option<Term<'a>> {
        let field = |&(source, field): &ColumnIndex| &self.sources[source].fields[field];
        let assumed = self.assumed.borrow();
        let terms = places.iter().map(|place| {
            let term = field(place).term.clone();
            let shows_row = |fact: &ColumnFact| fact.shows_row && fact.place.0 == place.0;
            let may_be_absent =
                self.sources[place.0].may_be_absent && !assumed.iter().any(shows_row);
            let value = term
                .value
                .or_null(may_be_absent || self.group_may_be_empty.get());
            let facts = assumed.iter().filter(|fact| fact.place == *place);
            term.valued(facts.fold(value, |value, fact| fact.apply(value)))
        });
        let mut term = terms.reduce(Term::union)?;
        self.uses.set(self.uses.get() + 1);
        self.bare_uses.set(self.bare_uses.get() + 1);
        // Of two tables in a full join, one is always there.
        if places.len() == 2 && self.sources.len() == 2 && !self.group_may_be_empty.get() {
            term.value.null &= places.iter().any(|place| field(place).term.value.null);
        }
        Some(term)
    }

    /// What a name stands for, here or further out.
    pub fn resolve(&self, reference: &Reference) -> Option<Term<'a>> {
        self.chain().find_map(|scope| {
            let alias = || {
                let mut aliases = scope.aliases.iter().filter(|_| reference.table.is_none());
                aliases.find(|alias| alias.name.eq_ignore_ascii_case(&reference.column))
            };
            // SQLite names a subquery's expression by its text, which only a quoted name can spell.
            let unnamed = || {
                let mut fields = scope.sources.iter().flat_map(|source| &source.fields);
                (reference.is_quoted && fields.any(|field| field.name.is_empty()))
                    .then(|| Value::UNKNOWN.into())
            };
            scope
                .read(&scope.find(reference))
                .or_else(unnamed)
                .or_else(|| Some(alias()?.term.clone()))
        })
    }

    /// The columns of `*`, or of `table.*`.
    pub fn star(&self, table: Option<&str>) -> Vec<RelationColumn<'a>> {
        let mut fields = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            if table.map_or(source.qualified_only, |table| {
                !source.name.eq_ignore_ascii_case(table)
            }) {
                continue;
            }
            let later = &self.sources[index + 1..];
            for (position, field) in source.fields.iter().enumerate() {
                if !field.is_visible() || table.is_none() && source.shares(&field.name) {
                    continue;
                }
                // Left of a right join, a shared column stands for whichever side has it.
                let is_merged = later.iter().any(|other| other.keeps.1)
                    && later.iter().any(|other| other.shares(&field.name));
                let own = self.read(&[(index, position)]);
                let unqualified = Reference {
                    table: None,
                    column: field.name.clone(),
                    is_quoted: false,
                };
                let merged = if is_merged {
                    self.read(&self.find(&unqualified))
                } else {
                    None
                };
                // Whether that goes for `table.*` too depends on SQLite's version.
                let own = own.filter(|_| table.is_some() || !is_merged);
                let term = own.into_iter().chain(merged).reduce(Term::union);
                fields.push(RelationColumn::new(
                    field.name.clone(),
                    term.unwrap_or(Value::UNKNOWN.into()),
                ));
            }
        }
        fields
    }
}
