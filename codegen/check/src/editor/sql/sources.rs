//! Finds the tables, subqueries and aliases that a place in a statement can see, and their columns.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use super::tables::{Table, Tables};
use crate::editor::candidate::{Candidate, Sort};
use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{
    closing, inside, is_query, is_star, items, opening, outermost, path_length, result_items, same,
    skipping,
};

/// The words after which a table is named.
const BEFORE_TABLE: &str = "FROM JOIN STRAIGHT_JOIN UPDATE INTO USING";
/// The words that end a list of tables.
const AFTER_TABLES: &str = "WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR SET RETURNING VALUES SELECT DEFAULT WHEN";
/// The other words that can follow a table, and are not its alias.
const NO_ALIASES: &str =
    "ON USING JOIN STRAIGHT_JOIN INNER LEFT RIGHT FULL CROSS NATURAL FROM WITH OVERRIDING";
/// How many subqueries are looked into for one answer. One that is recursive has no end.
const MOST_SUBQUERIES: usize = 100;
/// How many columns one `*` gives. Stars over joins of subqueries multiply them.
const MOST_COLUMNS: usize = 2000;
/// How many levels of parentheses are looked out of.
const MOST_LEVELS: usize = 32;

/// A table or a subquery, where a statement names it.
struct TableUse {
    /// The tokens of its name, or of the subquery with its parentheses.
    place: Range<usize>,
    alias: Option<usize>,
    /// Whether an `INSERT` writes it.
    is_target: bool,
}

pub(super) struct Statement<'a> {
    tokens: &'a [Token<'a>],
    tables: &'a Tables,
    subqueries_left: Cell<usize>,
}

