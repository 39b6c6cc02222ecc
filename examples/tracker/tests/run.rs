//! Runs the example.

#[test]
fn it_lists_both_pages_and_refuses_a_long_title() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_tracker"))
        .output()
        .unwrap();
    let expected = "high: Login fails\nhigh: Search is slow\nhigh: Export is empty\n\
        tool `create_issue`: `title` must have at most 80 characters\n";
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        expected,
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
