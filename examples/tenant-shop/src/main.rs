//! A shop for many tenants. `DATABASE_URL` names a database that has the migrations, and `PORT` the port on 127.0.0.1.

mod domain;
mod routes;

mod tools {
    toolwright::include_tools!();
}

use toolwright::Registry;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pool = sqlx::PgPool::connect(&std::env::var("DATABASE_URL")?).await?;
    let registry = Registry::new();
    registry.register_datasource("shop", pool.clone());

    let port = std::env::var("PORT").map_or(Ok(8080), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, routes::router(routes::Shop { pool, registry })).await?)
}
