//! SQLite, in process, as the answerer of a datasource.

use super::analyser::Schema;
use crate::Source;
use crate::engine::analysis::Analysis;
use crate::engine::answerer::SchemaOutline;
use crate::engine::answerer::{Answerer, Failure, Listing, Question, unknown_key};
use crate::engine::constraints::Constraints;
use crate::engine::lock::LockedType;
use crate::input::tree::Text;
use crate::resources::scripts::Placed;
use crate::{Diagnostic, Report, Span};

impl Answerer for Schema {
    fn answer(
        &self,
        _: &Text,
        question: Question,
        _: &Span,
        _: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        Ok(Some(
            self.analyze_with_shapes(question.text, question.shapes)?,
        ))
    }

    fn describe_type(&self, key: &Text, report: &mut Report) -> Option<LockedType> {
        let described = self.describe_column(key);
        if described.is_none() {
            report.push(unknown_key(key));
        }
        described
    }

    fn constraints(
        &self,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Constraints>, Failure> {
        self.list_constraints().map(Some).map_err(|error| {
            let message = format!("the schema's constraints cannot be read: {error}");
            report.push(Diagnostic::error(message).at(span));
            Failure::Reported
        })
    }

    fn outline(&self) -> Option<SchemaOutline> {
        let script = self.script();
        let source = Source::new(&script.name, &script.sql);
        let columns = self.columns().into_iter();
        Some(SchemaOutline {
            columns: columns.map(|(table, name, ..)| (table, name)).collect(),
            scripts: vec![Placed::new(script, source)],
        })
    }

    fn listing(&self) -> Option<Listing> {
        Some(Listing {
            columns: self.columns(),
            comments: Vec::new(),
        })
    }

    fn judges_verbs(&self) -> bool {
        true
    }
}
