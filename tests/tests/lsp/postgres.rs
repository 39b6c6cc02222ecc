//! The throw-away PostgreSQL: one for as long as the migrations stay the same, and none afterwards.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use toolwright_tests::editor::Editor;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::wait::until;

use crate::fixes::sides;
use crate::{completed, fixes, hover, labels};

const RESOURCES: &str =
    "datasources:\n  shop: {driver: postgresql, url: '${SHOP_URL}', schema: migrations}\n";
const MIGRATION: &str = "\
CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(20) NOT NULL, \"paidAt\" timestamptz);
COMMENT ON COLUMN orders.\"paidAt\" IS 'When the money came.';
CREATE VIEW unpaid AS SELECT id FROM orders;
CREATE SCHEMA audit;
CREATE TABLE audit.events (what text);
";

fn tools(sql: &str) -> String {
    format!(
        "tools:\n  - type: sql\n    name: a\n    description: d\n    datasource: shop\n    sql: {sql}\n"
    )
}

/// A project, and a temporary folder in which only its servers have their files.
struct Shop {
    folder: Folder,
    temporary: Folder,
}

impl Shop {
    fn new(migration: &str) -> Self {
        let temporary = Folder::with(&[]);
        std::fs::set_permissions(temporary.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        let files = [
            ("resources.yaml", RESOURCES),
            ("migrations/1.sql", migration),
            ("tools.yaml", &tools("SELECT id FROM orders")),
        ];
        Self {
            folder: Folder::with(&files),
            temporary,
        }
    }

    fn command(&self) -> Command {
        let programs =
            std::env::var("TOOLWRIGHT_TEST_POSTGRES_BIN").expect("tests/services/run sets it");
        let mut command = self
            .folder
            .command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command
            .env("TOOLWRIGHT_POSTGRES_BIN", programs)
            .env("TMPDIR", self.temporary.path(""));
        command
    }

    fn editor(&self) -> Editor {
        Editor::start(&mut self.command(), &self.folder.path(""))
    }

    /// The folder of each server.
    fn servers(&self) -> Vec<PathBuf> {
        let entries = self.temporary.path("").read_dir().unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// The process id of the one server.
    fn server_id(&self) -> i32 {
        let text = std::fs::read_to_string(self.servers()[0].join("data/postmaster.pid")).unwrap();
        text.lines().next().unwrap().parse().unwrap()
    }
}

fn signal(process: i32, signal: i32) -> bool {
    // SAFETY: it takes two numbers, and the process is one that this test has started.
    unsafe { libc::kill(process, signal) == 0 }
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn one_server_lasts_while_the_migrations_stay_the_same_and_goes_with_a_killed_editor() {
    let shop = Shop::new(MIGRATION);
    shop.folder.write(
        "admin/resources.yaml",
        RESOURCES.replace("migrations", "../migrations"),
    );
    shop.folder.write(
        "admin/tools.yaml",
        tools("SELECT nothing_there FROM orders"),
    );
    let mut editor = shop.editor();
    editor.wait_for("admin/tools.yaml", &["nothing_there"]);
    editor.set("tools.yaml", &tools("SELECT stauts FROM orders"));
    assert_eq!(editor.underlined("tools.yaml"), ["stauts"]);
    let first = shop.servers();
    assert_eq!(first.len(), 1);

    editor.open("migrations/1.sql");
    for resources in [
        "datasources:\n  shop: {driv",
        &format!("# moved down\n{RESOURCES}"),
    ] {
        editor.set("resources.yaml", resources);
        editor.diagnostics("resources.yaml");
    }
    editor.set("tools.yaml", &tools("SELECT status FROM orders"));
    assert_eq!(editor.underlined("tools.yaml"), [""; 0]);
    assert_eq!(shop.servers(), first);

    editor.set("migrations/1.sql", &MIGRATION.replace("varchar", "varchr"));
    assert_eq!(editor.underlined("migrations/1.sql"), ["varchr"]);
    assert_eq!(
        labels(
            &mut editor,
            "tools.yaml",
            &tools("SELECT o.‸ FROM orders o")
        ),
        ["id", "status", "paidAt"]
    );
    editor.set("tools.yaml", &tools("SELECT status FROM orders"));
    editor.set("migrations/1.sql", &MIGRATION.replace("status", "state"));
    editor.diagnostics("migrations/1.sql");
    editor.wait_for("tools.yaml", &["status"]);
    assert!(shop.servers().len() == 1 && shop.servers() != first);

    let server = shop.server_id();
    editor.process.0.kill().unwrap();
    until("the server's files are gone", || shop.servers().is_empty());
    until("the server has ended", || !signal(server, 0));
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn the_server_tells_the_names_their_types_and_their_comments_and_is_replaced_if_it_dies() {
    let shop = Shop::new(MIGRATION);
    let mut editor = shop.editor();
    let editor = &mut editor;
    assert_eq!(
        labels(editor, "tools.yaml", &tools("SELECT 1 FROM ‸")),
        ["audit.events", "orders", "unpaid"]
    );
    assert_eq!(
        labels(editor, "tools.yaml", &tools("SELECT 1 FROM audit.‸")),
        ["events"]
    );
    assert_eq!(
        labels(
            editor,
            "tools.yaml",
            &tools("SELECT e.‸ FROM audit.events e")
        ),
        ["what"]
    );
    assert_eq!(
        labels(editor, "tools.yaml", &tools("SELECT u.‸ FROM unpaid u")),
        ["id"]
    );
    assert_eq!(
        completed(
            editor,
            "tools.yaml",
            &tools("SELECT pa‸ FROM orders"),
            "paidAt"
        ),
        tools("SELECT \"paidAt\" FROM orders")
    );
    assert_eq!(
        hover(
            editor,
            "tools.yaml",
            &tools("SELECT \"paid‸At\" FROM public.orders")
        ),
        "`paidAt`: timestamp with time zone, can be NULL\n\nWhen the money came."
    );
    let cases = [
        "SELECT «stauts→status» FROM orders",
        "SELECT o.«stauts→status» FROM orders o",
        "SELECT «paidat→\"paidAt\"» FROM orders",
        "SELECT id FROM «ordrs→orders»",
        "SELECT «orders→o».id FROM orders o",
        "INSERT INTO orders (id, «stauts→status») VALUES (1, 'new')",
        "UPDATE orders SET «paidat→\"paidAt\"» = now()",
    ];
    for case in cases {
        let (wrong, right) = sides(&tools(case));
        assert_eq!(
            fixes(editor, "tools.yaml", &wrong),
            [("tools.yaml".to_owned(), right)]
        );
    }

    let server = shop.server_id();
    assert!(signal(server, libc::SIGQUIT));
    until("the server has ended", || {
        !shop.servers()[0].join("data/postmaster.pid").exists()
    });
    editor.set(
        "tools.yaml",
        &tools("SELECT id AS after_its_end FROM orders"),
    );
    editor.diagnostics("tools.yaml");
    editor.set("tools.yaml", &tools("SELECT di FROM orders"));
    assert_eq!(editor.underlined("tools.yaml"), ["di"]);

    editor.request("shutdown", json!(null));
    assert_eq!(shop.servers(), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn a_fresh_lock_file_needs_no_server() {
    let shop = Shop::new(MIGRATION);
    shop.folder.write(
        "resources.yaml",
        RESOURCES.replace("schema:", "lock: toolwright.lock, schema:"),
    );
    assert_eq!(run(shop.command().args(["tools", "lock"])).code, 0);
    let mut editor = shop.editor();
    editor.open("tools.yaml");
    assert_eq!(editor.underlined("tools.yaml"), [""; 0]);
    assert_eq!(shop.servers(), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn migrations_that_reach_outside_the_database_are_not_run() {
    let harmless = "\
        INSERT INTO audit.events VALUES ('COPY t TO PROGRAM ''x'' now');\n\
        COPY audit.events FROM stdin;\nrow\n\\.\n\
        DO $$ BEGIN RAISE NOTICE 'Copy it from there'; END $$;\n";
    let shop = Shop::new(&format!("{MIGRATION}{harmless}"));
    let mut editor = shop.editor();
    editor.set("tools.yaml", &tools("SELECT di FROM orders"));
    assert_eq!(editor.underlined("tools.yaml"), ["di"]);

    let made = shop.temporary.path("made").display().to_string();
    let cases = [
        format!("COPY orders FROM PROGRAM 'touch {made}'"),
        format!("copy (SELECT 1) to '{made}'"),
        format!("DO $$ BEGIN EXECUTE format('COPY orders TO %L', '{made}'); END $$"),
        format!("SELECT lo_export(lo_create(0), '{made}')"),
        "SELECT dblink_connect('host=/nowhere')".to_owned(),
        "CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw".to_owned(),
        "CREATE FUNCTION f() RETURNS int AS 'nowhere' LANGUAGE C".to_owned(),
    ];
    for statement in cases {
        editor.set("migrations/2.sql", &statement);
        let message = editor.diagnostics("migrations/2.sql")[0]["message"].to_string();
        assert!(
            message.contains("does not run these migrations"),
            "{statement}: {message}"
        );
        assert_eq!(shop.servers(), Vec::<PathBuf>::new());
    }
}
