use toolwright::tool;

struct Opaque;

#[tool]
fn takes(_value: Opaque) {}

#[tool]
fn gives() -> Opaque {
    Opaque
}

#[tool]
fn fails() -> Result<i64, Opaque> {
    Err(Opaque)
}

#[tool]
fn wrong_default(#[tool(default = "ten")] _limit: i64) {}

fn main() {}
