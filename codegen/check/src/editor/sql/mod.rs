//! The names in a tool's statement: tables, columns, aliases and parameters.

mod sources;
mod tables;

use toolwright_plan::Driver;

use self::sources::Statement;
use self::tables::Tables;
use super::Analysis;
use super::candidate::{Candidate, Offer, Sort, Word};
use super::cursor::{Cursor, MARKER};
use crate::Report;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{Entry, Node, Text};
use crate::sql::lexer::{Class, Lexer, Token};
use crate::sql::syntax::Syntax;

/// To find a name's scope takes time for each token at each level, so a longer statement gets no names.
const MOST_TOKENS: usize = 20_000;

pub(super) fn offer(analysis: &mut Analysis, cursor: &Cursor) -> Option<Offer> {
    let tool = cursor.trail.entry()?;
    let tables = Tables::of(analysis, tool);
    // A fragment under `choices` has the tables of the statement that it goes into.
    let text = match cursor.trail.keys()[..] {
        [_, "params", name, ..] => {
            statement_of(analysis, tool)?.replacen(&format!("{{{name}}}"), cursor.text(), 1)
        }
        _ => cursor.text().to_string(),
    };
    let tokens = tokens(&text, tables.driver);
    let at = tokens
        .iter()
        .position(|token| token.text.contains(MARKER))?;
    let (before, after) = cursor.sides();
    let word = match tokens[at].name().split_once(MARKER) {
        Some((before, after)) if tokens[at].class == Class::Quoted => {
            Word::between(before, after, |_| true)
        }
        _ => Word::identifier(before, after),
    };
    let mut candidates = match tokens[at].class {
        Class::Word | Class::Quoted => Statement::new(&tokens, &tables).candidates(at),
        Class::Param => match tokens[at].name().split_once('.') {
            Some((owner, _)) if !owner.contains(MARKER) => {
                parts_of(owner, analysis, cursor, &tables)?
            }
            _ => params(analysis, cursor),
        },
        Class::Choice => declared_params(tool),
        Class::String | Class::Number | Class::Positional | Class::Symbol => return None,
    };
    let is_in_quotes = before
        .strip_suffix(&word.before)?
        .ends_with(['"', '`', '[']);
    if is_in_quotes || tokens[at].class == Class::Param {
        for candidate in &mut candidates {
            candidate.written.clone_from(&candidate.name);
        }
    }
    Some(Offer::new(word, candidates))
}

/// For the `tables` of a query tool.
pub(super) fn table_names(analysis: &mut Analysis, cursor: &Cursor) -> Option<Vec<Candidate>> {
    let tables = Tables::of(analysis, cursor.trail.entry()?);
    let plain = |table: &tables::Table| Candidate {
        written: table.itself.name.clone(),
        ..table.itself.clone()
    };
    Some(tables.all.iter().map(plain).collect())
}

/// Those under a tool's `params`.
pub(super) fn declared_params(tool: &Node) -> Vec<Candidate> {
    variables(tool.get("params"))
}

/// The parameters that a tool's statements have.
pub(super) fn used_params(analysis: &mut Analysis, tool: &Node) -> Vec<Candidate> {
    let mut candidates: Vec<Candidate> = Vec::new();
    for holder in std::iter::once(tool).chain(steps(tool)) {
        let text = statement_of(analysis, holder).unwrap_or_default();
        for token in tokens(&text, None) {
            let name = token.name();
            let is_param =
                matches!(token.class, Class::Param | Class::Choice) && !name.contains('.');
            if is_param
                && !name.contains(MARKER)
                && !candidates.iter().any(|known| known.name == name)
            {
                candidates.push(Candidate::new(name, Sort::Variable));
            }
        }
    }
    add_types(&mut candidates, analysis, tool);
    candidates
}

/// Gives each parameter the type that the check has settled on.
fn add_types(candidates: &mut [Candidate], analysis: &Analysis, tool: &Node) {
    let name = tool.get("name").and_then(Node::as_text);
    let Some(plan) = name.and_then(|name| analysis.tool(name)) else {
        return;
    };
    for candidate in candidates {
        if let Some(param) = plan
            .signature
            .params
            .iter()
            .find(|param| param.field.name == candidate.name)
        {
            *candidate = Candidate::of_field(&param.field, Sort::Variable)
                .defined(candidate.definition.as_ref());
        }
    }
}

