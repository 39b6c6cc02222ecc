//! The analyst's tools give the same answers on all three databases.

use std::fs;

use serde_json::Value;
use toolwright_tests::data::shared;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::private_server::PrivateServer;
use toolwright_tests::scratch::Scratch;

use crate::{RESOURCES, built_in, claimed, lock, majors, migrated, tools};

const TOOLS: &str = include_str!("../../chinook/tools.yaml");

/// Where SQLite's SQL is not that of either server, of PostgreSQL, and of MariaDB.
const BOTH: &[(&str, &str)] = &[
    ("datasource: chinook", "datasource: db"),
    ("HAVING revenue", "HAVING sum(Total)"),
    (") WHERE place", ") ranked WHERE place"),
    ("AlbumId = :album)", "AlbumId = :album) seconds"),
    ("GenreId ORDER BY GenreId", "g.GenreId ORDER BY g.GenreId"),
    (
        "CAST(strftime('%Y', InvoiceDate) AS INTEGER)",
        "EXTRACT(YEAR FROM InvoiceDate)",
    ),
    ("strftime('%Y', e.", "EXTRACT(YEAR FROM e."),
];
const POSTGRES: &[(&str, &str)] = &[
    ("strftime('%m', InvoiceDate)", "to_char(InvoiceDate, 'MM')"),
    ("Name LIKE", "Name ILIKE"),
    ("0, LastName FROM", "0, LastName::text FROM"),
];
const MYSQL: &[(&str, &str)] = &[
    (
        "strftime('%m', InvoiceDate)",
        "date_format(InvoiceDate, '%m')",
    ),
    (
        "Name LIKE '%' || :text || '%'",
        "CAST(lower(Name) AS BINARY) LIKE concat('%', :text, '%')",
    ),
    (
        "c.FirstName || ' ' || c.LastName",
        "concat(c.FirstName, ' ', c.LastName)",
    ),
    (
        "line || ' > ' || e.LastName",
        "concat(line, ' > ', e.LastName)",
    ),
    ("0, LastName FROM", "0, CAST(LastName AS CHAR(99)) FROM"),
    ("/ 1000 AS", "DIV 1000 AS"),
    ("/ 60000 AS", "DIV 60000 AS"),
    ("AS change", "AS `change`"),
    (
        "count(*) FILTER (WHERE BillingState IS NULL)",
        "sum(BillingState IS NULL)",
    ),
    (
        "INSERT INTO PlaylistTrack",
        "INSERT IGNORE INTO PlaylistTrack",
    ),
    ("ON CONFLICT DO NOTHING", ""),
    (
        "ON CONFLICT (GenreId) DO UPDATE SET Name = excluded.Name",
        "ON DUPLICATE KEY UPDATE Name = VALUES(Name)",
    ),
    ("OFFSET (:page - 1) * :size", "OFFSET :skip"),
];

/// The dump spells `TrackId` as `track_id`, and PostgreSQL reads the former as `trackid`.
const POSTGRES_SETUP: &str = r"
    CREATE SEQUENCE playlist_ids START 19;
    ALTER TABLE playlist ALTER playlist_id SET DEFAULT nextval('playlist_ids');
    DO $$ DECLARE c record; BEGIN
        FOR c IN SELECT table_name t, column_name n FROM information_schema.columns
                 WHERE table_schema = 'public' AND column_name LIKE '%\_%'
        LOOP EXECUTE format('ALTER TABLE %I RENAME %I TO %I', c.t, c.n, replace(c.n, '_', '')); END LOOP;
    END $$;
    ALTER TABLE invoice_line RENAME TO invoiceline;
    ALTER TABLE playlist_track RENAME TO playlisttrack;
    ALTER TABLE media_type RENAME TO mediatype;";
const MYSQL_SETUP: &str =
    "SET foreign_key_checks = 0; ALTER TABLE Playlist MODIFY PlaylistId int AUTO_INCREMENT;";

