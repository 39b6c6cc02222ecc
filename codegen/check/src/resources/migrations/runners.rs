//! The table of migration runners.

use super::folder::{File, Folder};
use super::placeholders::PlaceholderSyntax;
use super::sections::{self, Sections};
use super::versions::{Ordered, numbered};
use super::{flyway, order};

/// A program that applies migrations.
pub struct Runner {
    /// What `migrations` calls it.
    pub name: &'static str,
    /// How a folder is recognised, apart from the markers of its `sections`.
    pub(super) sign: fn(&Folder) -> Sign,
    /// Which files run, and in what order.
    pub(super) order: fn(&Folder) -> Ordered<'_>,
    /// Which parts of a file run, if not all do.
    pub(super) sections: Option<Sections>,
    /// How its placeholders are written.
    pub(super) placeholders: &'static [PlaceholderSyntax],
    /// The table that it makes before the first migration, and that table's columns on PostgreSQL.
    pub(super) history: Option<(&'static str, &'static str)>,
    /// Whether each file starts with the session's first settings.
    pub(super) resets_session: bool,
}

/// How strongly a folder points to a runner. Only the runners with the strongest sign are considered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    /// Nothing suggests it.
    None,
    /// The files' names suit it, and others too.
    Suits,
    /// It has a file or a place of the runner's, which may be used with another's migrations.
    Companion,
    /// The migrations have the runner's own names or markers.
    Own,
}

impl Sign {
    fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::None }
    }
}

const BASE: Runner = Runner {
    name: "",
    sign: |_| Sign::None,
    order: order::by_number,
    sections: None,
    placeholders: &[],
    history: None,
    resets_session: false,
};

