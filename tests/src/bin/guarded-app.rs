//! Serves the application of the suite `guards` on stdio: `guarded-app client|plugin SQLITE_URL [POSTGRES_URL]`.

#[path = "../../tests/guards/app.rs"]
mod app;

#[tokio::main]
async fn main() -> toolwright::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let registry = app::registry(&arguments[1], arguments.get(2).map(String::as_str));
    // A plugin knows nothing of who calls the server in front of it.
    let cx = if arguments[0] == "plugin" {
        app::tenant()
    } else {
        app::caller()
    };
    toolwright::mcp::Server::new(&registry)
        .serve_stdio_with(cx)
        .await
}
