//! The example, run as its reader would run it.

use std::process::{Command, Output};

fn ask(question: &str, variables: &[(&str, &str)]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_support"));
    command
        .env_remove("MODEL_URL")
        .env_remove("EMBEDDING_URL")
        .envs(variables.iter().copied());
    command.arg(question).output().unwrap()
}

#[test]
fn it_answers_from_the_orders_and_the_help_or_hands_over() {
    let cases = [
        (
            "Can I return my kettle?",
            "Order 1003 (teapot) is shipped. Order 1001 (kettle) is delivered. You can return any product \
             within 30 days for a full refund.\narticles: returns, escalated: false\n",
        ),
        (
            "Someone changed my password, this is fraud",
            "Since you mention fraud, a colleague will write to you today.\narticles: password, escalated: true\n",
        ),
    ];
    for (question, expected) in cases {
        let output = ask(question, &[]);
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            expected,
            "{output:?}"
        );
    }
}

#[test]
fn a_url_replaces_the_scripted_model() {
    let reply = r#"{"choices": [{"message": {"role": "assistant", "content": "From elsewhere."}, "finish_reason": "stop"}]}"#;
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let socket = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let model = axum::Router::new()
        .fallback(move |_: String| async move { ([("content-type", "application/json")], reply) });
    runtime.spawn(axum::serve(socket, model).into_future());
    let output = ask("Where is my teapot?", &[("MODEL_URL", &url)]);
    assert!(
        output.stdout.starts_with(b"From elsewhere.\n"),
        "{output:?}"
    );
}
/// A build of the whole workspace turns the feature `workflow` on, so this holds with the checker as a dependency too.
#[test]
fn the_program_has_its_workflow_as_a_graph_and_no_checker() {
    let program = std::fs::read(env!("CARGO_BIN_EXE_support")).unwrap();
    let program = String::from_utf8_lossy(&program);
    assert!(program.contains("You answer a shop's customer"));
    let of_the_document = "These three run at once";
    let of_the_checker = ["unknown node type", "this template cannot be read"];
    for text in of_the_checker.into_iter().chain([of_the_document]) {
        assert!(!program.contains(text), "the program has `{text}`");
    }
}
