//! An error's code, and the tool whose code it is.

use std::fmt;

use super::Error;

#[derive(Clone)]
pub(crate) struct Code {
    text: String,
    /// The own name of the tool that gave it, once the error has left that tool.
    /// When a flow's commit fails, several of its tools may have this code for the constraint.
    tools: Vec<String>,
}

impl Error {
    /// Gives it a code for callers to match, in place of any that it has.
    ///
    /// ```
    /// let error = toolwright::Error::failed("the card has expired").with_code("card_expired");
    /// assert_eq!(error.code(), Some("card_expired"));
    /// assert_eq!(error.to_string(), "the card has expired (code: card_expired)");
    /// ```
    #[must_use]
    pub fn with_code(mut self, code: impl fmt::Display) -> Self {
        self.0.facts.code = Some(Code {
            text: code.to_string(),
            tools: Vec::new(),
        });
        self
    }

    /// What `error_code`, `violations` or [`with_code`](Self::with_code) calls this failure.
    ///
    /// It may come from a tool that the called one has called. A tool's generated enum takes only that tool's own.
    pub fn code(&self) -> Option<&str> {
        Some(&self.0.facts.code.as_ref()?.text)
    }

    /// Its code, if the tool with this own name gave it.
    pub(crate) fn code_of(&self, tool: &str) -> Option<&str> {
        let code = self.0.facts.code.as_ref()?;
        code.tools
            .iter()
            .any(|own| own == tool)
            .then_some(&code.text)
    }

    /// Makes its code that of `tools`, unless it is another's already.
    pub(crate) fn with_code_owners(mut self, tools: &[&str]) -> Self {
        if let Some(code) = &mut self.0.facts.code
            && code.tools.is_empty()
        {
            code.tools = tools.iter().copied().map(String::from).collect();
        }
        self
    }

    /// The message and the code, as a model is told them.
    pub(crate) fn message_with_code(&self) -> String {
        let note = self.code().map(|code| format!(" (code: {code})"));
        // The message of a workflow or a wrapping error has that of the inner one, note and all.
        let note = note.filter(|note| !self.message().contains(note));
        format!("{}{}", self.message(), note.unwrap_or_default())
    }
}
