//! Finds the comparisons of a statement that have a date parameter on one side.
//!
//! It reads only operands whose ends are certain: a parameter, a literal, a column, a call, something in
//! parentheses, and those joined by `||`, `->` or `->>`. The analyser finds the comparisons that this leaves out.

use std::ops::Range;

use toolwright_plan::judge::forms;

use crate::sql::lexer::{Class, Token};
use crate::sql::outline::{self, closing, path_length};
use crate::sql::roles::starts_operand;

/// The words that can stand where an operand starts, and are no name.
const KEYWORDS: &str =
    "ALL BETWEEN CASE DISTINCT EXISTS FROM GLOB IN LIKE NOT NULL SELECT VALUES WHEN WITH";
/// The words that make an operand a part of a larger one.
const CONTINUATIONS: &str =
    "BETWEEN COLLATE FILTER GLOB IN IS ISNULL LIKE MATCH NOT NOTNULL OVER REGEXP";
const DATE_FUNCTIONS: &str = "date datetime julianday strftime time unixepoch";

/// The indexes of the tokens of one operand.
type Operand = Range<usize>;

/// The comparisons that were found. Each number is the index of a token.
#[derive(Default)]
pub struct Comparisons {
    /// The operands to compare as instants.
    pub operands: Vec<Operand>,
    /// The same operands, and the columns whose values they pass on.
    pub compared: Vec<Operand>,
    /// The parameters of `IN (:list)` whose items are compared as instants.
    pub lists: Vec<usize>,
    /// The uses of date parameters that need nothing more, so that the check does not refuse them.
    pub settled: Vec<usize>,
}

/// The comparisons that have a date parameter on one side. `dates` are the names of the parameters that hold dates.
pub fn find(tokens: &[Token], dates: &[&str]) -> Comparisons {
    let finder = ComparisonFinder { tokens, dates };
    let mut found = Comparisons::default();
    for start in 0..tokens.len() {
        let Some(operands) = finder.comparison(start) else {
            continue;
        };
        for group in finder.by_position(operands) {
            finder.settle(group, &mut found);
        }
    }
    found
}

struct ComparisonFinder<'a> {
    tokens: &'a [Token<'a>],
    dates: &'a [&'a str],
}

