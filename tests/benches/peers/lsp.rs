//! How long an editor waits for the language server, with 200 tools, and the server's memory over 10,000 edits.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use toolwright_tests::editor::{CURSOR, Editor};
use toolwright_tests::folder::Folder;

use crate::measure::{interleaved, output, status_of};
use crate::ratio::{Ratio, Target};

const TOOLS: usize = 200;
const TABLES: usize = 40;
const ROUNDS: usize = 21;
const PEER: &str = "a cold `validate`";

/// A project whose `tools.yaml` is open in an editor.
struct Project {
    folder: Folder,
    binary: String,
    editor: Editor,
    tools: String,
    edits: usize,
}

fn command(binary: &str, folder: &Folder) -> Result<Command> {
    let mut command = folder.command(binary);
    command.env(
        "TOOLWRIGHT_POSTGRES_BIN",
        crate::setting("TOOLWRIGHT_TEST_POSTGRES_BIN")?,
    );
    Ok(command)
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<[f64; 1]> {
    let started = Instant::now();
    work()?;
    Ok([started.elapsed().as_secs_f64() * 1e3])
}

impl Project {
    fn open(binary: &str, folder: Folder, tools: String) -> Result<Self> {
        folder.write("tools.yaml", &tools);
        let mut editor = Editor::start(&mut command(binary, &folder)?, &folder.path(""));
        editor.open("tools.yaml");
        let found = editor.diagnostics("tools.yaml");
        ensure!(found.iter().all(|one| one["severity"] != 1), "{found:?}");
        Ok(Self {
            folder,
            binary: binary.to_owned(),
            editor,
            tools,
            edits: 0,
        })
    }

    /// Each table is a migration, and each tool joins two tables.
    fn of_database(binary: &str, driver: &str) -> Result<Self> {
        let resources = format!("datasources:\n  db: {{driver: {driver}, schema: migrations}}\n");
        let folder = Folder::with(&[("resources.yaml", &resources)]);
        for table in 0..TABLES {
            let columns = "id integer PRIMARY KEY, parent integer, name text NOT NULL, amount integer NOT NULL, note text";
            folder.write(
                &format!("migrations/{table:03}_add.sql"),
                format!("CREATE TABLE t{table} ({columns});"),
            );
        }
        let mut tools = "tools:\n".to_owned();
        for tool in 0..TOOLS {
            let (a, b) = (tool % TABLES, tool / TABLES);
            tools += &format!(
                "  - type: sql\n    name: tool_{tool}\n    description: Tool {tool}\n    datasource: db\n    sql: |\n      \
                 SELECT a.id, a.name, b.note FROM t{a} a LEFT JOIN t{b} b ON b.id = a.parent\n      \
                 WHERE a.amount > :least AND a.name <> :name ORDER BY a.id\n"
            );
        }
        Self::open(binary, folder, tools)
    }

    fn of_github(binary: &str) -> Result<Self> {
        let peers = crate::setting("BENCH_PEERS")?;
        let document =
            Path::new(&peers).join("node_modules/@octokit/openapi/generated/api.github.com.json");
        let folder = Folder::with(&[(
            "resources.yaml",
            &format!("apis:\n  github: {{openapi: {document:?}}}\n"),
        )]);
        let all = output(
            folder
                .command(binary)
                .args(["tools", "import", "github", "--all"]),
        )?;
        let tools = all.split("\n\n").take(TOOLS).collect::<Vec<_>>().join("\n");
        Self::open(binary, folder, tools + "\n")
    }

    /// The tools, and one more that has `lines`. Each `#` there is a number that no earlier edit had.
    fn edited(&mut self, lines: &str) -> String {
        self.edits += 1;
        let lines = lines.replace('#', &self.edits.to_string());
        format!(
            "{}  - {{name: edited, description: Edited, {lines}}}\n",
            self.tools
        )
    }

    /// Sends an edit, and waits for its diagnostics.
    fn edit(&mut self, lines: &str) -> Result<[f64; 1]> {
        let text = self.edited(lines);
        milliseconds(|| {
            self.editor.set("tools.yaml", &text);
            self.editor.diagnostics("tools.yaml");
            Ok(())
        })
    }

    /// Sends an edit, and waits for the completions at its cursor.
    fn complete(&mut self, lines: &str) -> Result<[f64; 1]> {
        let text = self.edited(lines);
        let waited = milliseconds(|| {
            let items = self.editor.ask("completion", "tools.yaml", &text);
            ensure!(
                items.as_array().is_some_and(|items| !items.is_empty()),
                "nothing completes {lines}"
            );
            Ok(())
        });
        self.editor.diagnostics("tools.yaml");
        waited
    }

    /// An edit with `lines`, beside a run of `tools validate`. `most` gives the target for the ratio from that run's time.
    fn beside_validate(
        &mut self,
        name: &str,
        lines: &str,
        most: impl Fn(f64) -> f64,
    ) -> Result<Ratio> {
        let mut validate = command(&self.binary, &self.folder)?;
        validate.args(["tools", "validate"]);
        let mut ours = || {
            if lines.contains(CURSOR) {
                self.complete(lines)
            } else {
                self.edit(lines)
            }
        };
        let mut cold = || milliseconds(|| output(&mut validate).map(drop));
        let [[ours], [cold]] = interleaved(ROUNDS, [&mut ours, &mut cold])?;
        Ok(Ratio::new(
            name,
            PEER,
            "ms",
            [ours, cold],
            Target::AtMost(most(cold)),
        ))
    }

    /// The server's resident MiB after so many more edits. Every second one is a mistake, and every tenth asks for completions.
    fn memory_after(&mut self, edits: usize) -> Result<f64> {
        for edit in 0..edits {
            match edit % 10 {
                0 => {
                    self.complete("type: sql, datasource: db, sql: 'SELECT a.‸ AS c# FROM t1 a'")?
                }
                odd if odd % 2 == 1 => {
                    self.edit("type: sql, datasource: db, sql: SELECT wrong# FROM t1")?
                }
                _ => self.edit(NEW_STATEMENT)?,
            };
        }
        Ok(status_of(self.editor.process.0.id(), "VmRSS")? / 1024.0)
    }
}

const NEW_STATEMENT: &str =
    "type: sql, datasource: db, sql: SELECT name AS c# FROM t1 WHERE id = :id";

pub fn compare() -> Result<Vec<Ratio>> {
    let binary = crate::mcp::installed()?;
    let within_100_ms = |cold: f64| (1e4 / cold).floor() / 100.0;
    let mut sqlite = Project::of_database(&binary, "sqlite")?;
    let mut postgres = Project::of_database(&binary, "postgresql")?;
    let mut github = Project::of_github(&binary)?;
    let request = "type: http, api: github, tags: t#, operation:";
    let mut ratios = vec![
        postgres.beside_validate(
            "diagnostics after an edit, PostgreSQL",
            NEW_STATEMENT,
            |_| 0.2,
        )?,
        sqlite.beside_validate(
            "diagnostics after an edit, SQLite",
            NEW_STATEMENT,
            within_100_ms,
        )?,
        github.beside_validate(
            "diagnostics after an edit, GitHub's document",
            &format!("{request} issues/get"),
            within_100_ms,
        )?,
        github.beside_validate(
            "completing one of GitHub's operations",
            &format!("{request} ‸"),
            within_100_ms,
        )?,
        github.beside_validate(
            "completing `fields` of one",
            &format!("{request} issues/get, fields: [user.‸]"),
            within_100_ms,
        )?,
    ];
    let early = postgres.memory_after(1000)?;
    let late = postgres.memory_after(9000)?;
    ratios.push(Ratio::new(
        "memory after 10,000 edits, PostgreSQL",
        "after 1,000",
        "MiB",
        [late, early],
        Target::AtMost(1.1),
    ));
    ratios.push(postgres.beside_validate(
        "diagnostics after those edits",
        NEW_STATEMENT,
        |_| 0.2,
    )?);
    Ok(ratios)
}
