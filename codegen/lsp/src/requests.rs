//! Answers completion, hover, definition, symbols and quick fixes, by asking the checker and rewording what it says.

use std::collections::HashMap;
use std::path::PathBuf;

use gen_lsp_types as lsp;
use toolwright_check::Span;
use toolwright_check::editor::{Candidate, Format, Sort, Symbol, path_of, symbols};

use crate::diagnostics;
use crate::documents::{Documents, real_path_in};
use crate::workspace::Workspace;

/// Each fix is tried with a check of its own, so a selection gets fixes for only so many mistakes.
const MOST_FAULTS_TO_FIX: usize = 20;

/// What the editor has said that it can show.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub markdown: bool,
    pub nested_symbols: bool,
}

/// The real path of an open file, the index of its project, and its format there.
fn ready(
    workspace: &mut Workspace,
    uri: &lsp::Uri,
    may_lag: bool,
) -> Option<(PathBuf, usize, Option<Format>)> {
    let path = real_path_in(uri).filter(|path| workspace.documents.open.contains_key(path))?;
    // A migration is checked once the typing pauses, and not for a request that comes with each key.
    let is_migration = workspace.is_server_migration(&path);
    let index = workspace.ready_for(&path, may_lag || is_migration)?;
    let format = workspace.projects[index]
        .findings
        .as_ref()?
        .format_of(&path);
    Some((path, index, format))
}

pub fn completion(
    workspace: &mut Workspace,
    at: &lsp::TextDocumentPositionParams,
) -> Option<lsp::CompletionResponse> {
    let (path, index, format) = ready(workspace, &at.text_document.uri, true)?;
    let document = &workspace.documents.open[&path];
    let source = document.source();
    let analysis = workspace.projects[index].analysis.as_mut()?;
    let completion = analysis.complete(&source, format, document.offset(&source, at.position))?;
    let range = workspace.documents.range(&completion.typed);
    let mut items = Vec::new();
    for (rank, candidate) in completion.candidates.into_iter().enumerate() {
        let text = |text: String| (!text.is_empty()).then_some(text);
        items.push(lsp::CompletionItem {
            kind: Some(item_kind(candidate.sort)),
            detail: text(candidate.detail),
            documentation: text(candidate.documentation).map(Into::into),
            sort_text: Some(format!("{rank:05}")),
            filter_text: Some(candidate.name.clone()),
            text_edit: Some(lsp::TextEdit::new(range, candidate.written).into()),
            label: candidate.name,
            ..lsp::CompletionItem::default()
        });
    }
    Some(items.into())
}

/// The name at a position, what it stands for, and the index of its project.
fn look_up(
    workspace: &mut Workspace,
    at: &lsp::TextDocumentPositionParams,
) -> Option<(Span, Candidate, usize)> {
    let (path, index, format) = ready(workspace, &at.text_document.uri, false)?;
    let document = &workspace.documents.open[&path];
    let source = document.source();
    let analysis = workspace.projects[index].analysis.as_mut()?;
    let (span, meant) = analysis.look_up(&source, format, document.offset(&source, at.position))?;
    Some((span, meant, index))
}

pub fn hover(
    workspace: &mut Workspace,
    at: &lsp::TextDocumentPositionParams,
    abilities: Abilities,
) -> Option<lsp::Hover> {
    let (span, meant, index) = look_up(workspace, at)?;
    let analysis = workspace.projects[index].analysis.as_ref()?;
    let tool = analysis
        .tool(&meant.name)
        .filter(|_| meant.sort == Sort::Tool);
    let heading = match tool.and_then(toolwright_codegen::__private::summary) {
        Some(rust) if abilities.markdown => format!("```rust\n{rust}\n```"),
        Some(rust) => rust,
        None if meant.name.is_empty() => meant.detail,
        None if meant.detail.is_empty() => String::new(),
        None => format!("`{}`: {}", meant.name, meant.detail),
    };
    let text = format!("{heading}\n\n{}", meant.documentation)
        .trim()
        .to_owned();
    let kind = if abilities.markdown {
        lsp::MarkupKind::Markdown
    } else {
        lsp::MarkupKind::PlainText
    };
    (!text.is_empty()).then(|| {
        lsp::Hover::new(
            lsp::MarkupContent::new(kind, text).into(),
            Some(workspace.documents.range(&span)),
        )
    })
}

pub fn definition(
    workspace: &mut Workspace,
    at: &lsp::TextDocumentPositionParams,
) -> Option<lsp::DefinitionResponse> {
    let (_, meant, _) = look_up(workspace, at)?;
    let location = workspace.documents.location(&meant.definition?)?;
    Some(lsp::Definition::from(location).into())
}

