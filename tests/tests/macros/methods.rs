//! `#[tools]` on `impl` blocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::json;
use toolwright::{ToolContext, tools};

use crate::registry_of;

#[derive(Default)]
struct Counter(AtomicI64);

#[tools]
impl Counter {
    /// Adds to the count.
    #[tool]
    fn add(
        &self,
        /// How much.
        #[tool(default = 1)]
        by: i64,
    ) -> Result<i64, String> {
        if by < 0 {
            Err("it only goes up".into())
        } else {
            Ok(self.0.fetch_add(by, Ordering::SeqCst) + by)
        }
    }

    /// The count.
    #[tool(name = "count", read_only)]
    async fn read(self: Arc<Self>) -> i64 {
        tokio::task::yield_now().await;
        self.peek()
    }

    #[tool]
    fn version() -> &'static str {
        "1"
    }

    fn peek(&self) -> i64 {
        self.0.load(Ordering::SeqCst)
    }
}

#[tokio::test]
async fn the_methods_share_one_value_with_each_other_and_the_caller() {
    let (counter, cx) = (Arc::new(Counter::default()), ToolContext::new());
    let registry = registry_of(counter.shared_toolkit());
    assert_eq!(
        registry
            .list()
            .iter()
            .map(toolwright::Tool::name)
            .collect::<Vec<_>>(),
        ["add", "count", "version"]
    );
    assert_eq!(registry.call("add", json!({}), &cx).await.unwrap(), 1);
    assert_eq!(counter.add(2), Ok(3));
    assert_eq!(registry.call("count", json!({}), &cx).await.unwrap(), 3);
    assert_eq!(
        registry
            .call("add", json!({"by": -1}), &cx)
            .await
            .unwrap_err()
            .message(),
        "it only goes up"
    );
}

struct Shelf<T>(Vec<T>);

#[tools]
impl<T: Clone + Send + serde::Serialize + 'static> Shelf<T> {
    #[tool]
    fn item(&self, index: usize) -> Option<T> {
        self.0.get(index).cloned()
    }
}

#[tokio::test]
async fn the_type_may_be_generic() {
    let registry = registry_of(Shelf(vec!["a", "b"]).toolkit());
    assert_eq!(
        registry
            .call("item", json!({"index": 1}), &ToolContext::new())
            .await
            .unwrap(),
        "b"
    );
}
