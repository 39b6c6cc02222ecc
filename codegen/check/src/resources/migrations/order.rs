//! Which of a folder's files each runner applies to an empty database, and in what order.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use toolwright_plan::Driver;

use super::folder::{File, Folder};
use super::versions::{Ordered, VersionNumber, by_version, natural_key, number, numbered};

pub const ATLAS_CHECKPOINT: &str = "-- atlas:checkpoint";
pub const DRIZZLE_JOURNAL: &str = "meta/_journal.json";

pub fn is_down_file(file: &File) -> bool {
    file.stem().ends_with(".down")
}

pub fn by_number(folder: &Folder) -> Ordered<'_> {
    by_version(folder.top(), number)
}

pub fn sqlx(folder: &Folder) -> Ordered<'_> {
    match folder
        .top()
        .find(|file| file.name().contains('_') && number(file).is_none())
    {
        Some(file) => Err(format!("`{}` does not start with a version", file.path)),
        None => by_version(folder.top().filter(|file| !is_down_file(file)), number),
    }
}

pub fn golang_migrate(folder: &Folder) -> Ordered<'_> {
    by_version(
        folder.top().filter(|file| file.stem().ends_with(".up")),
        number,
    )
}

/// The database in a name such as `1_a.postgres.up.sql`.
pub fn pop_dialect(file: &File) -> Option<&str> {
    const DIALECTS: [&str; 6] = [
        "cockroach",
        "mariadb",
        "mysql",
        "postgres",
        "sqlite",
        "sqlite3",
    ];
    file.stem()
        .split('.')
        .skip(1)
        .find(|part| DIALECTS.contains(part))
}

/// Of each version, pop runs the file for this database, or else the one that names no database.
pub fn pop(folder: &Folder) -> Ordered<'_> {
    let is_up = |file: &&File| file.stem().ends_with(".up");
    let is_ours = |file: &&File| {
        let driver = pop_dialect(file)
            .and_then(|name| Driver::of_url(&format!("{}:", name.trim_end_matches('3'))));
        driver == Some(folder.driver)
    };
    let special: BTreeSet<_> = numbered(folder)
        .filter(is_up)
        .filter(is_ours)
        .map(number)
        .collect();
    let applies = |file: &&File| {
        is_ours(file) || (pop_dialect(file).is_none() && !special.contains(&number(file)))
    };
    by_version(numbered(folder).filter(is_up).filter(applies), |file| {
        file.name().split('_').next()
    })
}

/// dbmate runs the files that start with a digit, and compares their versions as text.
pub fn dbmate(folder: &Folder) -> Ordered<'_> {
    Ok(folder
        .top()
        .filter(|file| VersionNumber::leading(file.name()).is_some())
        .collect())
}

/// sql-migrate runs the numbered files, and then the others.
pub fn sql_migrate(folder: &Folder) -> Ordered<'_> {
    by_version(folder.top(), |file| {
        let number = VersionNumber::leading(file.name());
        Some((number.is_none(), number, file.name()))
    })
}

/// The folder of a file that is `FOLDER/name`.
fn folder_of<'a>(file: &'a File, name: &str) -> Option<&'a str> {
    file.path
        .split_once('/')
        .filter(|(_, rest)| *rest == name)
        .map(|(folder, _)| folder)
}

/// Diesel compares versions as text, without their dashes.
pub fn diesel(folder: &Folder) -> Ordered<'_> {
    by_version(folder.files.iter(), |file| {
        Some(
            folder_of(file, "up.sql")?
                .split('_')
                .next()?
                .replace('-', ""),
        )
    })
}

pub fn refinery(folder: &Folder) -> Ordered<'_> {
    by_version(folder.files.iter(), |file| {
        let (version, name) = file.stem().strip_prefix(['U', 'V'])?.split_once("__")?;
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        VersionNumber::parse(version).filter(|_| is_word)
    })
}

/// Atlas runs the files by name, from the last checkpoint on.
pub fn atlas(folder: &Folder) -> Ordered<'_> {
    let mut files: Vec<_> = folder.top().collect();
    let start = files
        .iter()
        .rposition(|file| file.has_comment(ATLAS_CHECKPOINT));
    Ok(files.split_off(start.unwrap_or(0)))
}

/// Prisma sorts the folders' names as JavaScript's `localeCompare` does: `_`, `-` and `.` come first, and case counts last.
pub fn prisma(folder: &Folder) -> Ordered<'_> {
    by_version(folder.files.iter(), |file| {
        let name = folder_of(file, "migration.sql")?;
        let rank = |c: char| ("_-.".find(c).unwrap_or(usize::MAX), c.to_ascii_lowercase());
        Some((name.chars().map(rank).collect::<Vec<_>>(), name))
    })
}

/// Drizzle runs what its journal lists. Since 1.0 it has no journal, and Prisma's layout.
pub fn drizzle(folder: &Folder) -> Ordered<'_> {
    #[derive(Deserialize)]
    struct Journal {
        entries: Vec<JournalEntry>,
    }
    #[derive(Deserialize)]
    struct JournalEntry {
        tag: String,
    }

    let Some(journal) = folder.list(DRIZZLE_JOURNAL) else {
        return prisma(folder);
    };
    let journal: Journal = serde_json::from_str(journal)
        .map_err(|error| format!("`{DRIZZLE_JOURNAL}` is damaged: {error}"))?;
    journal
        .entries
        .iter()
        .map(|entry| listed(folder, &format!("{}.sql", entry.tag), DRIZZLE_JOURNAL))
        .collect()
}