const BUILD: &str = r#"fn main() {
    toolwright_codegen::build();
    for name in ["postgres", "mysql"] {
        toolwright_codegen::Builder::new().tools(format!("{name}/tools.yaml")).name(name).build();
    }
}"#;

/// Makes each call that its arguments give, on the server that the first names.
const MAIN: &str = r#"
mod postgres { toolwright::include_tools!("postgres"); }
mod mysql { toolwright::include_tools!("mysql"); }

#[tokio::main]
async fn main() {
    let mut arguments = std::env::args().skip(1);
    let registry = toolwright::Registry::global();
    registry.register(if arguments.next().unwrap() == "mysql" { mysql::toolkit() } else { postgres::toolkit() });
    for call in arguments.map(|call| call.parse::<toolwright::serde_json::Value>().unwrap()) {
        let (tool, cx) = (call["tool"].as_str().unwrap(), toolwright::ToolContext::new());
        println!("{}", registry.call(tool, call["arguments"].clone(), &cx).await.unwrap());
    }
}"#;

fn dump(name: &str) -> String {
    fs::read_to_string(shared(&format!("data/chinook/Chinook_{name}.sql"))).unwrap()
}

/// The call as a server takes it: its dates are typed, and MariaDB's `OFFSET` takes no arithmetic.
fn adapted(call: &Value, driver: Driver) -> String {
    let mut call = call.clone();
    let arguments = call["arguments"].as_object_mut().unwrap();
    for (_, day) in arguments
        .iter_mut()
        .filter(|(name, _)| ["since", "until"].contains(&name.as_str()))
    {
        *day = format!("{}T00:00:00", day.as_str().unwrap()).into();
    }
    if let Some(page) = arguments
        .get("page")
        .and_then(Value::as_i64)
        .filter(|_| driver == Driver::Mysql)
    {
        arguments.remove("page");
        arguments.insert(
            "skip".into(),
            ((page - 1) * arguments["size"].as_i64().unwrap()).into(),
        );
    }
    call.to_string()
}

