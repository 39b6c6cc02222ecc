//! Who may see a run, and who may answer its questions.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use serde_json::{Map, Value, json};
use toolwright_plan::ContextField;

use super::Wait;
use super::format::{Progress, StarterIdentity};
use crate::core::approval::own_approval;
use crate::core::claims::lacking_scopes;
use crate::core::sensitive::drop_secrets;
use crate::{Caller, Error, Result, ToolContext};

/// The claims that name a person. Two people of one tenant differ in these.
const PERSONAL_CLAIMS: [&str; 9] = [
    "sub",
    "oid",
    "upn",
    "email",
    "name",
    "given_name",
    "family_name",
    "preferred_username",
    "username",
];

impl StarterIdentity {
    /// That of the caller in `cx`, who starts a run whose tools read these `fields` of the context.
    pub fn of(cx: &ToolContext, fields: &[ContextField]) -> Self {
        let (mut tenant_claims, mut tenant_baggage) = (Map::new(), Map::new());
        for field in fields.iter().filter(|field| !field.is_credential()) {
            let Some(value) = cx.field(field) else {
                continue;
            };
            match field {
                ContextField::Claim(name) if !PERSONAL_CLAIMS.contains(&name.as_str()) => {
                    tenant_claims.insert(name.clone(), value)
                }
                ContextField::Baggage(key) => tenant_baggage.insert(key.clone(), value),
                _ => None,
            };
        }
        let subject = cx.subject().map(String::from);
        Self {
            digest: subject.is_none().then(|| digest_of(cx)),
            subject,
            issuer: issuer_of(cx).cloned(),
            tenant_claims: drop_secrets(&tenant_claims, cx),
            tenant_baggage: drop_secrets(&tenant_baggage, cx),
        }
    }

    /// For each value that tells the starter's tenant, whether `cx` has the same, or `None` if it has none.
    fn tenant_matches(&self, cx: &ToolContext) -> Vec<Option<bool>> {
        let claims = self
            .tenant_claims
            .iter()
            .map(|(name, value)| (ContextField::Claim(name.clone()), value));
        let baggage = self
            .tenant_baggage
            .iter()
            .map(|(key, value)| (ContextField::Baggage(key.clone()), value));
        claims
            .chain(baggage)
            .map(|(field, value)| Some(cx.field(&field)? == *value))
            .collect()
    }

    pub fn has_tenant_of(&self, cx: &ToolContext) -> bool {
        self.tenant_matches(cx)
            .iter()
            .all(|same| *same == Some(true))
    }

    fn is(&self, cx: &ToolContext) -> bool {
        let subject = cx.subject();
        if subject.as_deref() != self.subject.as_deref() || issuer_of(cx) != self.issuer.as_ref() {
            return false;
        }
        self.has_tenant_of(cx) && (subject.is_some() || self.digest == Some(digest_of(cx)))
    }

    /// Whether `cx` is of another issuer or tenant. Staff who belong to no tenant are not.
    fn is_stranger_to(&self, cx: &ToolContext) -> bool {
        let has_other_issuer = self.issuer.is_some() && issuer_of(cx) != self.issuer.as_ref();
        has_other_issuer || self.tenant_matches(cx).contains(&Some(false))
    }
}

fn issuer_of(cx: &ToolContext) -> Option<&Value> {
    cx.of_caller().claims()?.get("iss")
}

fn digest_of(cx: &ToolContext) -> String {
    let cx = cx.of_caller();
    digest_of_json(json!([
        drop_secrets(&cx.lasting_claims(), cx),
        drop_secrets(cx.baggage(), cx)
    ]))
}

pub(super) fn digest_of_json(mut value: Value) -> String {
    value.sort_all_objects();
    URL_SAFE_NO_PAD.encode(digest(&SHA256, value.to_string().as_bytes()))
}

/// Who asks about runs.
#[derive(Clone)]
pub(super) enum Viewer {
    /// The application's own code or the command, with no claims. Its authority is its access to Temporal.
    Operator,
    Caller(ToolContext),
}

impl Viewer {
    pub fn of(cx: &ToolContext) -> Self {
        let cx = cx.joined_to_running_call().unwrap_or_else(|| cx.clone());
        let is_local = !cx.guards_typed_calls() || cx.caller() == Caller::Cli;
        if is_local && cx.granted_scopes().is_none() {
            Self::Operator
        } else {
            Self::Caller(cx)
        }
    }

    pub fn owns(&self, starter: &StarterIdentity) -> bool {
        match self {
            Self::Operator => true,
            Self::Caller(cx) => starter.is(cx),
        }
    }

    /// Whether it has started the run, may answer one of its questions, or has answered one.
    pub fn may_see(&self, starter: &StarterIdentity, progress: &Progress) -> bool {
        let Self::Caller(cx) = self else {
            return true;
        };
        if starter.is(cx) {
            return true;
        }
        let Some(subject) = cx.subject().filter(|_| !starter.is_stranger_to(cx)) else {
            return false;
        };
        let may_answer = |wait: &Wait| {
            !wait.scopes.is_empty() && self.require_right_to_answer(starter, wait).is_ok()
        };
        progress.waits.iter().any(|open| may_answer(&open.wait))
            || progress
                .answers
                .iter()
                .any(|(_, answer)| answer.by.as_deref() == Some(&subject))
    }

    /// A question without scopes is for the run's starter. One with scopes is for anyone else who has them.
    pub fn require_right_to_answer(
        &self,
        starter: &StarterIdentity,
        question: &Wait,
    ) -> Result<()> {
        let Self::Caller(cx) = self else {
            return Ok(());
        };
        if question.scopes.is_empty() {
            if starter.is(cx) {
                return Ok(());
            }
            return Err(Error::denied(
                "this question is for whoever started the run",
            ));
        }
        // A caller with no subject cannot be told from the starter.
        let subject = cx.subject();
        if subject.is_none() || subject.as_deref() == starter.subject.as_deref() {
            return Err(own_approval());
        }
        let granted = cx.granted_scopes().unwrap_or_default();
        if starter.is_stranger_to(cx)
            || !question
                .scopes
                .iter()
                .all(|scope| granted.contains(&scope.as_str()))
        {
            return Err(lacking_scopes(&question.scopes));
        }
        Ok(())
    }
}
