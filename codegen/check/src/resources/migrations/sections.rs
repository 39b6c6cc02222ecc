//! The parts of a migration that run. What does not is blanked, so that all else keeps its place in the file.

use std::ops::Range;

use toolwright_plan::Driver;

use super::folder::File;
use crate::input::tree::blanks;

/// How a runner marks the parts of a file.
pub struct Sections {
    /// What a comment line marks.
    marker: fn(&str) -> Option<Marker>,
    /// Whether its markers are words that any comment might be, and so count only after an `Up`.
    needs_up: bool,
    /// Turns what else is the runner's own into SQL of the same length.
    to_sql: fn(&mut String, Driver),
}

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    /// What follows runs.
    Up,
    /// What follows does not.
    Down,
}

const BASE: Sections = Sections {
    marker: |_| None,
    needs_up: false,
    to_sql: |_, _| {},
};

pub const GOOSE: Sections = Sections {
    marker: |line| direction_after(line, "+goose"),
    to_sql: |sql, _| end_statements_at("-- +goose StatementEnd", sql, false),
    ..BASE
};

pub const DBMATE: Sections = Sections {
    marker: |line| direction_after(line, "migrate:"),
    ..BASE
};

pub const SQL_MIGRATE: Sections = Sections {
    marker: |line| direction_after(line, "+migrate"),
    to_sql: sql_migrate_to_sql,
    ..BASE
};

pub const TERN: Sections = Sections {
    marker: |line| {
        line.contains("---- create above / drop below ----")
            .then_some(Marker::Down)
    },
    ..BASE
};

/// A file that starts with `-- atlas:txtar` holds several, each after a line such as `-- down.sql --`.
pub const ATLAS: Sections = Sections {
    marker: |line| match line.strip_prefix("-- ")? {
        "atlas:txtar" | "migration.sql --" => Some(Marker::Up),
        other => other.ends_with(".sql --").then_some(Marker::Down),
    },
    needs_up: true,
    to_sql: |sql, _| replace_delimiters("atlas:delimiter", sql),
};

/// On MySQL a comment needs a blank after its dashes, so there the mark must always go.
pub const DRIZZLE: Sections = Sections {
    marker: |line| (line == BREAKPOINT).then_some(Marker::Up),
    to_sql: |sql, driver| end_statements_at(BREAKPOINT, sql, driver == Driver::Mysql),
    ..BASE
};

pub const BREAKPOINT: &str = "--> statement-breakpoint";

pub const PLAY: Sections = Sections {
    marker: |line| {
        let downs = line.contains("!Downs").then_some(Marker::Down);
        line.contains("!Ups").then_some(Marker::Up).or(downs)
    },
    to_sql: play_to_sql,
    ..BASE
};

pub const MYBATIS: Sections = Sections {
    marker: |line| {
        let rest = line.strip_prefix("--")?.trim_start().strip_prefix("//")?;
        rest.contains("@UNDO").then_some(Marker::Down)
    },
    to_sql: mybatis_to_sql,
    ..BASE
};

/// `-- Up` and `-- Down`, perhaps with the word `Migration`.
pub const UP_AND_DOWN: Sections = Sections {
    marker: |line| match line
        .strip_prefix("--")?
        .split_whitespace()
        .collect::<Vec<_>>()[..]
    {
        [word] => direction(word),
        [word, last] if last.eq_ignore_ascii_case("migration") => direction(word),
        _ => None,
    },
    needs_up: true,
    ..BASE
};

impl Sections {
    /// Each marker of `file`, after the byte at which its line starts.
    fn markers<'a>(&self, file: &'a File) -> impl Iterator<Item = (usize, Marker)> + 'a {
        let (marker, needs_up) = (self.marker, self.needs_up);
        let all = file
            .comments()
            .filter_map(move |(start, line)| Some((start, marker(line)?)));
        all.skip_while(move |(_, marker)| needs_up && *marker == Marker::Down)
    }

    /// Whether `file` is marked in this way.
    pub fn are_in(&self, file: &File) -> bool {
        self.markers(file)
            .any(|(_, marker)| !self.needs_up || marker == Marker::Down)
    }

    /// The SQL of `file` that runs.
    pub fn sql(&self, file: &File, driver: Driver) -> String {
        let text = file.text();
        let mut sql = String::with_capacity(text.len());
        let mut current = Marker::Up;
        for (end, next) in self.markers(file).chain([(text.len(), Marker::Up)]) {
            let part = &text[sql.len()..end];
            match current {
                Marker::Up => sql.push_str(part),
                Marker::Down => sql.push_str(&blanks(part)),
            }
            current = next;
        }
        (self.to_sql)(&mut sql, driver);
        sql
    }
}