/// Whether a server's value is SQLite's, apart from what the databases do differently on purpose:
/// exact decimals, typed dates, the case of a name, and the order that a collation gives.
fn agrees(server: &Value, sqlite: &Value) -> bool {
    match (server, sqlite) {
        (Value::Object(ours), Value::Object(theirs)) => {
            let same = |((a, x), (b, y)): ((&String, _), (&String, _))| {
                a.eq_ignore_ascii_case(b) && agrees(x, y)
            };
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            let mut left: Vec<_> = ours.iter().collect();
            let mut take = |row| {
                left.iter()
                    .position(|ours| agrees(ours, row))
                    .map(|at| left.remove(at))
                    .is_some()
            };
            ours.len() == theirs.len() && theirs.iter().all(&mut take)
        }
        (_, Value::Number(theirs)) => {
            let ours = server.as_f64().or_else(|| server.as_str()?.parse().ok());
            ours.is_some_and(|ours| (ours - theirs.as_f64().unwrap()).abs() < 1e-4)
        }
        (Value::Number(ours), Value::Bool(theirs)) => ours.as_u64() == Some(u64::from(*theirs)),
        (Value::String(ours), Value::String(theirs)) => {
            ours.replace("T00:00:00", " 00:00:00") == *theirs
        }
        _ => server == sqlite,
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, MariaDB and ../shared/data/chinook"]
async fn servers_built_from_their_lock_files_answer_as_sqlite_does() {
    let project = Scratch::new("analyst-servers");
    let manifest = project
        .read("Cargo.toml")
        .replace("toolwright = { ", "toolwright = { features = [\"mysql\"], ");
    project
        .write("Cargo.toml", manifest)
        .write("build.rs", BUILD)
        .write("src/bin/servers.rs", MAIN);
    project
        .write("tools.yaml", TOOLS)
        .write(
            "resources.yaml",
            include_str!("../../chinook/resources.yaml"),
        )
        .write(
            "src/bin/on-sqlite.rs",
            include_str!("../../chinook/main.rs"),
        )
        .write("chinook.sql", dump("Sqlite"));
    let servers = [
        (
            Driver::Postgres,
            POSTGRES,
            dump("PostgreSql")
                .split_once(r"\c chinook;")
                .unwrap()
                .1
                .to_owned()
                + POSTGRES_SETUP,
        ),
        (
            Driver::Mysql,
            MYSQL,
            dump("MySql")
                .split_once("USE `Chinook`;")
                .unwrap()
                .1
                .to_owned()
                + MYSQL_SETUP,
        ),
    ];
    let mut databases = Vec::new();
    for (driver, edits, script) in servers {
        let folder = Folder::with(&[
            ("tools.yaml", &edited(edits)),
            ("resources.yaml", RESOURCES),
        ]);
        let mut server = PrivateServer::new(driver, &[]).await;
        let database = server.database.create_beside(&script).await;
        let locked = lock(&folder, &database, &[]);
        assert!(
            locked.code == 0 && !locked.stderr.contains("warning"),
            "{}",
            locked.stderr
        );
        for file in ["tools.yaml", "resources.yaml", "toolwright.lock"] {
            project.copy(&format!("{}/{file}", driver.feature()), folder.path(file));
        }
        server.stop();
        databases.push((server, database));
    }
    let built = run(project.cargo().arg("build"));
    assert_eq!(built.code, 0, "{}", built.stderr);

    let program = |name| {
        let mut cargo = project.cargo();
        cargo.args(["run", "--quiet", "--bin", name, "--"]);
        cargo
    };
    let on_sqlite = run(&mut program("on-sqlite"));
    assert_eq!(on_sqlite.code, 0, "{}", on_sqlite.stderr);
    let calls: Vec<Value> = on_sqlite
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert!(calls.len() >= 20);
    for (mut server, Database { driver, url }) in databases {
        server.start().await;
        let arguments = calls.iter().map(|call| adapted(call, driver));
        let ran = run(program("servers")
            .arg(driver.feature())
            .args(arguments)
            .env("APP_DB", url));
        assert_eq!(
            (ran.code, ran.stdout.lines().count()),
            (0, calls.len()),
            "{driver}: {}",
            ran.stderr
        );
        for (result, call) in ran.stdout.lines().zip(&calls) {
            assert!(
                agrees(&result.parse().unwrap(), &call["result"]),
                "{driver}: {result}\nSQLite: {call}"
            );
        }
    }
}

fn edited(edits: &[(&str, &str)]) -> String {
    BOTH.iter()
        .chain(edits)
        .fold(TOOLS.to_owned(), |tools, (from, to)| {
            assert!(tools.contains(from), "{from}");
            tools.replace(from, to)
        })
}

#[test]
#[ignore = "needs PostgreSQL and ../shared/data/chinook"]
fn postgres_has_hardly_an_option_that_sqlite_does_without() {
    let resources = include_str!("../../chinook/resources.yaml");
    let sqlite = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", resources),
        ("chinook.sql", &dump("Sqlite")),
    ]);
    let exact: Vec<_> = built_in(&sqlite).iter().map(claimed).collect();
    for major in majors() {
        let folder = migrated("postgresql", &(dump("PostgreSql") + POSTGRES_SETUP), &[""]);
        folder.write("tools.yaml", edited(POSTGRES));
        let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_POSTGRES_BIN", &major));
        assert_eq!(locked.code, 0, "{major}: {}", locked.stderr);
        let mut needless = Vec::new();
        for (tool, exact) in built_in(&folder).iter().zip(&exact) {
            let pairs = claimed(tool)
                .chars()
                .zip(exact.chars())
                .filter(|pair| *pair == ('?', '!'))
                .count();
            needless.extend(vec![tool.signature.name.clone(); pairs]);
        }
        let certain = exact.concat().matches('!').count();
        println!("{major}: {} of {certain}: {needless:?}", needless.len());
        assert!(
            certain >= 40 && needless.len() * 20 <= certain,
            "{major}: {needless:?} of {certain}"
        );
    }
}
