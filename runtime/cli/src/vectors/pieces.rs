//! Splits a file into the pieces that are embedded.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use text_splitter::{Characters, MarkdownSplitter, TextSplitter};
use toolwright::__private::Label;
use toolwright::vector::Document;
use toolwright_check::input::files::DATA_BYTES;
use toolwright_check::resources::documents::documents_in;
use toolwright_check::{Files, Report};

use super::files::{Format, SourceFile};
use crate::failure::{Failure, Outcome};
use crate::output::{self, ReportFormat};

pub struct Piece {
    pub document: Document,
    pub label: Label,
}

pub struct Splitter {
    markdown: MarkdownSplitter<Characters>,
    text: TextSplitter<Characters>,
    /// The model's digest, as a [`Label`] has it.
    pub model: String,
}

impl Splitter {
    /// One for pieces of at most `characters`, which `model` will embed.
    pub fn new(characters: usize, model: &str) -> Self {
        Self {
            markdown: MarkdownSplitter::new(characters),
            text: TextSplitter::new(characters),
            model: Label::digest(&model.into()),
        }
    }

    /// The pieces of `file`. A mistake in it is printed.
    pub fn split(&self, file: &SourceFile) -> Outcome<Vec<Piece>> {
        let mut report = Report::default();
        let source = Files::default().read(&file.path, DATA_BYTES, None, &mut report);
        let lines = match (&source, file.format) {
            (Some(source), Format::JsonLines) => documents_in(source, &mut report),
            _ => Vec::new(),
        };
        output::report(&report, ReportFormat::Human)?;
        let source = source.ok_or(Failure::Reported)?;
        // A checkout with other line ends has the same pieces.
        let text = source.text().replace("\r\n", "\n");

        let whole: Vec<&str> = match file.format {
            Format::Markdown => self.markdown.chunks(&text).collect(),
            Format::Text => self.text.chunks(&text).collect(),
            Format::JsonLines => Vec::new(),
        };
        let mut pieces = Vec::new();
        for text in whole {
            pieces.push(self.piece(file, None, text, Map::new()));
        }
        for line in &lines {
            let document = &line.document;
            for (index, text) in self.text.chunks(&document.text).enumerate() {
                let id = line.has_own_id.then(|| match index {
                    0 => document.id.clone(),
                    _ => format!("{}#{}", document.id, index + 1),
                });
                pieces.push(self.piece(file, id, text, document.metadata.clone()));
            }
        }
        // A file that says the same twice has that piece once.
        let mut seen = HashSet::new();
        pieces
            .retain(|piece| seen.insert((piece.document.id.clone(), piece.label.content.clone())));
        Ok(pieces)
    }

    /// With no `id` it gets one from its content, so that it keeps its vector when the text before it changes.
    fn piece(
        &self,
        file: &SourceFile,
        id: Option<String>,
        text: &str,
        mut metadata: Map<String, Value>,
    ) -> Piece {
        metadata
            .entry("source")
            .or_insert(file.name.as_str().into());
        let content = Label::digest(&json!([text, metadata]));
        let label = Label {
            content: content.clone(),
            model: self.model.clone(),
            file: file.name.clone(),
        };
        metadata.insert(Label::KEY.to_owned(), label.to_string().into());
        let id = id.unwrap_or_else(|| format!("{}#{content}", file.name));
        let mut document = Document::new(id, text);
        document.metadata = metadata;
        Piece { document, label }
    }
}