fn direction(word: &str) -> Option<Marker> {
    let down = word.eq_ignore_ascii_case("down").then_some(Marker::Down);
    word.eq_ignore_ascii_case("up")
        .then_some(Marker::Up)
        .or(down)
}

/// The direction in a line such as `-- +goose Up`, where `lead` is `+goose`.
fn direction_after(line: &str, lead: &str) -> Option<Marker> {
    let (start, rest) = line
        .strip_prefix("--")?
        .trim_start()
        .split_at_checked(lead.len())?;
    direction(rest.split_whitespace().next()?).filter(|_| start.eq_ignore_ascii_case(lead))
}

fn put_semicolon(sql: &mut String, range: Range<usize>) {
    sql.replace_range(range.clone(), &format!("{:1$}", ";", range.len()));
}

/// Puts a semicolon in the place of each `mark` that stands between two statements without one, or of `every` mark.
fn end_statements_at(mark: &str, sql: &mut String, every: bool) {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("--");
    let starts: Vec<_> = sql.match_indices(mark).map(|(start, _)| start).collect();
    for start in starts {
        let end = start + mark.len();
        let is_open = sql[..start]
            .lines()
            .rfind(is_code)
            .is_some_and(|line| !line.trim_end().ends_with(';'));
        if every || (is_open && sql[end..].lines().any(|line| is_code(&line))) {
            put_semicolon(sql, start..end);
        }
    }
}

/// Puts a semicolon at the end of each line that ends with the delimiter which a comment has named after `word`.
fn replace_delimiters(word: &str, sql: &mut String) {
    let (mut start, mut delimiter, mut ends) = (0, ";", Vec::new());
    for line in sql.split_inclusive('\n') {
        let is_comment = ["--", "//"]
            .iter()
            .any(|lead| line.trim_start().starts_with(lead));
        match line.split_once(word).filter(|_| is_comment) {
            Some((_, rest)) => {
                delimiter = Some(rest.trim())
                    .filter(|rest| !rest.is_empty())
                    .unwrap_or(";")
            }
            None if delimiter != ";" && line.trim_end().ends_with(delimiter) => {
                let end = start + line.trim_end().len();
                ends.push(end - delimiter.len()..end);
            }
            None => {}
        }
        start += line.len();
    }
    ends.into_iter().for_each(|end| put_semicolon(sql, end));
}

/// Blanks each line that is `unwanted`, which is given the byte at which the line starts and its trimmed text.
fn blank_lines(sql: &mut String, unwanted: impl Fn(usize, &str) -> bool) {
    let mut kept = String::with_capacity(sql.len());
    for line in sql.split_inclusive('\n') {
        if unwanted(kept.len(), line.trim()) {
            kept.push_str(&blanks(line));
        } else {
            kept.push_str(line);
        }
    }
    *sql = kept;
}

/// sql-migrate drops all before its first marker.
fn sql_migrate_to_sql(sql: &mut String, _: Driver) {
    let head = sql.find("-- +migrate Up").unwrap_or(0);
    blank_lines(sql, |start, line| start < head && !line.starts_with("--"));
    end_statements_at("-- +migrate StatementEnd", sql, false);
}

/// MyBatis takes a line that starts with `//` for a comment.
fn mybatis_to_sql(sql: &mut String, _: Driver) {
    replace_delimiters("@DELIMITER", sql);
    blank_lines(sql, |_, line| {
        line.starts_with("//") || line.starts_with("--//")
    });
}

/// Play drops all before its first marker, which may start with `#`, and has `;;` for a semicolon that ends nothing.
fn play_to_sql(sql: &mut String, driver: Driver) {
    let head = sql.find("!Ups").unwrap_or(0);
    blank_lines(sql, |start, line| {
        let is_comment =
            line.starts_with("--") || (driver == Driver::Mysql && line.starts_with('#'));
        let is_marker = line.starts_with('#') && line.contains("!Ups");
        (start < head || is_marker) && !is_comment
    });
    *sql = sql.replace(";;", "; ");
}
