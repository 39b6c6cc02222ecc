//! A run meets our limits, with a clear error, before it meets Temporal's.

use serde_json::{Value, json};
use toolwright::{ErrorKind, Registry};

use super::InProcessWorker;
use crate::nodes::Custom;

/// `Make` gives a text of the length `value`, and `Measure` the length of the text `value`.
fn worker() -> InProcessWorker {
    let registry = Registry::new();
    registry.register_node(Custom("Make", async |length: Value, _| {
        Ok("x".repeat(length.as_u64().unwrap() as usize).into())
    }));
    registry.register_node(Custom("Measure", async |text: Value, _| {
        Ok(text.as_str().unwrap().len().into())
    }));
    InProcessWorker::start(&registry)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn what_is_too_large_fails_with_what_became_of_its_write() {
    let worker = worker();
    let make = "{name: a, type: Make, inputs: {value: 600000}}";
    for (document, words, writes) in [
        ("nodes: [{name: a, type: Make, inputs: {value: 3000000}}]".to_owned(), "it has run, and its result is lost", 1),
        (format!("nodes: [{make}, {{name: b, type: Measure, inputs: {{value: '{{{{ a.result ~ a.result }}}}'}}}}]"), "it was not run, since its inputs are over", 1),
        (format!("nodes: [{make}]\noutputs: {{x: '{{{{ a }}}}', y: '{{{{ a }}}}'}}"), "over the limit of 1048576 bytes", 1),
        ("nodes: [{name: a, type: Make, for_each: '{{ range(5001) | list }}', inputs: {value: 1}}]".to_owned(), "no item was run", 0),
    ] {
        let run = worker.compile(&document).start(json!({}), &worker.cx).await.unwrap();
        let error = run.await.unwrap_err();
        assert!(error.message().contains(words), "{document}: {}", &error.message()[..200.min(error.message().len())]);
        assert_eq!((error.writes().len(), error.may_have_been_applied()), (writes, writes > 0), "{document}");
    }

    let echo = worker.compile(
        "inputs: {v: any}\nnodes: [{name: a, type: Measure, inputs: {value: '{{ input.v }}'}}]",
    );
    let large = echo
        .start(json!({"v": "x".repeat(1 << 20)}), &worker.cx)
        .await
        .unwrap_err();
    assert!(
        large.kind() == ErrorKind::InvalidArguments
            && large.message().contains("starts from at most"),
        "{large}"
    );
    let unnamed = echo
        .start(json!({"v": "x"}), &worker.cx)
        .id("")
        .await
        .unwrap_err();
    assert_eq!(unnamed.kind(), ErrorKind::InvalidArguments);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn large_inputs_go_to_temporal_a_few_at_a_time_until_the_history_is_full() {
    let worker = worker();
    let document = "inputs: {count: integer}
nodes:
  - {name: text, type: Make, inputs: {value: 900000}}
  - {name: each, type: Measure, for_each: '{{ range(input.count) | list }}', inputs: {value: '{{ text.result }}'}}
outputs: {sum: '{{ each | map(attribute=\"result\") | sum }}'}";
    let workflow = worker.compile(document);
    let few = workflow
        .start(json!({"count": 6}), &worker.cx)
        .await
        .unwrap();
    assert_eq!(few.await.unwrap().outputs["sum"], 6 * 900_000);

    let error = workflow
        .start(json!({"count": 100}), &worker.cx)
        .await
        .unwrap()
        .await
        .unwrap_err();
    assert!(
        error
            .message()
            .starts_with("the durable run has reached its limit of 29360128 bytes"),
        "{error}"
    );
    assert!(
        error.writes().len() > 2 && error.writes().iter().all(|write| !write.is_in_doubt()),
        "{error}"
    );
}
