//! `toolwright tools schema`.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};
use toolwright_check::engine::postgres::supabase;
use toolwright_check::engine::read_schema;
use toolwright_check::resources::DatasourceEntry;
use toolwright_check::resources::migrations::Migrations;
use toolwright_check::{Diagnostic, Files, Report};
use toolwright_plan::Driver;

use crate::failure::{Failure, Outcome};
use crate::lock::connection::{Connection, cause, wait};
use crate::lock::recorder::{Purpose, Recorder};
use crate::lock::scratch::{Scratch, ScratchOption};
use crate::lock::{Running, off_the_executor};
use crate::output::{self, ReportFormat};
use crate::sources::Sources;
use crate::table;

/// Extensions' own tables are left out.
const POSTGRES: &str = "\
    SELECT nspname || '.' || relname AS name, attname::text, format_type(atttypid, atttypmod), NOT attnotnull AS nullable
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0 AND NOT attisdropped
      AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    ORDER BY nspname, relname, attnum";

const MYSQL: &str = "\
    SELECT CAST(TABLE_NAME AS CHAR), CAST(COLUMN_NAME AS CHAR), CAST(COLUMN_TYPE AS CHAR), IS_NULLABLE = 'YES'
    FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE()
    ORDER BY CAST(TABLE_NAME AS BINARY), ORDINAL_POSITION";

#[derive(clap::Args)]
pub struct Args {
    /// The datasource [default: each one that has a `schema`]
    datasource: Option<String>,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    scratch: ScratchOption,

    /// How to print them
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Human,
    /// One array, with an object for each datasource
    Json,
}

/// Its table, its name, its type, and whether it takes NULL.
type Column = (String, String, String, bool);

/// What a datasource's `schema` was understood to be.
struct Understood {
    name: String,
    migrations: Migrations,
    /// Empty if a script has failed.
    columns: Vec<Column>,
}

pub async fn run(args: Args) -> Outcome {
    args.scratch.guard(show(&args)).await
}

async fn show(args: &Args) -> Outcome {
    let (entries, mut report) = chosen(args)?;
    let running = Running(Arc::new(Recorder::new(
        Purpose::Check,
        args.scratch.servers()?,
    )));
    let recorder = running.0.clone();
    let (all, report) = off_the_executor(move || {
        let all: Vec<_> = entries
            .into_iter()
            .map(|entry| understand(entry, &recorder.scratch, &mut report))
            .collect();
        (all, report)
    })
    .await;
    // The order is shown even where a script fails, since it may be why.
    match args.format {
        Format::Human => output::print(
            all.iter()
                .map(Understood::text)
                .collect::<Vec<_>>()
                .join("\n"),
        )?,
        Format::Json => output::json(&all.iter().map(Understood::json).collect())?,
    }
    output::report(&report, ReportFormat::Human)
}

fn chosen(args: &Args) -> Outcome<(Vec<DatasourceEntry>, Report)> {
    let input = args.sources.input();
    if input.resources_path().is_none() {
        return Err(Failure::fault(
            "there is no resources.yaml here; name it with --resources",
        ));
    }
    let (mut entries, report) = toolwright_check::datasources(&input);
    if report.has_errors() {
        output::report(&report, ReportFormat::Human)?;
    }
    if let Some(name) = &args.datasource {
        let names: Vec<_> = entries
            .iter()
            .filter_map(|entry| entry.name.as_deref())
            .collect();
        if !names.contains(&name.as_str()) {
            let help = toolwright_check::report::suggest::did_you_mean(name, names)
                .map(|help| format!("; {help}"));
            return Err(Failure::fault(format_args!(
                "there is no datasource `{name}`{}",
                help.unwrap_or_default()
            )));
        }
        entries.retain(|entry| entry.name == args.datasource);
    }
    entries.retain(|entry| !entry.schema.is_empty());
    match &args.datasource {
        _ if !entries.is_empty() => Ok((entries, report)),
        Some(name) => Err(Failure::fault(format_args!("`{name}` has no `schema`"))),
        None => Err(Failure::fault("no datasource has a `schema`")),
    }
}

