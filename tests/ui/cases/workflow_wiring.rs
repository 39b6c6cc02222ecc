use toolwright::node;
use toolwright::workflow::Workflow;
use toolwright_ui_tests::tools::GET_USER;

#[node]
fn length(text: &str) -> i64 {
    text.len() as i64
}

fn main() {
    let mut workflow = Workflow::new("wrong");
    let user = workflow.add_node("user", GET_USER().node().user_id(1));
    workflow.add_node("no_such_output", LENGTH().node().text(user.cty()));
    workflow.add_node("output_of_another_type", LENGTH().node().text(user.id()));
    workflow.add_node("constant_of_another_type", GET_USER().node().user_id("1"));
    workflow.add_node("no_such_input", LENGTH().node().txt("a"));
    workflow.add_node("not_a_node", LENGTH());
}
