//! A small ledger on PostgreSQL. It builds with no server in reach, from `toolwright.lock`.
//!
//! ```text
//! createdb ledger && psql ledger -f examples/ledger/migrations/0001_accounts.sql
//! cargo run -p ledger
//! ```
//!
//! After a change to the schema or to a statement, run `toolwright tools lock` in this folder.

use toolwright::serde_json::json;
use toolwright::types::{Date, Decimal};
use toolwright::{Registry, ToolContext};

use self::tools::{BalancesSort, OpenAccountKind};

mod tools {
    toolwright::include_tools!();
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Each tool takes its `owner` from here, so neither this code nor a model can name another.
    let cx = ToolContext::new().with_baggage("user", "ada");

    let open = |name: &str, kind| tools::OPEN_ACCOUNT().name(name).kind(kind).call(&cx);
    let salary = open("salary", OpenAccountKind::Income).await?;
    let bank = open("bank", OpenAccountKind::Asset).await?;
    let rent = open("rent", OpenAccountKind::Expense).await?;
    open("travel", OpenAccountKind::Expense).await?;

    for (source, target, amount, day) in [
        (&salary, &bank, "3200.10", "2025-01-31"),
        (&bank, &rent, "1150.20", "2025-02-01"),
    ] {
        let (amount, day): (Decimal, Date) = (amount.parse()?, day.parse()?);
        tools::TRANSFER()
            .source(source.id)
            .target(target.id)
            .amount(amount)
            .day(day)
            .call(&cx)
            .await?;
    }

    for account in tools::BALANCES()
        .sort(BalancesSort::Largest)
        .call(&cx)
        .await?
        .iter()
    {
        // `last_used` comes through an outer join, so it is an `Option`. `balance` is exact, and never NULL.
        let last_used = account
            .last_used
            .map_or("never".to_owned(), |day| day.to_string());
        println!(
            "{:<8}{:>10}  {last_used}",
            account.name,
            account.balance.as_str()
        );
    }

    // The same tool, as a model calls it.
    let registry = Registry::global();
    registry.register(tools::toolkit());
    let january = registry
        .call("balances", json!({"until": "2025-01-31"}), &cx)
        .await?;
    println!("{}", january["rows"][0]);
    Ok(())
}