fn understand(mut entry: DatasourceEntry, scratch: &Scratch, report: &mut Report) -> Understood {
    let faults = report.faults();
    let driver = entry
        .schema_driver()
        .map_err(|fault| report.push(fault))
        .ok();
    let migrations =
        driver.map(|driver| read_schema(&entry, driver, &mut Files::default(), report));
    let migrations = migrations.unwrap_or_default();
    entry.scripts = migrations.scripts.clone();
    let columns = match driver {
        _ if report.faults() > faults => None,
        Some(Driver::Sqlite) => {
            toolwright_check::engine::sqlite::schema::from_scripts(entry.scripts.clone(), report)
                .map(|(schema, _)| schema.columns())
        }
        _ => on_server(&entry, scratch)
            .map_err(|fault| report.push(fault))
            .ok(),
    };
    let mut columns = columns.unwrap_or_default();
    if entry.has_supabase_stand_ins() {
        columns.retain(|(table, ..)| !supabase::owns(table));
    }
    Understood {
        name: entry.name.unwrap_or_default(),
        migrations,
        columns,
    }
}

fn on_server(entry: &DatasourceEntry, scratch: &Scratch) -> Result<Vec<Column>, Diagnostic> {
    let (mut connection, _process) = scratch.open(entry)?.into_connection();
    let columns = match &mut connection {
        Connection::Postgres(session) => session.tuples(POSTGRES, &[]),
        Connection::Mysql(server) => wait(sqlx::query_as(MYSQL).fetch_all(&mut server.connection))
            .map_err(|error| cause(&error)),
    };
    columns
        .map_err(|why| Diagnostic::error(format!("cannot list the tables: {why}")).at(&entry.span))
}

impl Understood {
    /// The scripts that stand for what is there beforehand, or the others.
    fn scripts(&self, ours: bool) -> Vec<&str> {
        let scripts = self
            .migrations
            .scripts
            .iter()
            .filter(|placed| placed.is_ours == ours);
        scripts.map(|placed| placed.script.name.as_str()).collect()
    }

    fn runners(&self) -> Vec<&str> {
        self.migrations
            .runners
            .iter()
            .map(|runner| runner.name)
            .collect()
    }

    fn tables(&self) -> impl Iterator<Item = (&str, &[Column])> {
        self.columns
            .chunk_by(|a, b| a.0 == b.0)
            .map(|columns| (columns[0].0.as_str(), columns))
    }

    fn text(&self) -> String {
        let mut text = format!("datasource {}", self.name);
        if !self.runners().is_empty() {
            let _ = write!(text, ", read as {}", self.runners().join(" or "));
        }
        text.push('\n');
        let left_out = self
            .migrations
            .left_out
            .iter()
            .map(String::as_str)
            .collect();
        for (title, names) in [
            ("made beforehand", self.scripts(true)),
            ("applied", self.scripts(false)),
            ("not applied", left_out),
        ] {
            text += &section(
                title,
                table::render(names.into_iter().map(|name| [name.to_owned()])),
            );
        }
        for (name, columns) in self.tables() {
            let row = |(_, name, ty, nullable): &Column| {
                [
                    name.clone(),
                    ty.clone(),
                    if *nullable { "" } else { "not null" }.to_owned(),
                ]
            };
            text += &section(name, table::render(columns.iter().map(row)));
        }
        text
    }

    fn json(&self) -> Value {
        let column = |(_, name, ty, nullable): &Column| json!({"name": name, "type": ty, "nullable": nullable});
        let table = |(name, columns): (&str, &[Column])| json!({"name": name, "columns": columns.iter().map(column).collect::<Value>()});
        json!({
            "datasource": self.name,
            "runners": self.runners(),
            "beforehand": self.scripts(true),
            "files": self.scripts(false),
            "left_out": self.migrations.left_out,
            "tables": self.tables().map(table).collect::<Value>(),
        })
    }
}

/// `lines` under a title, or nothing if there are none.
fn section(title: &str, lines: String) -> String {
    let indented: String = lines.lines().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{}{indented}", table::render([[title.to_owned()]]))
    }
}