/// Every runner.
pub const RUNNERS: &[Runner] = &[
    Runner {
        name: "sqlx",
        sign: |folder| {
            Sign::Own
                .when(has_up_files(folder) && order::sqlx(folder).is_ok())
                .max(Sign::Suits)
        },
        order: order::sqlx,
        history: Some((
            "_sqlx_migrations",
            "version bigint PRIMARY KEY, description text NOT NULL, \
             installed_on timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP, success boolean NOT NULL, \
             checksum bytea NOT NULL, execution_time bigint NOT NULL",
        )),
        ..BASE
    },
    Runner {
        name: "diesel",
        sign: own_unless_numbered_files,
        order: order::diesel,
        history: Some((
            "__diesel_schema_migrations",
            "version varchar(50) PRIMARY KEY, run_on timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP",
        )),
        resets_session: true,
        ..BASE
    },
    Runner {
        name: "refinery",
        sign: |folder| own_unless_numbered_files(folder).when(!flyway::is_unmistakable(folder)),
        order: order::refinery,
        history: Some((
            "refinery_schema_history",
            "version int PRIMARY KEY, name varchar(255), applied_on varchar(255), checksum varchar(255)",
        )),
        ..BASE
    },
    Runner {
        name: "flyway",
        sign: |folder| own_unless_numbered_files(folder).when(flyway::has_versions(folder)),
        order: flyway::order,
        placeholders: &[PlaceholderSyntax::Dollar],
        history: Some((
            "flyway_schema_history",
            "installed_rank int PRIMARY KEY, version varchar(50), description varchar(200) NOT NULL, \
             type varchar(20) NOT NULL, script varchar(1000) NOT NULL, checksum int, \
             installed_by varchar(100) NOT NULL, installed_on timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP, \
             execution_time int NOT NULL, success boolean NOT NULL",
        )),
        resets_session: true,
        ..BASE
    },
    Runner {
        name: "goose",
        sections: Some(sections::GOOSE),
        placeholders: &[PlaceholderSyntax::Dollar, PlaceholderSyntax::Sigil('$')],
        history: Some((
            "goose_db_version",
            "id serial PRIMARY KEY, version_id bigint NOT NULL, is_applied boolean NOT NULL, \
             tstamp timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP",
        )),
        ..BASE
    },
    Runner {
        name: "dbmate",
        order: order::dbmate,
        sections: Some(sections::DBMATE),
        history: Some(("schema_migrations", "version varchar PRIMARY KEY")),
        ..BASE
    },
    Runner {
        name: "golang-migrate",
        sign: |folder| {
            let is_paired =
                |file: &File| file.stem().ends_with(".up") || file.stem().ends_with(".down");
            Sign::Own.when(numbered(folder).all(is_paired) && order::golang_migrate(folder).is_ok())
        },
        order: order::golang_migrate,
        history: Some((
            "schema_migrations",
            "version bigint PRIMARY KEY, dirty boolean NOT NULL",
        )),
        ..BASE
    },
    Runner {
        name: "sql-migrate",
        order: order::sql_migrate,
        sections: Some(sections::SQL_MIGRATE),
        history: Some((
            "gorp_migrations",
            "id text PRIMARY KEY, applied_at timestamptz",
        )),
        ..BASE
    },
    Runner {
        name: "tern",
        sign: |folder| {
            let includes = |file: &File| file.text().contains("{{ template \"");
            Sign::Own.when(folder.has("tern.conf") || folder.top().any(includes))
        },
        sections: Some(sections::TERN),
        placeholders: &[PlaceholderSyntax::Template],
        history: Some(("schema_version", "version int NOT NULL")),
        resets_session: true,
        ..BASE
    },
    Runner {
        name: "atlas",
        sign: |folder| {
            let is_own = folder.top().any(|file| file.has_comment("-- atlas:"));
            Sign::Own
                .when(is_own)
                .max(Sign::Companion.when(folder.has("atlas.sum")))
        },
        order: order::atlas,
        sections: Some(sections::ATLAS),
        history: Some((
            "atlas_schema_revisions.atlas_schema_revisions",
            "version varchar PRIMARY KEY, description varchar NOT NULL, type bigint NOT NULL DEFAULT 2, \
             applied bigint NOT NULL DEFAULT 0, total bigint NOT NULL DEFAULT 0, executed_at timestamptz NOT NULL, \
             execution_time bigint NOT NULL, error text, error_stmt text, hash varchar NOT NULL, \
             partial_hashes jsonb, operator_version varchar NOT NULL",
        )),
        ..BASE
    },
    Runner {
        name: "prisma",
        sign: |folder| {
            let is_own = folder.has("migration_lock.toml");
            Sign::Own
                .when(is_own)
                .max(own_unless_numbered_files(folder).when(!has_breakpoints(folder)))
        },
        order: order::prisma,
        history: Some((
            "_prisma_migrations",
            "id varchar(36) PRIMARY KEY, checksum varchar(64) NOT NULL, finished_at timestamptz, \
             migration_name varchar(255) NOT NULL, logs text, rolled_back_at timestamptz, \
             started_at timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP, applied_steps_count int NOT NULL DEFAULT 0",
        )),
        ..BASE
    },
    Runner {
        name: "drizzle",
        sign: |folder| {
            Sign::Own.when(folder.has(order::DRIZZLE_JOURNAL) || has_breakpoints(folder))
        },
        order: order::drizzle,
        sections: Some(sections::DRIZZLE),
        history: Some((
            "drizzle.__drizzle_migrations",
            "id serial PRIMARY KEY, hash text NOT NULL, created_at bigint",
        )),
        ..BASE
    },
    Runner {
        name: "supabase",
        sign: |folder| {
            let is_in_place = folder.is_at("supabase/migrations") || folder.is_at("supabase");
            Sign::Companion.when(
                is_in_place
                    || (folder.is_at("migrations")
                        && folder.has_saying("../config.toml", "project_id")),
            )
        },
        order: order::supabase,
        history: Some((
            "supabase_migrations.schema_migrations",
            "version text PRIMARY KEY, statements text[], name text",
        )),
        resets_session: true,
        ..BASE
    },
    Runner {
        name: "play",
        order: order::play,
        sections: Some(sections::PLAY),
        history: Some((
            "play_evolutions",
            "id int PRIMARY KEY, hash varchar(255) NOT NULL, applied_at timestamp NOT NULL, apply_script text, \
             revert_script text, state varchar(255), last_problem text",
        )),
        ..BASE
    },
    // Its own first migration makes its table.
    Runner {
        name: "mybatis",
        order: order::mybatis,
        sections: Some(sections::MYBATIS),
        placeholders: &[PlaceholderSyntax::Dollar],
        ..BASE
    },
    // Its tables are in a schema of their own, which migrations leave alone.
    Runner {
        name: "sqitch",
        sign: |folder| Sign::Own.when(order::sqitch_plan(folder).is_some()),
        order: order::sqitch,
        resets_session: true,
        ..BASE
    },
    Runner {
        name: "graphile-migrate",
        sign: |folder| {
            Sign::Own.when(
                folder
                    .files
                    .iter()
                    .any(|file| file.has_comment("--! Previous:")),
            )
        },
        order: order::graphile_migrate,
        placeholders: &[PlaceholderSyntax::Sigil(':')],
        history: Some((
            "graphile_migrate.migrations",
            "hash text PRIMARY KEY, previous_hash text, filename text NOT NULL, \
             date timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP",
        )),
        ..BASE
    },
    // Buffalo's and Ory's.
    Runner {
        name: "pop",
        sign: |folder| {
            Sign::Own.when(numbered(folder).any(|file| order::pop_dialect(file).is_some()))
        },
        order: order::pop,
        placeholders: &[PlaceholderSyntax::Template],
        history: Some(("schema_migration", "version varchar(48) PRIMARY KEY")),
        ..BASE
    },
    // Files that no runner applies, and the runners that need no more: Postgrator, db-migrate, node-pg-migrate.
    Runner {
        name: "plain",
        sign: |folder| {
            let undoes = |file: &File| order::undoes(file, folder) && !order::is_down_file(file);
            Sign::Own
                .when(folder.top().any(undoes) && !flyway::has_versions(folder))
                .max(Sign::Suits)
        },
        order: order::plain,
        sections: Some(sections::UP_AND_DOWN),
        placeholders: &[PlaceholderSyntax::Dollar, PlaceholderSyntax::Template],
        ..BASE
    },
];

pub(super) const PLAIN: &Runner = &RUNNERS[RUNNERS.len() - 1];

/// The words that `migrations` takes.
pub const NAMES: [&str; RUNNERS.len()] = {
    let mut names = [""; RUNNERS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = RUNNERS[index].name;
        index += 1;
    }
    names
};

impl Runner {
    /// The table in which it keeps its records, after its schema if it has one of its own.
    pub fn history_table(&self) -> Option<&'static str> {
        self.history.map(|(table, _)| table)
    }

    /// The runner that has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        RUNNERS.iter().find(|runner| runner.name == name)
    }
}

impl PartialEq for Runner {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Runner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

fn has_breakpoints(folder: &Folder) -> bool {
    folder
        .files
        .iter()
        .any(|file| file.text().contains(sections::BREAKPOINT))
}

fn has_up_files(folder: &Folder) -> bool {
    numbered(folder).any(|file| file.stem().ends_with(".up"))
}

/// For a runner that would pass over files such as `1_a.sql`, which another would run.
fn own_unless_numbered_files(folder: &Folder) -> Sign {
    if numbered(folder).next().is_none() {
        Sign::Own
    } else {
        Sign::Suits
    }
}
