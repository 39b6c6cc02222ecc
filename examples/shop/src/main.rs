//! A shop's support desk: SQL tools, an HTTP tool, a native tool and a `#[tool]`, typed and by name.

mod carrier;
mod money;
mod payments;
mod refunds;

use toolwright::serde_json::json;
use toolwright::{Registry, ToolContext, tool};

mod tools {
    toolwright::include_tools!();
}

/// Greets a customer.
#[tool]
fn greet(
    /// The customer's first name.
    name: &str,
    #[tool(default = false)] formal: bool,
) -> String {
    format!("{}, {name}!", if formal { "Good day" } else { "Hello" })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (registry, cx) = (Registry::global(), ToolContext::new());
    let carrier = carrier::start().await?;
    registry.register_addressing("carrier", move |_: &str| carrier);

    // From Rust: the rows' types come from db/schema.sql.
    let customer = tools::FIND_CUSTOMER()
        .email("ada@example.com")
        .call(&cx)
        .await?;
    println!("{}", GREET().name(&customer.name).call(&cx).await?);
    for order in tools::QUERY_ORDERS()
        .user_id(customer.id)
        .limit(5)
        .call(&cx)
        .await?
    {
        let price = tools::FORMAT_PRICE().amount(order.amount).call(&cx).await?;
        print!("  order {}: {price}, {}", order.id, order.status);
        if let Some(code) = order.tracking {
            let parcel = tools::TrackParcel { code }.call(&cx).await?;
            print!(" (parcel {} in {})", parcel.state, parcel.place);
        }
        println!();
    }

    // As a model sees them and calls them: by name, with JSON.
    registry.register(tools::toolkit());
    registry.register(GREET);
    println!("\n{}\n", registry.list_as_code());
    for (name, arguments) in [
        ("cancel_order", json!({"id": "103"})),
        ("query_orders", json!({"user_id": 7, "limit": 1})),
        ("query_orders", json!({"userid": 7, "limit": "a few"})),
    ] {
        println!("{name} {arguments}");
        match registry.call(name, arguments, &cx).await {
            Ok(reply) => println!("  {reply}"),
            Err(error) => println!("  error: {}", error.message()),
        }
    }

    // A workflow that survives failure: see refund.yaml.
    refunds::run(&registry, &cx).await
}
