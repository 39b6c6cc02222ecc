//! The edits that put a line into a YAML file, in the style of the mapping or the list that gets it.

use super::advice::Line;
use super::{Edit, applied};
use crate::editor::trail::{Trail, keys_of, shape_under};
use crate::input::tree::{Content, Entry, Node, Shape, mend, parse};
use crate::{Report, Source, Span};

/// The edit for each mapping that could be meant, from the one nearest to the end of `trail` outwards.
pub(super) fn edits(line: &Line, trail: &Trail) -> Vec<Edit> {
    let mut edits = Vec::new();
    let at_fault = trail
        .levels
        .last()
        .and_then(|level| entry(&level.mapping, &level.key));
    if line.is_renaming {
        let renamed = |old: &Entry| {
            replace_entry(
                old,
                &line.text().replacen("..", written(&old.value).text(), 1),
            )
        };
        return at_fault.map(renamed).into_iter().collect();
    }
    // A fault that is at a key may be about that key's value, as one at a parameter's name is.
    let inner = trail
        .levels
        .last()
        .zip(at_fault)
        .and_then(|(level, entry)| {
            Some((
                &entry.value,
                shape_under(level.shape, &level.mapping, &level.key)?,
                Some(entry),
            ))
        });
    let outer = trail
        .levels
        .iter()
        .rev()
        .map(|level| (&level.mapping, level.shape, None));
    for (mapping, shape, holder) in inner.into_iter().chain(outer) {
        let takes = |key: &str| {
            keys_of(shape, mapping)
                .iter()
                .any(|known| known.name == key)
        };
        match (&line.owner, &line.under, &line.key) {
            (Some(name), _, Some(key)) => {
                edits.extend(item_named(mapping, name).and_then(|owner| set(owner, key, line)))
            }
            (None, Some(under), _) if takes(under) => edits.extend(add_under(mapping, under, line)),
            (None, None, Some(key)) if takes(key) => {
                if let Some(old) = line
                    .in_place_of
                    .as_ref()
                    .and_then(|old| entry(mapping, old))
                {
                    edits.push(replace_entry(old, &line.text()));
                }
                edits.extend(match holder {
                    Some(holder) if mapping.as_map().is_none() => widen(holder, shape, line),
                    _ => set(mapping, key, line),
                });
                // Such as `datasource`, for a `url` that is at fault. A help is worded for a key that is turned on.
                if let Some(old) = at_fault.filter(|old| {
                    trail.is_key
                        && old.value.as_flag() != Some(false)
                        && entry(mapping, &old.key).is_some()
                }) {
                    edits.push(replace_entry(old, &line.text()));
                }
            }
            _ => {}
        }
    }
    edits
}

/// Whether the file still parses, which JSON does not with a line of YAML in it, and the edit is outside all that an
/// alias repeats. There it would change other tools or nodes too.
pub(super) fn is_safe(edit: &Edit) -> bool {
    let (source, at) = (edit.0.source(), edit.0.range().start);
    let parses =
        |text: &str| parse(&Source::new(source.name(), text), &mut Report::default()).is_some();
    let is_broken_by_edit = !parses(&applied(edit)) && parses(source.text());
    let Some(root) = mend(source, None).filter(|_| !is_broken_by_edit) else {
        return false;
    };
    let mut keys = Vec::new();
    add_key_starts(&root, &mut keys);
    let nearest = keys.iter().filter(|start| **start <= at).max();
    keys.iter().filter(|start| Some(*start) == nearest).count() == 1
}

/// A key comes once for each alias that leads to it.
fn add_key_starts(node: &Node, starts: &mut Vec<usize>) {
    for item in node.as_list().unwrap_or_default() {
        add_key_starts(item, starts);
    }
    for Entry { key, value } in node.as_map().unwrap_or_default() {
        starts.push(key.span().range().start);
        add_key_starts(value, starts);
    }
}

fn entry<'a>(mapping: &'a Node, key: &str) -> Option<&'a Entry> {
    mapping
        .as_map()?
        .iter()
        .find(|entry| entry.key.as_str() == key)
}