/// What can follow a colon.
fn params(analysis: &mut Analysis, cursor: &Cursor) -> Vec<Candidate> {
    let Some(tool) = cursor.trail.entry() else {
        return Vec::new();
    };
    let mut candidates = declared_params(tool);
    let written = Word::identifier(cursor.sides().0, cursor.sides().1).whole();
    let others = used_params(analysis, tool).into_iter();
    for other in others.chain([Candidate::new(&written, Sort::Variable).offered(false)]) {
        if !candidates.iter().any(|known| known.name == other.name) {
            candidates.push(other);
        }
    }
    add_types(&mut candidates, analysis, tool);
    let (earlier, own) = steps_around(cursor);
    let named = earlier
        .iter()
        .filter_map(|step| step.get("name")?.as_text());
    let step = |name: &Text| {
        Candidate::new(name, Sort::Variable)
            .detail("an earlier step")
            .defined(Some(name.span()))
    };
    candidates.splice(0..0, named.map(step));
    if own.is_some_and(|own| own.get("for_each").is_some()) {
        candidates.insert(
            0,
            Candidate::new("item", Sort::Variable).detail("the item of `for_each`"),
        );
    }
    candidates
}

/// What can follow `:owner.`: the columns of an earlier step, the fields of `item`, or a parameter's `given`.
fn parts_of(
    owner: &str,
    analysis: &mut Analysis,
    cursor: &Cursor,
    tables: &Tables,
) -> Option<Vec<Candidate>> {
    let declared = cursor.trail.entry()?.get("params");
    let (earlier, own) = steps_around(cursor);
    let is_named = |step: &&Node| {
        step.get("name")
            .and_then(Node::as_text)
            .is_some_and(|name| name.as_str() == owner)
    };
    if let Some(step) = earlier.iter().find(is_named) {
        let text = statement_of(analysis, step)?;
        let tokens = tokens(&text, tables.driver);
        let mut columns = Statement::new(&tokens, tables).result();
        if columns.is_empty() {
            columns.push(Candidate::new("rows_affected", Sort::Field));
        }
        return Some(columns);
    }
    if owner == "item" {
        let list = declared?.get(own?.get("for_each")?.as_text()?)?;
        return Some(variables(list.get("items")?.get("properties")));
    }
    declared?.get(owner)?.get("send_null")?;
    Some(vec![
        Candidate::new("given", Sort::Field).detail("whether the caller gave it"),
    ])
}

/// The keys of a mapping.
fn variables(mapping: Option<&Node>) -> Vec<Candidate> {
    let candidate =
        |Entry { key, .. }: &Entry| Candidate::new(key, Sort::Variable).defined(Some(key.span()));
    mapping
        .and_then(Node::as_map)
        .unwrap_or_default()
        .iter()
        .map(candidate)
        .collect()
}

fn steps(tool: &Node) -> &[Node] {
    tool.get("steps")
        .and_then(Node::as_list)
        .unwrap_or_default()
}

/// The steps before the one that the cursor is in, and that one.
fn steps_around(cursor: &Cursor) -> (&[Node], Option<&Node>) {
    let [_, tool, own] = &cursor.trail.levels[..] else {
        return (&[], None);
    };
    let all = steps(&tool.mapping);
    let index = all
        .iter()
        .position(|step| step.span.range() == own.mapping.span.range());
    (&all[..index.unwrap_or(0)], Some(&own.mapping))
}

/// The statement of a tool or a step, from `sql` or from `sql_file`.
fn statement_of(analysis: &mut Analysis, holder: &Node) -> Option<String> {
    if let Some(sql) = holder.get("sql") {
        return Some(sql.as_text()?.to_string());
    }
    let path = holder.get("sql_file")?.as_text()?.path();
    let source = analysis
        .scope
        .files
        .read(&path, CONFIG_BYTES, None, &mut Report::default())?;
    Some(source.text().to_owned())
}

/// The tokens of a statement that may be half typed. A quote that is never closed is skipped.
fn tokens(text: &str, driver: Option<Driver>) -> Vec<Token<'_>> {
    let mut lexer = Lexer::new(text, 0, Syntax::of(driver));
    let mut tokens = Vec::new();
    for _ in 0..MOST_TOKENS {
        match lexer.next() {
            Some(Ok(token)) => tokens.push(token),
            Some(Err(_)) => _ = lexer.take_as(Class::Symbol, 1),
            None => return tokens,
        }
    }
    Vec::new()
}