pub fn document_symbols(
    workspace: &mut Workspace,
    uri: &lsp::Uri,
    abilities: Abilities,
) -> Option<lsp::DocumentSymbolResponse> {
    let (path, _, format) = ready(workspace, uri, true)?;
    let found = symbols(&workspace.documents.open[&path].source(), format?);
    let documents = &workspace.documents;
    if abilities.nested_symbols {
        return Some(nested(&found, documents).into());
    }
    let flat = found.iter().map(|symbol| {
        let location = lsp::Location::new(uri.clone(), documents.range(&symbol.span));
        let base = lsp::BaseSymbolInformation::new(
            symbol.name.clone(),
            symbol_kind(symbol.sort),
            None,
            None,
        );
        #[allow(
            deprecated,
            reason = "the struct has no default for its deprecated field"
        )]
        lsp::SymbolInformation {
            deprecated: None,
            location,
            base_symbol_information: base,
        }
    });
    Some(flat.collect::<Vec<_>>().into())
}

fn nested(symbols: &[Symbol], documents: &Documents) -> Vec<lsp::DocumentSymbol> {
    let convert = |symbol: &Symbol| {
        #[allow(
            deprecated,
            reason = "the struct has no default for its deprecated field"
        )]
        lsp::DocumentSymbol {
            name: symbol.name.clone(),
            detail: Some(symbol.detail.clone()),
            kind: symbol_kind(symbol.sort),
            tags: None,
            deprecated: None,
            range: documents.range(&symbol.span),
            selection_range: documents.range(&symbol.name_span),
            children: Some(nested(&symbol.children, documents)),
        }
    };
    symbols.iter().map(convert).collect()
}

pub fn quick_fixes(
    workspace: &mut Workspace,
    params: &lsp::CodeActionParams,
) -> Option<Vec<lsp::CodeActionResponse>> {
    let is_wanted = |kind: &lsp::CodeActionKind| {
        matches!(
            kind,
            lsp::CodeActionKind::QuickFix | lsp::CodeActionKind::Empty
        )
    };
    if params
        .context
        .only
        .as_ref()
        .is_some_and(|kinds| !kinds.iter().any(is_wanted))
    {
        return None;
    }
    let (path, index, _) = ready(workspace, &params.text_document.uri, false)?;
    let (tracked, documents) = (&workspace.projects[index], &workspace.documents);
    // The places of its mistakes are in an older text.
    if tracked.needs_check {
        return None;
    }
    let (findings, analysis) = (tracked.findings.as_ref()?, tracked.analysis.as_ref()?);
    let document = &documents.open[&path];
    let source = document.source();
    let (start, end) = (
        document.offset(&source, params.range.start),
        document.offset(&source, params.range.end),
    );
    let is_selected = |span: &Span| {
        span.range().start <= end && start <= span.range().end && path_of(span.source()) == path
    };
    let faults = findings.report.diagnostics().iter();
    let selected =
        faults.filter_map(|fault| Some((fault, fault.span().filter(|span| is_selected(span))?)));

    let mut actions = Vec::new();
    for (fault, span) in selected.take(MOST_FAULTS_TO_FIX) {
        let fixes = analysis.fixes(fault, findings, &documents.overlay, &tracked.memory);
        let is_only_one = fixes.len() == 1;
        for fix in fixes {
            let place = documents.location(&fix.span)?;
            let text = if documents.has_crlf(fix.span.source()) {
                fix.text.replace('\n', "\r\n")
            } else {
                fix.text
            };
            let changes = HashMap::from([(place.uri, vec![lsp::TextEdit::new(place.range, text)])]);
            let action = lsp::CodeAction {
                title: fix.title,
                kind: Some(lsp::CodeActionKind::QuickFix),
                diagnostics: Some(vec![diagnostics::convert(
                    fault,
                    documents.range(span),
                    documents,
                )]),
                is_preferred: Some(is_only_one),
                edit: Some(lsp::WorkspaceEdit::new(Some(changes), None, None)),
                ..lsp::CodeAction::default()
            };
            actions.push(action.into());
        }
    }
    Some(actions)
}

fn item_kind(sort: Sort) -> lsp::CompletionItemKind {
    match sort {
        Sort::Key => lsp::CompletionItemKind::Property,
        Sort::Value => lsp::CompletionItemKind::EnumMember,
        Sort::Resource => lsp::CompletionItemKind::Module,
        Sort::Table => lsp::CompletionItemKind::Struct,
        Sort::Field => lsp::CompletionItemKind::Field,
        Sort::Variable => lsp::CompletionItemKind::Variable,
        Sort::Operation => lsp::CompletionItemKind::Method,
        Sort::Tool => lsp::CompletionItemKind::Function,
    }
}

fn symbol_kind(sort: Sort) -> lsp::SymbolKind {
    match sort {
        Sort::Tool | Sort::Operation => lsp::SymbolKind::Function,
        Sort::Resource => lsp::SymbolKind::Module,
        Sort::Key | Sort::Value | Sort::Table | Sort::Field | Sort::Variable => {
            lsp::SymbolKind::Object
        }
    }
}
