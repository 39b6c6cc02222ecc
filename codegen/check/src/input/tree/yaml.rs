//! Reads YAML: saphyr-parser gives the structure and the places, and serde_yaml each plain scalar's value.
//!
//! No other module knows either library.

use std::collections::HashMap;
use std::sync::Arc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::build::{Scale, Size, mapping, within_depth};
use super::text::Quoting;
use super::{Content, Entry, Node, Text, syntax};
use crate::{Diagnostic, Report, Source, Span};

pub fn parse(source: &Arc<Source>, scale: Scale, report: &mut Report) -> Result<Node, Diagnostic> {
    let text = source.text();
    // The parser takes a NUL for the end of the file, and would drop the rest in silence.
    if let Some(at) = text.find('\0') {
        return Err(
            Diagnostic::error("invalid YAML: the file holds a NUL character")
                .at(&source.span(at..at + 1)),
        );
    }
    let mut reader = YamlReader {
        source,
        report,
        scale,
        cursor: (0, 0),
        size: Size::default(),
        open: Vec::new(),
        anchors: HashMap::new(),
        root: Node {
            span: source.span(0..0),
            content: Content::Null,
        },
    };
    for event in Parser::new_from_str(text) {
        let (event, place) = event.map_err(|error| reader.invalid(&error))?;
        let range = reader.offset(place.start)..reader.offset(place.end);
        reader.take(event, source.span(range))?;
    }
    Ok(reader.root)
}

/// A finished node, with what an alias of it adds to the document.
#[derive(Clone)]
struct Built {
    node: Node,
    size: Size,
    height: usize,
}

/// A list or mapping whose end has not come yet.
struct OpenCollection {
    span: Span,
    anchor: usize,
    children: Vec<Node>,
    size_before: Size,
    height: usize,
}

struct YamlReader<'a> {
    source: &'a Arc<Source>,
    report: &'a mut Report,
    /// The last place asked for, in characters and in bytes. The parser counts characters.
    cursor: (usize, usize),
    scale: Scale,
    size: Size,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Built>,
    root: Node,
}

impl YamlReader<'_> {
    fn offset(&mut self, marker: Marker) -> usize {
        let (index, (chars, bytes)) = (marker.index(), self.cursor);
        let (before, after) = self.source.text().split_at(bytes);
        let offset = match index.checked_sub(chars) {
            Some(ahead) => bytes + after.chars().take(ahead).map(char::len_utf8).sum::<usize>(),
            None => {
                bytes
                    - before
                        .chars()
                        .rev()
                        .take(chars - index)
                        .map(char::len_utf8)
                        .sum::<usize>()
            }
        };
        if offset < self.source.text().len() {
            self.cursor = (index, offset);
        }
        offset
    }

    fn invalid(&mut self, error: &ScanError) -> Diagnostic {
        let last = self.source.text().trim_end().len().saturating_sub(1);
        let at = self.offset(*error.marker()).min(last);
        let span = self.source.span(at..at + 1);
        let info = error.info();
        if info.contains("recursion limit")
            && let Err(fault) = within_depth(usize::MAX, &span)
        {
            return fault;
        }
        syntax::invalid_yaml(info, &span)
    }

    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        let (built, anchor) = match event {
            Event::Scalar(value, style, anchor, tag) => {
                let size = Size {
                    nodes: 1,
                    bytes: value.len(),
                };
                self.size.grow(size, self.scale, &span)?;
                known_tag(tag.as_deref(), &span)?;
                let node = scalar(&value, style, &without_properties(&span));
                (
                    Built {
                        node: tagged(node, &value, tag.as_deref()),
                        size,
                        height: 0,
                    },
                    anchor,
                )
            }
            Event::Alias(anchor) => {
                let inside =
                    || Diagnostic::error("an alias cannot be inside what it stands for").at(&span);
                let built = self.anchors.get(&anchor).ok_or_else(inside)?.clone();
                self.size.grow(built.size, self.scale, &span)?;
                within_depth(self.open.len() + built.height, &span)?;
                (built, 0)
            }
            Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                known_tag(tag.as_deref(), &span)?;
                within_depth(self.open.len() + 1, &span)?;
                let size_before = self.size;
                self.size
                    .grow(Size { nodes: 1, bytes: 0 }, self.scale, &span)?;
                self.open.push(OpenCollection {
                    span: without_properties(&span),
                    anchor,
                    children: Vec::new(),
                    size_before,
                    height: 0,
                });
                return Ok(());
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = self.open.pop() else {
                    return Ok(());
                };
                let span = match open.children.first() {
                    Some(first)
                        if !open.span.text().starts_with(['[', '{']) && !first.is_null() =>
                    {
                        // An alias is at its anchor, which is no place for what holds it.
                        let is_here = first.span.range().start >= open.span.range().start;
                        if is_here {
                            first.span.clone()
                        } else {
                            open.span
                        }
                    }
                    _ => self
                        .source
                        .span(open.span.range().start..open.span.range().start + 1),
                };
                let node = match event {
                    Event::MappingEnd => self.mapping(span, &open.children)?,
                    _ => Node {
                        span,
                        content: Content::List(open.children.into()),
                    },
                };
                let (now, before) = (self.size, open.size_before);
                let size = Size {
                    nodes: now.nodes - before.nodes,
                    bytes: now.bytes - before.bytes,
                };
                (
                    Built {
                        node,
                        size,
                        height: open.height + 1,
                    },
                    open.anchor,
                )
            }
            _ => return Ok(()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.height = parent.height.max(built.height);
                parent.children.push(built.node);
            }
            None if built.node.is_null() => {}
            None if self.root.is_null() => self.root = built.node,
            None => {
                return Err(Diagnostic::error("the file holds a second YAML document")
                    .at(&built.node.span)
                    .help("remove the `---` above it, or move it to a file of its own"));
            }
        }
        Ok(())
    }

    fn mapping(&mut self, span: Span, children: &[Node]) -> Result<Node, Diagnostic> {
        let (mut own, mut merged) = (Vec::new(), Vec::new());
        for [key, value] in children.as_chunks().0 {
            let key = match key.as_text() {
                Some(text) => text.clone(),
                None if key.is_null() && !key.span.text().is_empty() => {
                    Text::new(key.span.text(), key.span.clone(), Quoting::Bare)
                }
                None => {
                    let fault = Diagnostic::error("a key must be a string").at(&key.span);
                    self.report
                        .push(fault.help("put quotes around a value that starts with `{`"));
                    continue;
                }
            };
            // In `{a:1}` all of `a:1` is a key, which has no value.
            let is_alone = self.source.text()[key.span().range().end..]
                .trim_start()
                .starts_with([',', '}']);
            if let Some(fault) = is_alone.then(|| syntax::faulty_colon(key.span())).flatten() {
                return Err(fault);
            }
            if key.span().text() != "<<" {
                let mut value = value.clone();
                if value.span.text().is_empty() {
                    value.span = key.span().clone();
                }
                own.push(Entry { key, value });
                continue;
            }
            for parent in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                match parent.as_map() {
                    Some(entries) => merged.extend_from_slice(entries),
                    None => self
                        .report
                        .error(key.span(), "`<<` takes a mapping, or a list of mappings"),
                }
            }
        }
        Ok(mapping(span, own, &merged, self.report))
    }
}

