//! Runs the example as its first lines say.

use std::process::Command;

use toolwright_tests::embeddings::word_counter;
use toolwright_tests::folder::run;

#[test]
#[cfg_attr(feature = "local-embeddings", ignore = "needs the model hub")]
fn each_customer_gets_the_shared_article_and_its_own() {
    let server = word_counter(256);
    let mut command = Command::new(env!("CARGO_BIN_EXE_knowledge-base"));
    let ran = run(command.env("EMBEDDINGS_URL", format!("{}/v1", server.url())));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let mut answers: Vec<_> = ran
        .stdout
        .lines()
        .skip(1)
        .map(|line| (line[..6].trim(), &line[14..20]))
        .collect();
    answers.sort_unstable();
    assert_eq!(
        answers,
        [
            ("acme", "A refu"),
            ("acme", "Acme c"),
            ("globex", "A refu"),
            ("globex", "Globex")
        ]
    );
}