impl ComparisonFinder<'_> {
    fn is(&self, at: usize, words: &str) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_any(words))
    }

    /// The index after `words`, if they follow each other from `at` on.
    fn after(&self, at: usize, words: &[&str]) -> Option<usize> {
        words
            .iter()
            .enumerate()
            .all(|(n, word)| self.is(at + n, word))
            .then_some(at + words.len())
    }

    /// The operands of the comparison that starts at `start`, if one does.
    fn comparison(&self, start: usize) -> Option<Vec<Operand>> {
        if !starts_operand(&self.tokens[..start]) {
            return None;
        }
        let left = self.operand(start)?;
        let not_negated = left.end + usize::from(self.is(left.end, "NOT"));
        let (others, end) = if self.is(not_negated, "BETWEEN") {
            let low = self.operand(not_negated + 1)?;
            let high = self.operand(self.after(low.end, &["AND"])?)?;
            (vec![low, high.clone()], high.end)
        } else if self.is(not_negated, "IN") {
            let list = not_negated + 1..self.after_parentheses(not_negated + 1)?;
            (self.items(&list)?, list.end)
        } else {
            let right = self.operand(self.after_operator(left.end)?)?;
            (vec![right.clone()], right.end)
        };
        let goes_on = |next: &Token| {
            next.is_any(CONTINUATIONS) || next.class == Class::Symbol && !next.is_any(") , ;")
        };
        if self.tokens.get(end).is_some_and(goes_on) || self.is_assignment(start) {
            return None;
        }
        Some([left].into_iter().chain(others).collect())
    }

    fn after_operator(&self, at: usize) -> Option<usize> {
        // The lexer gives each character of an operator by itself.
        const OPERATORS: [&[&str]; 8] = [
            &["IS", "NOT", "DISTINCT", "FROM"],
            &["IS", "DISTINCT", "FROM"],
            &["IS", "NOT"],
            &["IS"],
            &["<", ">"],
            &["< > = !", "="],
            &["< >"],
            &["="],
        ];
        OPERATORS
            .iter()
            .find_map(|operator| self.after(at, operator))
    }

    /// Whether `start` follows a comma of `SET a = 1, b = 2`.
    fn is_assignment(&self, start: usize) -> bool {
        if start == 0 || !self.is(start - 1, ",") {
            return false;
        }
        let mut depth = 0;
        for token in self.tokens[..start].iter().rev() {
            depth += i32::from(token.is(")")) - i32::from(token.is("("));
            if depth < 0 || depth == 0 && token.is_any("SET WHERE RETURNING SELECT") {
                return token.is("SET");
            }
        }
        false
    }

    fn operand(&self, start: usize) -> Option<Operand> {
        const JOINERS: [&[&str]; 3] = [&["|", "|"], &["-", ">", ">"], &["-", ">"]];
        let mut end = self.after_term(start)?;
        while let Some(next) = JOINERS.iter().find_map(|joiner| self.after(end, joiner)) {
            end = self.after_term(next)?;
        }
        Some(start..end)
    }

    fn after_term(&self, start: usize) -> Option<usize> {
        let first = self.tokens.get(start)?;
        match first.class {
            Class::Param | Class::String | Class::Number => Some(start + 1),
            Class::Word | Class::Quoted if !first.is_any(KEYWORDS) => {
                let end = start + path_length(&self.tokens[start..]);
                if self.is(end, "(") {
                    self.after_parentheses(end)
                } else {
                    Some(end)
                }
            }
            _ => self.after_parentheses(start),
        }
    }

    /// The index after the `)` that closes the `(` at `open`.
    fn after_parentheses(&self, open: usize) -> Option<usize> {
        if !self.is(open, "(") {
            return None;
        }
        let close = closing(self.tokens, open);
        self.is(close, ")").then_some(close + 1)
    }

    /// The items of `(a, b)`, if `list` is just that, and no subquery.
    fn items(&self, list: &Operand) -> Option<Vec<Operand>> {
        if self.after_parentheses(list.start)? != list.end
            || self.is(list.start + 1, "SELECT WITH VALUES )")
        {
            return None;
        }
        let mut items = Vec::new();
        let mut start = list.start + 1;
        for item in outline::items(&self.tokens[start..list.end - 1]) {
            if item.is_empty() {
                return None;
            }
            items.push(start..start + item.len());
            start += item.len() + 1;
        }
        Some(items)
    }

    /// The operands that meet each other. Of rows, as in `(placed, id) > (:at, :id)`, those at the same position do.
    fn by_position(&self, operands: Vec<Operand>) -> Vec<Vec<Operand>> {
        let row = |operand| self.items(operand).filter(|items| items.len() > 1);
        let rows: Vec<_> = operands.iter().filter_map(row).collect();
        let Some(width) = rows.first().map(Vec::len) else {
            return vec![operands];
        };
        if rows.len() < operands.len() || rows.iter().any(|row| row.len() != width) {
            return Vec::new();
        }
        (0..width)
            .map(|position| rows.iter().map(|row| row[position].clone()).collect())
            .collect()
    }

    /// The arguments, if `operand` is a call of one of these `functions`.
    fn call(&self, operand: &Operand, functions: &str) -> Option<Vec<Operand>> {
        self.items(&(self.after(operand.start, &[functions])?..operand.end))
    }

    /// The parts whose values `operand` may pass on: `:a` and `t.b` of `coalesce(datetime(:a), t.b)`.
    fn sources(&self, operand: &Operand) -> Vec<Operand> {
        let (mut sources, mut open) = (Vec::new(), vec![operand.clone()]);
        while let Some(operand) = open.pop() {
            if let Some(arguments) = self.call(&operand, "datetime nullif") {
                // Of `datetime('now')`, what is passed on is a date, and not that word.
                let first = arguments.into_iter().next();
                open.extend(first.filter(|first| !self.is_no_date(first.start)));
            } else if let Some(alternatives) = self
                .call(&operand, "coalesce ifnull")
                .or(self.items(&operand))
            {
                open.extend(alternatives);
            } else {
                sources.push(operand);
            }
        }
        sources
    }

    /// Records a `group` of operands that meet each other, if a date parameter is among them.
    fn settle(&self, group: Vec<Operand>, found: &mut Comparisons) {
        let is_date = |at: &usize| {
            self.tokens[*at].class == Class::Param && self.dates.contains(&self.tokens[*at].name())
        };
        let sources: Vec<_> = group
            .iter()
            .flat_map(|operand| self.sources(operand))
            .collect();
        let single_tokens = || {
            sources
                .iter()
                .filter(|source| source.len() == 1)
                .map(|source| source.start)
        };
        let dates: Vec<_> = single_tokens().filter(is_date).collect();
        // With a date function on each side, the author has put them in one form.
        if dates.is_empty()
            || group
                .iter()
                .all(|operand| self.call(operand, DATE_FUNCTIONS).is_some())
        {
            return;
        }
        // `:since = ''` tests for a mark, and is right as it is. `coalesce(:since, '')` is left to be refused.
        if single_tokens().any(|at| self.is_no_date(at)) {
            if matches!(&group[..], [left, right] if left.len() == 1 && right.len() == 1) {
                found.settled.extend(dates);
            }
            return;
        }
        found.settled.extend(dates);
        found.compared.extend(sources.iter().chain(&group).cloned());
        for operand in group {
            let at = operand.start;
            let is_list =
                at >= 2 && self.after(at - 2, &["IN", "("]).is_some() && self.is(at + 1, ")");
            if is_list && self.tokens[at].class == Class::Param {
                found.lists.push(at);
            } else {
                found.operands.push(operand);
            }
        }
    }

    /// Whether the token at `at` is a literal that is no date.
    fn is_no_date(&self, at: usize) -> bool {
        let token = &self.tokens[at];
        let text = token.text.trim_matches('\'');
        token.class == Class::Number
            || token.class == Class::String
                && forms::date_time(text).is_none()
                && forms::timestamp(text).is_none()
    }
}
