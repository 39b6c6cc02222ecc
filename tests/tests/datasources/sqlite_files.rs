//! SQLite files that are replaced under a running program, and the URLs that name them.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::Value;
use toolwright::ErrorKind::*;
use toolwright_tests::folder::Folder;

use crate::subject::{Reach, Subject};

const NONE: Value = Value::Null;
const ALL: &str = "SELECT group_concat(word, ' ') FROM words";

fn create(path: &Path, journal: &str, word: &str) {
    let script = format!(
        "PRAGMA journal_mode = {journal}; CREATE TABLE words (word TEXT); INSERT INTO words VALUES ('{word}')"
    );
    Connection::open(path)
        .unwrap()
        .execute_batch(&script)
        .unwrap();
}

fn stored(path: &Path) -> String {
    Connection::open(path)
        .unwrap()
        .query_row(ALL, [], |row| row.get(0))
        .unwrap()
}

fn open(url: &str, reach: Reach) -> Subject {
    let db = Subject::at(url, reach, 2);
    db.declare("all", ALL, "returns: one", "").declare(
        "add",
        "INSERT INTO words VALUES ('added')",
        "",
        "",
    );
    db
}

async fn words(db: &Subject) -> Value {
    // Often enough for the read to run in place.
    let mut last = NONE;
    for _ in 0..5 {
        let row = db.call("all", NONE).await;
        assert!(last.is_null() || last == row, "{last} and then {row}");
        last = row;
    }
    last.as_object().unwrap().values().next().unwrap().clone()
}

#[tokio::test]
async fn a_replaced_file_is_read_and_written_from_the_next_call_on() {
    let ways = [
        ("rename", Reach::Url),
        ("recreate", Reach::Url),
        ("copy", Reach::Url),
        ("rename", Reach::Pool),
        ("recreate", Reach::Pool),
    ];
    for (journal, (way, reach)) in ["DELETE", "WAL"]
        .into_iter()
        .flat_map(|journal| ways.map(|way| (journal, way)))
    {
        let folder = Folder::with(&[]);
        let (path, new) = (folder.path("app.db"), folder.path("new.db"));
        create(&path, journal, "old");
        let db = open(&format!("sqlite:{}", path.display()), reach);
        db.call("add", NONE).await;
        assert_eq!(words(&db).await, "old added");
        create(&new, journal, "new");
        match way {
            "rename" => fs::rename(&new, &path).unwrap(),
            "copy" => drop(fs::copy(&new, &path).unwrap()),
            _ => {
                for name in ["app.db", "app.db-wal", "app.db-shm"] {
                    let _ = fs::remove_file(folder.path(name));
                }
                create(&path, journal, "new");
            }
        }
        assert_eq!(words(&db).await, "new", "{journal} {way}");
        db.call("add", NONE).await;
        assert_eq!(stored(&path), "new added", "{journal} {way}");
    }
}

#[tokio::test]
async fn another_programs_log_is_not_applied_to_the_new_file() {
    for query in ["", "?mode=ro"] {
        let folder = Folder::with(&[]);
        let (path, new) = (folder.path("app.db"), folder.path("new.db"));
        create(&path, "WAL", "old");
        let db = open(&format!("sqlite:{}{query}", path.display()), Reach::Url);
        assert_eq!(words(&db).await, "old");
        // Since we have the file open, closing this connection leaves its pages in the log.
        Connection::open(&path)
            .unwrap()
            .execute_batch("INSERT INTO words VALUES ('logged')")
            .unwrap();
        create(&new, "WAL", "new");
        fs::rename(&new, &path).unwrap();
        if query == "?mode=ro" {
            assert!(
                db.fails("all", NONE, Unavailable)
                    .await
                    .contains("app.db-wal")
            );
            fs::remove_file(folder.path("app.db-wal")).unwrap();
        }
        assert_eq!(words(&db).await, "new");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_is_followed_anew_and_a_removed_file_takes_no_write() {
    let folder = Folder::with(&[]);
    let link = folder.path("current.db");
    let db = open(&format!("sqlite:{}", link.display()), Reach::Url);
    for name in ["one", "two"] {
        create(&folder.path(name), "WAL", name);
        std::os::unix::fs::symlink(name, &link).unwrap();
        assert_eq!(words(&db).await, name);
        fs::remove_file(&link).unwrap();
        assert!(
            db.fails("add", NONE, Unavailable)
                .await
                .contains("no SQLite database")
        );
    }
}

#[tokio::test]
async fn a_url_that_forbids_writes_is_obeyed() {
    let folder = Folder::with(&[]);
    create(&folder.path("app.db"), "DELETE", "old");
    let url = |query| format!("sqlite:{}?{query}", folder.path("app.db").display());
    for query in [
        "mode=ro",
        "mode=readonly",
        "immutable=1",
        "cache=shared&immutable=true",
        "_query_only=1",
    ] {
        let db = open(&url(query), Reach::Url);
        assert_eq!(words(&db).await, "old");
        db.fails("add", NONE, Denied).await;
    }
    for (query, named) in [
        ("mode=rx", "`mode`"),
        ("immutable=maybe", "`immutable`"),
        ("vfs=none", "no such vfs"),
    ] {
        assert!(
            open(&url(query), Reach::Url)
                .fails("all", NONE, Unavailable)
                .await
                .contains(named)
        );
    }
    open(&url("mode=rwc&immutable=0&timeout=5"), Reach::Url)
        .call("add", NONE)
        .await;
}

#[tokio::test]
async fn a_path_is_percent_decoded() {
    let folder = Folder::with(&[]);
    for (name, written) in [
        ("my app.db", "my%20app.db"),
        ("a?#.db", "a%3F%23.db"),
        ("100%.db", "100%.db"),
        ("b%20.db", "b%20.db"),
    ] {
        create(&folder.path(name), "DELETE", name);
        assert_eq!(
            words(&open(
                &format!("sqlite:{}", folder.path(written).display()),
                Reach::Url
            ))
            .await,
            name
        );
    }
}
