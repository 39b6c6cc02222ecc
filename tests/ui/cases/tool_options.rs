use toolwright::tool;

#[tool(readonly)]
fn unknown() {}

#[tool(read_only, read_only)]
fn twice() {}

#[tool(name = "get user")]
fn spaced() {}

#[tool]
fn flow_run() {}

#[tool(tags = "orders")]
fn one_tag() {}

#[tool(timeout = 0)]
fn no_time() {}

#[tool(inline)]
async fn inline_async() {}

#[tool(inline, timeout = 1)]
fn inline_timed() {}

#[tool]
fn argument_option(#[tool(defualt = 1)] _n: i64) {}

fn main() {
    // The functions survive their errors.
    unknown();
    argument_option(1);
}
