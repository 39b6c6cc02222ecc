//! `rust-runners RUNNER FOLDER URL` applies migrations with the library that the runner's own command calls.
//! It builds in a fraction of the time that the three commands take.

use std::path::Path;

use diesel::Connection as _;
use diesel_migrations::{FileBasedMigrations, MigrationHarness};
use refinery_core::postgres::{Client, NoTls};
use sqlx::Connection as _;

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [runner, folder, url] = &arguments[..] else {
        return Err("usage: rust-runners RUNNER FOLDER URL".into());
    };
    let folder = Path::new(folder);
    match runner.as_str() {
        "sqlx" => with_sqlx(folder, url),
        "diesel" => with_diesel(folder, url),
        "refinery" => with_refinery(folder, url),
        _ => Err("the runners are sqlx, diesel and refinery".into()),
    }
}

fn with_sqlx(folder: &Path, url: &str) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let mut connection = sqlx::PgConnection::connect(url).await?;
        sqlx::migrate::Migrator::new(folder)
            .await?
            .run(&mut connection)
            .await?;
        Ok(())
    })
}

fn with_diesel(folder: &Path, url: &str) -> Outcome {
    let mut connection = diesel::PgConnection::establish(url)?;
    connection.run_pending_migrations(FileBasedMigrations::from_path(folder)?)?;
    Ok(())
}

fn with_refinery(folder: &Path, url: &str) -> Outcome {
    let migrations = refinery_core::load_sql_migrations(folder)?;
    refinery_core::Runner::new(&migrations).run(&mut Client::connect(url, NoTls)?)?;
    Ok(())
}
