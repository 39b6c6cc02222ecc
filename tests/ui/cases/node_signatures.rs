use toolwright::{NodeContext, Outputs, node, tool};

#[node(tags = ["a"])]
fn unknown_option() {}

#[tool]
fn not_a_node(_ctx: &NodeContext) {}

#[derive(Outputs)]
struct Unnamed(i64);

#[derive(Outputs)]
struct Generic<T> {
    value: T,
}

struct Opaque;

#[derive(Outputs)]
struct Holds {
    value: Opaque,
}

#[node]
async fn gives() -> Opaque {
    Opaque
}

#[derive(toolwright::Outputs, serde::Serialize)]
struct Flattened {
    #[serde(flatten)]
    rest: std::collections::BTreeMap<String, i64>,
}

fn main() {}