impl<'a> Statement<'a> {
    pub fn new(tokens: &'a [Token<'a>], tables: &'a Tables) -> Self {
        Self {
            tokens,
            tables,
            subqueries_left: Cell::new(MOST_SUBQUERIES),
        }
    }

    /// The columns that the statement gives.
    pub fn result(&self) -> Vec<Candidate> {
        self.result_of(0..self.tokens.len())
    }

    /// The names that could stand in place of the token `at`.
    pub fn candidates(&self, at: usize) -> Vec<Candidate> {
        let tokens = self.tokens;
        let qualifier = (at >= 2 && tokens[at - 1].is(".")).then(|| tokens[at - 2].name());
        let uses = self.visible_from(at);
        if uses
            .iter()
            .any(|used| used.place.contains(&at) && !tokens[used.place.start].is("("))
        {
            return self.tables_in(qualifier);
        }
        let is_function = tokens.get(at + 1).is_some_and(|next| next.is("("));
        if is_function
            || uses.iter().any(|used| used.alias == Some(at))
            || (at > 0 && tokens[at - 1].is_any("AS ::"))
        {
            return Vec::new();
        }
        if let Some(qualifier) = qualifier {
            let is_meant = |used: &&TableUse| {
                same(self.name_of(used).name(), qualifier)
                    || (used.is_target && same(qualifier, "excluded"))
            };
            return match (
                uses.iter().find(is_meant),
                self.tables.find(None, qualifier),
            ) {
                (Some(used), _) => self.columns_of(used),
                (None, Some(table)) => table.columns.clone(),
                (None, None) => self.tables_in(Some(qualifier)),
            };
        }

        let mut candidates = self.ordered_result(at);
        candidates.extend(uses.iter().flat_map(|used| self.columns_of(used)));
        // A `SELECT` is typed before its `FROM`.
        if uses.is_empty() {
            candidates.extend(
                self.tables
                    .all
                    .iter()
                    .flat_map(|table| table.columns.iter().cloned()),
            );
        }
        candidates.extend(uses.iter().filter_map(|used| self.qualifier(used)));
        let mut seen = HashSet::new();
        candidates.retain(|candidate| seen.insert(candidate.name.clone()));
        candidates
    }

    /// The query's own columns, if the token `at` is in its `ORDER BY`. They go before its tables' there.
    fn ordered_result(&self, at: usize) -> Vec<Candidate> {
        let level = self.level(opening(self.tokens, at));
        let mut passed = outermost(&self.tokens[level.start..at]);
        if passed.any(|(_, token)| token.is("ORDER")) {
            self.result_of(level)
        } else {
            Vec::new()
        }
    }

    /// The tokens inside the parenthesis at `open`, or else all.
    fn level(&self, open: Option<usize>) -> Range<usize> {
        match open {
            Some(open) => open + 1..closing(self.tokens, open),
            None => 0..self.tokens.len(),
        }
    }

    /// The tables of `schema`. Without one, also the common tables, and the other schemas' tables by their whole names.
    fn tables_in(&self, schema: Option<&str>) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        if schema.is_none() {
            let names = self
                .common_tables()
                .map(|(name, _)| self.tokens[name].name());
            candidates
                .extend(names.map(|name| Candidate::new(name, Sort::Table).detail("under WITH")));
        }
        for table in &self.tables.all {
            let mut candidate = table.itself.clone();
            match (&table.schema, schema) {
                (Some(own), None) => {
                    candidates.push(candidate.clone().offered(false));
                    candidate.name = format!("{own}.{}", candidate.name);
                    candidate.written = format!("{own}.{}", candidate.written);
                }
                (Some(own), Some(named)) if !same(own, named) => continue,
                (None, Some(named)) if !["public", "main"].contains(&named) => continue,
                _ => {}
            }
            candidates.push(candidate);
        }
        // Of two tables with one name, a statement means the one that needs no schema.
        candidates.sort_by_key(|candidate| !candidate.is_offered);
        candidates
    }

    /// The tables of the query that has the token `at`, and then those of the queries around it.
    fn visible_from(&self, at: usize) -> Vec<TableUse> {
        let (mut uses, mut inner) = (Vec::new(), at);
        for _ in 0..MOST_LEVELS {
            let open = opening(self.tokens, inner);
            let arm = self.arm(self.level(open), inner);
            let mut own = self.uses_in(arm.clone());
            // The query of an `INSERT` does not see the target, and the rest of the statement sees nothing else.
            if own.iter().any(|used| used.is_target)
                && !own.iter().any(|used| used.place.contains(&at))
            {
                let passed = outermost(&self.tokens[arm.start..at]).map(|(_, token)| token);
                let last = passed
                    .filter(|token| token.is_any("SELECT CONFLICT DUPLICATE RETURNING"))
                    .last();
                let is_in_query = last.is_some_and(|word| word.is("SELECT"));
                let is_merge = self.tokens[arm.clone()]
                    .iter()
                    .any(|token| token.is("MERGE"));
                own.retain(|used| is_merge || used.is_target != is_in_query);
            }
            // A subquery does not see itself.
            own.retain(|used| !(used.place.contains(&at) && self.tokens[used.place.start].is("(")));
            uses.extend(own);
            match open {
                Some(open) => inner = open,
                None => break,
            }
        }
        uses
    }

    /// The side of a `UNION` or the like, within `level`, that has the token `at`.
    fn arm(&self, level: Range<usize>, at: usize) -> Range<usize> {
        let mut arm = level.clone();
        for (index, token) in outermost(&self.tokens[level.clone()]) {
            let index = level.start + index;
            if !token.is_any("UNION INTERSECT EXCEPT ;") {
                continue;
            }
            if index >= at {
                return arm.start..index;
            }
            arm.start = index + 1;
        }
        arm
    }

    fn uses_in(&self, range: Range<usize>) -> Vec<TableUse> {
        let tokens = &self.tokens[..range.end];
        let (mut uses, mut is_in_list) = (Vec::new(), false);
        // A parenthesis that is not closed yet has all the rest of the statement in it, but not its verb.
        let mut has_verb = range.end == self.tokens.len();
        for (index, token) in outermost(&tokens[range.clone()]) {
            let at = range.start + index;
            // `extract(year FROM at)` has no verb, and `DO UPDATE` and `IS DISTINCT FROM` name no table.
            if at > 0 && tokens[at - 1].is_any(". DISTINCT DO KEY FOR") {
                continue;
            }
            has_verb |= token.is_any("SELECT DELETE UPDATE INSERT REPLACE MERGE JOIN");
            let starts_list = has_verb && token.is_any(BEFORE_TABLE);
            is_in_list = starts_list || (is_in_list && !token.is_any(AFTER_TABLES));
            if starts_list || (is_in_list && token.is(",")) {
                uses.extend(table_use(tokens, at));
            }
        }
        uses
    }

    /// Each table under a `WITH`, as the index of its name and that of its query's parenthesis.
    fn common_tables(&self) -> impl Iterator<Item = (usize, usize)> {
        let tokens = self.tokens;
        (1..tokens.len()).filter_map(move |name| {
            if !tokens[name].is_name() || !tokens[name - 1].is_any("WITH RECURSIVE ,") {
                return None;
            }
            let has_columns = tokens.get(name + 1)?.is("(");
            let word = if has_columns {
                closing(tokens, name + 1) + 1
            } else {
                name + 1
            };
            let query = skipping(tokens.get(word + 1..)?, "NOT MATERIALIZED");
            (tokens[word].is("AS") && query.first()?.is("("))
                .then_some((name, tokens.len() - query.len()))
        })
    }

    /// What qualifies its columns.
    fn name_of(&self, used: &TableUse) -> &'a Token<'a> {
        &self.tokens[used.alias.unwrap_or(used.place.end - 1)]
    }

    /// The schema's table that it is, unless a common table has that name.
    fn table_of(&self, used: &TableUse) -> Option<&'a Table> {
        match &self.tokens[used.place.clone()] {
            [name] if self.common_table(name).is_none() => self.tables.find(None, name.name()),
            [.., schema, _, name] if name.is_name() => {
                self.tables.find(Some(schema.name()), name.name())
            }
            _ => None,
        }
    }

    fn common_table(&self, name: &Token) -> Option<(usize, usize)> {
        self.common_tables()
            .find(|(own, _)| same(self.tokens[*own].name(), name.name()))
    }

    fn qualifier(&self, used: &TableUse) -> Option<Candidate> {
        let name = self.name_of(used);
        let mut candidate = Candidate::new(name.name(), Sort::Table);
        name.text.clone_into(&mut candidate.written);
        if let Some(table) = self.table_of(used) {
            candidate = candidate
                .detail(&table.itself.name)
                .documented(&table.itself.documentation)
                .defined(table.itself.definition.as_ref());
        }
        name.is_name().then_some(candidate)
    }

    fn columns_of(&self, used: &TableUse) -> Vec<Candidate> {
        if let Some(table) = self.table_of(used) {
            return table.columns.clone();
        }
        let first = &self.tokens[used.place.start];
        let open = match self.common_table(first) {
            Some((name, _)) if self.tokens[name + 1].is("(") => {
                let names = items(inside(&self.tokens[name + 1..]))
                    .into_iter()
                    .flatten();
                return names
                    .map(|name| Candidate::new(name.name(), Sort::Field))
                    .collect();
            }
            Some((_, open)) => open,
            None if first.is("(") => used.place.start,
            None => return Vec::new(),
        };
        self.result_of(self.level(Some(open)))
    }

    /// The columns that the query in `range` gives. One that shows a table's column is described as that is.
    fn result_of(&self, range: Range<usize>) -> Vec<Candidate> {
        let Some(left) = self.subqueries_left.get().checked_sub(1) else {
            return Vec::new();
        };
        self.subqueries_left.set(left);
        let arm = self.arm(range.clone(), range.start);
        let tokens = &self.tokens[arm.clone()];
        let mut uses = self.uses_in(arm);
        if uses.iter().any(|used| used.is_target) {
            uses.retain(|used| used.is_target);
            if !outermost(tokens).any(|(_, token)| token.is("RETURNING")) {
                return Vec::new();
            }
        }
        let sources: Vec<_> = uses
            .iter()
            .map(|used| (self.name_of(used).name(), self.columns_of(used)))
            .collect();
        let under = |path: &[Token]| {
            let qualifier = path
                .len()
                .checked_sub(3)
                .map(|at| path[at].name().to_owned());
            let named = sources
                .iter()
                .filter(move |(name, _)| qualifier.as_ref().is_none_or(|own| same(own, name)));
            named.flat_map(|(_, columns)| columns)
        };

        let mut columns = Vec::new();
        for item in result_items(tokens) {
            if is_star(item) {
                columns.extend(under(item).take(MOST_COLUMNS).cloned());
                continue;
            }
            let (expression, name) = match item {
                [expression @ .., word, alias] if word.is("AS") => (expression, alias),
                [.., name] if path_length(item) == item.len() => (item, name),
                [.., end, alias]
                    if alias.is_name()
                        && !alias.is("END")
                        && (end.class != Class::Symbol || end.is(")")) =>
                {
                    (&item[..item.len() - 1], alias)
                }
                _ => continue,
            };
            let last = expression
                .last()
                .filter(|_| path_length(expression) == expression.len());
            let shown = last
                .and_then(|last| under(expression).find(|column| same(&column.name, last.name())));
            columns.push(Candidate {
                name: name.name().to_owned(),
                written: name.text.to_owned(),
                ..shown
                    .cloned()
                    .unwrap_or_else(|| Candidate::new("", Sort::Field))
            });
        }
        columns
    }
}

/// The table that follows the word or the comma at `before`.
fn table_use(tokens: &[Token], before: usize) -> Option<TableUse> {
    let rest = skipping(&tokens[before + 1..], "ONLY LATERAL OR IGNORE ABORT FAIL");
    let start = tokens.len() - rest.len();
    let is_target = tokens[before].is("INTO");
    let first = rest.first().filter(|first| !first.is_any(AFTER_TABLES))?;
    let end = if first.is("(") && is_query(inside(rest)) {
        (closing(tokens, start) + 1).min(tokens.len())
    } else if first.is_name() {
        start + path_length(rest)
    } else {
        return None;
    };
    // A function's arguments come before its alias, and a target's columns after it.
    let is_call = !is_target && tokens.get(end).is_some_and(|next| next.is("("));
    let after = if is_call {
        closing(tokens, end) + 1
    } else {
        end
    };
    let alias = after + usize::from(tokens.get(after).is_some_and(|word| word.is("AS")));
    let is_alias =
        |word: &Token| word.is_name() && !word.is_any(AFTER_TABLES) && !word.is_any(NO_ALIASES);
    Some(TableUse {
        place: start..end,
        alias: tokens.get(alias).is_some_and(is_alias).then_some(alias),
        is_target,
    })
}
