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