fn listed<'a>(folder: &'a Folder, path: &str, list: &str) -> Result<&'a File, String> {
    folder
        .file(path)
        .ok_or_else(|| format!("`{list}` calls for `{path}`, which is not there"))
}

/// Supabase runs `roles.sql`, and then the numbered files by name. The folder is `supabase/migrations`, or `supabase` itself.
pub fn supabase(folder: &Folder) -> Ordered<'_> {
    let inner = if folder.inside("migrations/").next().is_some() {
        "migrations/"
    } else {
        ""
    };
    let mut files: Vec<_> = folder
        .inside(inner)
        .filter(|file| number(file).is_some())
        .collect();
    // Until December 2021 a project began with a dump of Supabase's own schemas.
    let is_old_start = |version: &str| version.len() == 14 && version < "20211209000000";
    if files
        .first()
        .and_then(|file| file.name().strip_suffix("_init.sql"))
        .is_some_and(is_old_start)
    {
        files.remove(0);
    }
    Ok(folder.file("roles.sql").into_iter().chain(files).collect())
}

/// Play runs `1.sql`, `2.sql` and so on, until one is missing.
pub fn play(folder: &Folder) -> Ordered<'_> {
    let files = by_version(folder.top(), |file| {
        VersionNumber::parse(file.stem()).filter(|number| !number.is_zero())
    })?;
    let in_sequence = files
        .into_iter()
        .zip(1_usize..)
        .take_while(|(file, n)| file.stem().parse() == Ok(*n));
    Ok(in_sequence.map(|(file, _)| file).collect())
}

/// MyBatis starts with `bootstrap.sql`, which has the tables that were there before the first migration.
pub fn mybatis(folder: &Folder) -> Ordered<'_> {
    Ok(folder
        .file("bootstrap.sql")
        .into_iter()
        .chain(by_number(folder)?)
        .collect())
}

/// Sqitch's plan, and the path from the folder to the scripts: `schema` names the project, or its `deploy` folder.
pub fn sqitch_plan(folder: &Folder) -> Option<(&str, &'static str)> {
    let above = folder
        .list("../sqitch.plan")
        .filter(|_| folder.is_at("deploy"));
    folder
        .list("sqitch.plan")
        .map(|plan| (plan, "deploy/"))
        .or(above.map(|plan| (plan, "")))
}

/// Sqitch runs the changes that its plan lists. Where a change is reworked, its earlier script is `name@tag.sql`.
pub fn sqitch(folder: &Folder) -> Ordered<'_> {
    let (plan, deploy) = sqitch_plan(folder).ok_or("there is no `sqitch.plan`")?;
    let lines = plan
        .lines()
        .map(|line| line.trim_start().trim_start_matches(['+', ' ']));
    let words = lines.filter_map(|line| line.split([' ', '\t', '[']).next());
    let words: Vec<_> = words
        .filter(|word| !word.is_empty() && !word.starts_with(['#', '%']))
        .collect();
    let (mut files, mut later) = (Vec::new(), HashMap::new());
    for (index, change) in words
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, word)| !word.starts_with('@'))
    {
        let file = match later.insert(change, index) {
            None => listed(folder, &format!("{deploy}{change}.sql"), "sqitch.plan")?,
            Some(rework) => {
                let tags = words[index..rework]
                    .iter()
                    .rev()
                    .filter(|word| word.starts_with('@'));
                let mut scripts =
                    tags.filter_map(|tag| folder.file(&format!("{deploy}{change}{tag}.sql")));
                scripts.next().ok_or(format!(
                    "`{change}` is reworked, and has no `{change}@TAG.sql`"
                ))?
            }
        };
        files.push(file);
    }
    files.reverse();
    Ok(files)
}

/// Graphile Migrate runs its usual hook for a new database, and then what is committed.
/// `current.sql` never reaches production.
pub fn graphile_migrate(folder: &Folder) -> Ordered<'_> {
    let inner = if folder.inside("committed/").next().is_some() {
        "committed/"
    } else {
        ""
    };
    let committed = by_version(folder.inside(inner), |file| {
        VersionNumber::leading(file.name())
    })?;
    Ok(folder
        .file("afterReset.sql")
        .into_iter()
        .chain(committed)
        .collect())
}

/// Without a runner, every file at any depth runs unless it undoes another.
pub fn plain(folder: &Folder) -> Ordered<'_> {
    let mut files: Vec<_> = folder
        .files
        .iter()
        .filter(|file| !undoes(file, folder))
        .collect();
    files.sort_by_cached_key(|file| natural_key(&file.path));
    Ok(files)
}

/// Whether `file` undoes a migration, as these do:
/// `down.sql`, `1.down.sql`, `1.undo.a.sql`, `1.rollback.sql`, and `1-down.sql` or `U1__a.sql` beside its twin.
pub fn undoes(file: &File, folder: &Folder) -> bool {
    let stem = file.stem().to_lowercase();
    let parent = file.path.strip_suffix(file.name()).unwrap_or_default();
    let twins = [
        file.path
            .strip_suffix("down.sql")
            .map(|start| format!("{start}up.sql")),
        file.name()
            .strip_prefix('U')
            .filter(|rest| rest.contains("__"))
            .map(|rest| format!("{parent}V{rest}")),
    ];
    stem == "down"
        || stem
            .split('.')
            .skip(1)
            .any(|part| matches!(part, "down" | "undo" | "rollback"))
        || twins
            .iter()
            .flatten()
            .any(|twin| folder.file(twin).is_some())
}