/// The parser's span of a value starts at its anchor or its tag, and no value itself starts with `&` or `!`.
fn without_properties(span: &Span) -> Span {
    let mut rest = span.text();
    while rest.starts_with(['&', '!']) {
        rest = rest
            .trim_start_matches(|c: char| !c.is_whitespace())
            .trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| c != '\n').trim_start();
        }
    }
    span.source()
        .span(span.range().end - rest.len()..span.range().end)
}

fn scalar(value: &str, style: ScalarStyle, span: &Span) -> Node {
    let (start, written) = (span.range().start, span.text());
    let (range, own_style) = match style {
        ScalarStyle::Plain if value.is_empty() => (0..0, Quoting::Bare),
        ScalarStyle::Plain => (0..written.len(), Quoting::Bare),
        ScalarStyle::SingleQuoted => (0..quoted_length(written), Quoting::SingleQuoted),
        ScalarStyle::DoubleQuoted => (0..quoted_length(written), Quoting::DoubleQuoted),
        ScalarStyle::Literal | ScalarStyle::Folded if value.trim().is_empty() => {
            (0..1, Quoting::Bare)
        }
        // The span starts at the header, whose line may end in a comment.
        ScalarStyle::Literal | ScalarStyle::Folded => {
            let content = written
                .split_once('\n')
                .map_or(written, |(_, content)| content);
            let content = content.trim_start_matches(super::text::BLANK);
            (
                written.len() - content.len()..written.trim_end_matches(super::text::BLANK).len(),
                Quoting::Bare,
            )
        }
    };
    let span = span.source().span(start + range.start..start + range.end);
    let text = Text::new(value, span.clone(), own_style);
    let content = if style == ScalarStyle::Plain {
        resolve(text)
    } else {
        Content::String(text)
    };
    Node { span, content }
}

/// The parser's span of a quoted scalar runs on over the blanks and the comment after it.
fn quoted_length(written: &str) -> usize {
    let bytes = written.as_bytes();
    let mut at = 1;
    while let Some(rest) = bytes.get(at..) {
        at += match (bytes[0], rest) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => 2,
            (quote, [byte, ..]) if quote == *byte => return at + 1,
            _ => 1,
        };
    }
    written.len()
}

/// What a plain scalar means.
fn resolve(text: Text) -> Content {
    // Starting a parser for every word would be most of the time spent.
    let is_word = ["", "~", "null", "true", "false"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && text.contains(|c: char| c.is_ascii_digit())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    if !is_word && !is_numeric {
        return Content::String(text);
    }
    match serde_yaml::from_str(&text) {
        Ok(serde_yaml::Value::Null) => Content::Null,
        Ok(serde_yaml::Value::Bool(value)) => Content::Bool(value, text),
        Ok(serde_yaml::Value::Number(number)) => match serde_json::to_value(number) {
            Ok(serde_json::Value::Number(number)) => Content::Number(number, text),
            _ => Content::String(text),
        },
        _ => Content::String(text),
    }
}

fn known_tag(tag: Option<&Tag>, at: &Span) -> Result<(), Diagnostic> {
    let core = ["str", "int", "float", "bool", "null", "seq", "map"];
    match tag {
        Some(tag) if !(tag.is_yaml_core_schema() && core.contains(&tag.suffix.as_str())) => {
            Err(Diagnostic::error(format!("the YAML tag `!{}` means nothing here", tag.suffix))
                .at(at)
                .help("put quotes around a value that starts with `!`; an environment variable is `${NAME}`"))
        }
        _ => Ok(()),
    }
}

fn tagged(node: Node, value: &str, tag: Option<&Tag>) -> Node {
    let text = || {
        node.as_text()
            .cloned()
            .unwrap_or_else(|| Text::new(value, node.span.clone(), Quoting::Bare))
    };
    let content = match tag {
        None => return node,
        Some(tag) if tag.suffix == "str" => Content::String(text()),
        Some(_) => resolve(text()),
    };
    Node {
        span: node.span,
        content,
    }
}
