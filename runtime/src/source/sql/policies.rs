//! What one tool's statements reach, and for which roles that was lately found to stay within row-level security.
#![cfg_attr(
    not(feature = "postgres"),
    allow(dead_code, reason = "only PostgreSQL has policies")
)]

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use toolwright_plan::policies::Reach;

/// How long a verdict holds. A migration that opens a way past the policies is noticed within this time.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
/// A role can come from the context, so there may be any number of them.
const MOST_REMEMBERED: usize = 1024;

/// Keeps a tool's calls from the tables whose policies do not bind them.
pub(crate) struct PolicyGuard {
    /// One for each statement.
    pub reaches: Vec<Reach>,
    /// When the catalog was asked, by the server, database, role and search path that it was asked under.
    /// A denial is not remembered, so that its remedy works at once.
    passed: Mutex<HashMap<String, Instant>>,
}

impl PolicyGuard {
    pub fn new(reaches: Vec<Reach>) -> Self {
        Self {
            reaches,
            passed: Mutex::default(),
        }
    }

    fn passed(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        self.passed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_passed(&self, identity: &str) -> bool {
        self.passed()
            .get(identity)
            .is_some_and(|asked| asked.elapsed() < REMEMBERED_FOR)
    }

    pub fn remember(&self, identity: String, asked: Instant) {
        let mut passed = self.passed();
        if passed.len() >= MOST_REMEMBERED {
            passed.retain(|_, asked| asked.elapsed() < REMEMBERED_FOR);
        }
        if passed.len() < MOST_REMEMBERED {
            passed.insert(identity, asked);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_remembered_is_bounded_and_expires() {
        let guard = PolicyGuard::new(Vec::new());
        guard.remember("old".to_owned(), Instant::now() - REMEMBERED_FOR);
        assert!(!guard.has_passed("old"));
        for role in 0..2 * MOST_REMEMBERED {
            guard.remember(role.to_string(), Instant::now());
        }
        assert!(guard.passed().len() <= MOST_REMEMBERED && !guard.passed().contains_key("old"));
    }
}