/// The item with this `name` in one of the mapping's lists.
fn item_named<'a>(mapping: &'a Node, name: &str) -> Option<&'a Node> {
    let mut items = mapping
        .as_map()?
        .iter()
        .filter_map(|entry| entry.value.as_list())
        .flatten();
    items.find(|item| {
        item.get("name")
            .and_then(Node::as_text)
            .is_some_and(|own| own.as_str() == name)
    })
}

fn written(node: &Node) -> Span {
    node.span.source().span(node.span.range().start..node.end())
}

fn replace_entry(entry: &Entry, text: &str) -> Edit {
    let (source, key) = (entry.key.span().source(), entry.key.span().range());
    // A value that is left empty has its key's place, and the colon follows.
    let end = entry.value.end().max(key.end + 1);
    (source.span(key.start..end), text.to_owned())
}

/// Gives `mapping` the line's key, or gives the key that it has the line's value.
fn set(mapping: &Node, key: &str, line: &Line) -> Option<Edit> {
    match entry(mapping, key) {
        Some(old) => line.is_complete.then(|| replace_entry(old, &line.text())),
        None => append(mapping, &line.text()),
    }
}

/// Makes a mapping of a type that is only a name, or is left empty, so that it can take the line.
fn widen(holder: &Entry, shape: Shape, line: &Line) -> Option<Edit> {
    let name = holder.key.span().text();
    match (&holder.value.content, shape) {
        (Content::Null, _) => Some(replace_entry(
            holder,
            &format!("{name}: {{{}}}", line.text()),
        )),
        (Content::String(ty), Shape::Type(_)) => Some(replace_entry(
            holder,
            &format!("{name}: {{type: {ty}, {}}}", line.text()),
        )),
        _ => None,
    }
}

/// Puts the line into the mapping or the list under `under`, which is made if there is none.
fn add_under(mapping: &Node, under: &str, line: &Line) -> Option<Edit> {
    let text = line.text();
    let whole = match line.key {
        None => format!("{under}: [{text}]"),
        Some(_) if mapping.is_bracketed() => format!("{under}: {{{text}}}"),
        Some(_) => format!("{under}:\n{}  {text}", indentation(mapping)?),
    };
    let Some(old) = entry(mapping, under) else {
        return append(mapping, &whole);
    };
    match (&old.value.content, &line.key) {
        (Content::Null, _) => Some(replace_entry(old, &whole)),
        (Content::List(_), None) => append(&old.value, &text),
        (Content::Map(_), Some(key)) => match entry(&old.value, key) {
            Some(declared) => merge(declared, line),
            None => append(&old.value, &text),
        },
        (Content::String(_), None) => Some((
            written(&old.value),
            format!("[{}, {text}]", old.value.span.text()),
        )),
        _ => None,
    }
}

/// Adds the line's type, or its one key in braces, to what is declared of a parameter.
fn merge(declared: &Entry, line: &Line) -> Option<Edit> {
    let inside = line
        .value
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let (key, value) = inside
        .and_then(|inside| inside.split_once(": "))
        .unwrap_or(("type", &line.value));
    let inner = Line {
        key: Some(key.to_owned()),
        value: value.to_owned(),
        is_complete: line.is_complete,
        ..Line::default()
    };
    match declared.value.as_map() {
        Some(_) => set(&declared.value, key, &inner),
        None => widen(declared, Shape::Type(&[]), &inner),
    }
}

/// Adds an entry or an item at the end of a mapping or a list.
fn append(collection: &Node, text: &str) -> Option<Edit> {
    let (source, end) = (collection.span.source(), collection.inner_end());
    if collection.is_bracketed() {
        let comma = if end == collection.span.range().end {
            ""
        } else {
            ", "
        };
        return Some((source.span(end..end), format!("{comma}{text}")));
    }
    let line_end = source.line_range(source.line_of(end)).end;
    Some((
        source.span(line_end..line_end),
        format!("\n{}{text}", indentation(collection)?),
    ))
}

/// What starts a line of a collection without brackets. For a list that includes the dash.
fn indentation(collection: &Node) -> Option<String> {
    let blanks = |count: usize| " ".repeat(count);
    match &collection.content {
        // The last key is the mapping's own. Earlier ones may be merged in from elsewhere.
        Content::Map(entries) => Some(blanks(entries.last()?.key.span().column() - 1)),
        Content::List(items) => Some(blanks(items.last()?.span.column().checked_sub(3)?) + "- "),
        _ => None,
    }
}
