use toolwright::tools;

#[tools]
fn not_a_block() {}

struct Empty;

#[tools]
impl Empty {}

struct Shop;

#[tools(prefix = "shop_")]
impl Shop {
    #[tool]
    fn change(&mut self) {}

    #[tool(name = "change")]
    fn other(&self) {}
}

fn main() {}
