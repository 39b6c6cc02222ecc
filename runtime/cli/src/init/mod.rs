//! `toolwright init`.

mod api;
mod database;
mod manifest;
mod migrations;
mod stored;
mod tables;
mod tools;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use toolwright_plan::Driver;

use self::manifest::Origin;
use crate::failure::{Failure, Outcome};
use crate::links::off_the_executor;
use crate::output;
use crate::schema::Format;
use crate::scratch::ScratchOption;

const TOOLS_HEAD: &str =
    "# yaml-language-server: $schema=.toolwright/tools.schema.json\nversion: \"1\"\ntools:\n";
const RESOURCES_HEAD: &str = "# yaml-language-server: $schema=.toolwright/resources.schema.json\n";
const BUILD_SCRIPT: &str = "fn main() {\n    toolwright_codegen::build();\n}\n";

#[derive(clap::Args)]
pub struct Args {
    /// The new crate's folder; no file in it is overwritten
    dir: PathBuf,

    /// Write read-only tools for the tables of this SQLite, PostgreSQL or MySQL database or of these migrations, or for this OpenAPI file
    #[arg(long, value_name = "DATABASE_URL|FOLDER|FILE")]
    from: Option<String>,

    /// Depend on toolwright in this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,

    /// Depend on toolwright in this checkout [default: where this program was built from]
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,

    #[command(flatten)]
    migrations: migrations::Options,

    #[command(flatten)]
    scratch: ScratchOption,
}

/// Paths in the new crate, with their content.
type Files = Vec<(String, Vec<u8>)>;

/// What depends on the database or the API.
struct Project {
    files: Files,
    driver: Option<Driver>,
    /// The environment variables that a call needs.
    variables: Vec<String>,
}

impl Project {
    /// `needs_url` if the URL is in no file, so that `DATABASE_URL` must be set.
    fn of_database(files: Vec<(&str, String)>, driver: Driver, needs_url: bool) -> Self {
        let variables = needs_url
            .then(|| "DATABASE_URL".to_owned())
            .into_iter()
            .collect();
        Self {
            files: texts(files),
            driver: Some(driver),
            variables,
        }
    }
}

fn texts<'a>(files: impl IntoIterator<Item = (&'a str, String)>) -> Files {
    files
        .into_iter()
        .map(|(name, text)| (name.to_owned(), text.into()))
        .collect()
}

pub async fn run(args: &Args) -> Outcome {
    args.scratch.until_signal(init(args)).await
}

async fn init(args: &Args) -> Outcome {
    let origin = Origin::choose(args.git.as_deref(), args.path.as_deref())?;
    let Project {
        mut files,
        driver,
        variables,
    } = match (args.from.clone(), args.dir.clone()) {
        (Some(from), folder) if let Some(driver) = args.migrations.driver_for(&from)? => {
            let (servers, _guard) = args.scratch.servers()?;
            let (from, options) = (PathBuf::from(&from), args.migrations.clone());
            off_the_executor(move || migrations::project(&from, driver, &options, &folder, servers))
                .await?
        }
        (Some(document), _) if api::is_document(&document) => api::project(&document)?,
        (Some(url), folder) => off_the_executor(move || database::project(&url, &folder)).await?,
        (None, _) => starter(),
    };
    files.extend(texts([
        ("Cargo.toml", manifest::text(&args.dir, &origin, driver)),
        ("build.rs", BUILD_SCRIPT.to_owned()),
        (
            ".toolwright/tools.schema.json",
            format!("{:#}\n", Format::Tools.schema()),
        ),
        (
            ".toolwright/resources.schema.json",
            format!("{:#}\n", Format::Resources.schema()),
        ),
    ]));
    if !args.dir.join(".gitignore").exists() {
        files.push((".gitignore".into(), "/target\n".into()));
    }
    create(&args.dir, &files)?;

    let folder = args.dir.display();
    output::note(format_args!(
        "created `{folder}`; its tools are in tools.yaml. Next:\n\n    cd {folder}"
    ));
    for variable in variables {
        output::note(format_args!(
            "    export {variable}=..   # it may hold a secret, so it is in no file"
        ));
    }
    output::note("    cargo run");
    Ok(())
}

fn starter() -> Project {
    let files = vec![
        (
            "tools.yaml",
            format!("{TOOLS_HEAD}{}", include_str!("templates/tools.yaml.txt")),
        ),
        (
            "resources.yaml",
            format!(
                "{RESOURCES_HEAD}datasources:\n{}",
                include_str!("templates/resources.yaml.txt")
            ),
        ),
        (
            "db/schema.sql",
            include_str!("templates/schema.sql").to_owned(),
        ),
        ("db/seed.sql", include_str!("templates/seed.sql").to_owned()),
        (
            "src/main.rs",
            include_str!("templates/starter.rs.txt").to_owned(),
        ),
    ];
    Project::of_database(files, Driver::Sqlite, false)
}

/// Writes all of the files or none.
fn create(folder: &Path, files: &Files) -> Outcome {
    let names = files.iter().map(|(name, _)| name.as_str());
    let existing: Vec<_> = names
        .filter(|name| folder.join(name).symlink_metadata().is_ok())
        .collect();
    if !existing.is_empty() {
        return Err(Failure::fault(format_args!(
            "`{}` already has `{}`, so nothing was written",
            folder.display(),
            existing.join("`, `")
        )));
    }
    let mut written = Vec::new();
    for (name, text) in files {
        let path = folder.join(name);
        let mut write = || -> io::Result<()> {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut file = fs::File::create_new(&path)?;
            written.push(path.clone());
            file.write_all(text)
        };
        if let Err(why) = write() {
            // The first failure is the one to report.
            written.iter().for_each(|path| drop(fs::remove_file(path)));
            return Err(Failure::fault(format_args!(
                "cannot write `{}`: {why}",
                path.display()
            )));
        }
    }
    Ok(())
}
