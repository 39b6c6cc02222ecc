//! What a login may read, in few words.

use std::collections::{BTreeMap, HashMap};

use toolwright_plan::{Driver, SchemaComment};

use super::complaint::bare;
use super::{Question, Reader};
use crate::source::word_index::WordIndex;
use crate::value::Datum;
use crate::{Error, Result};

/// A schema with no more tables than this is given whole, if it fits. Joins need tables that no search would find.
const FEW_TABLES: usize = 30;
/// How many of the tables that a search finds are described.
const FOUND_TABLES: usize = 12;
/// The room for the tables that are described, and for the names of the others.
const DESCRIBED_BYTES: usize = 24 << 10;
const NAMES_BYTES: usize = 8 << 10;
/// How much of a comment is given.
const COMMENT_BYTES: usize = 300;

/// Each name is as a statement must write it.
pub(super) struct Schema {
    driver: Driver,
    pub tables: Vec<Relation>,
}

/// A table or a view.
pub(super) struct Relation {
    pub name: String,
    is_view: bool,
    comment: String,
    pub columns: Vec<Column>,
    keys: Vec<Key>,
}

pub(super) struct Column {
    pub name: String,
    ty: String,
    is_nullable: bool,
    comment: String,
}

#[derive(Default)]
struct Key {
    /// `primary key`, `unique` or `foreign key`.
    sort: String,
    columns: Vec<String>,
    /// Of a foreign key: the table, and its columns if the key names them.
    target: String,
    target_columns: Vec<String>,
}

impl Schema {
    /// Asks the catalog, under the terms of `question`.
    pub async fn read(reader: &dyn Reader, question: &Question) -> Result<Self> {
        let [columns, keys] = reader.catalog_queries().map(|sql| Question {
            sql: sql.to_owned(),
            ..question.clone()
        });
        let unreadable = |complaint: super::Complaint| -> Error { complaint.error };
        let mut schema = Self {
            driver: reader.driver(),
            tables: Vec::new(),
        };
        for row in reader.ask(&columns).await.map_err(unreadable)?.into_texts() {
            schema.add_column(row);
        }
        if let Some(allowed) = &question.tables {
            let is_allowed = |table: &Relation| {
                let mut names = allowed.iter();
                names.any(|name| name.eq_ignore_ascii_case(table.name.trim_matches('"')))
            };
            schema.tables.retain(is_allowed);
        }
        schema.add_keys(reader.ask(&keys).await.map_err(unreadable)?.into_texts());
        Ok(schema)
    }

    /// Takes a row of the first catalog query, which has each table's columns together and in order.
    fn add_column(&mut self, row: Vec<String>) {
        let Ok([table, sort, table_comment, name, ty, nulls, comment]) = <[_; 7]>::try_from(row)
        else {
            return;
        };
        if self.tables.last().is_none_or(|last| last.name != table) {
            self.tables.push(Relation {
                name: table,
                is_view: sort == "view",
                comment: table_comment,
                columns: Vec::new(),
                keys: Vec::new(),
            });
        }
        if let Some(table) = self.tables.last_mut() {
            table.columns.push(Column {
                name,
                ty,
                is_nullable: nulls == "null",
                comment,
            });
        }
    }

    /// Takes the rows of the second catalog query, one for each column of each key, in order.
    fn add_keys(&mut self, rows: impl Iterator<Item = Vec<String>>) {
        let mut keys: BTreeMap<(String, String), Key> = BTreeMap::new();
        for row in rows {
            let Ok([table, id, sort, column, target, target_column]) = <[_; 6]>::try_from(row)
            else {
                continue;
            };
            let key = keys.entry((table, id)).or_default();
            (key.sort, key.target) = (sort, target);
            key.columns.push(column);
            key.target_columns
                .extend(Some(target_column).filter(|name| !name.is_empty()));
        }
        let indexes = self.indexes();
        for ((table, _), key) in keys {
            // A key must not tell of a table or a column that the login cannot read.
            let has_all = |table: &str, names: &[String]| {
                indexes.get(table).is_some_and(|index| {
                    let columns = &self.tables[*index].columns;
                    names.iter().all(|name| {
                        columns
                            .iter()
                            .any(|own| own.name.eq_ignore_ascii_case(name))
                    })
                })
            };
            if has_all(&table, &key.columns)
                && (key.target.is_empty() || has_all(&key.target, &key.target_columns))
            {
                self.tables[indexes[&table]].keys.push(key);
            }
        }
    }

    fn indexes(&self) -> HashMap<String, usize> {
        let tables = self.tables.iter().enumerate();
        tables
            .map(|(index, table)| (table.name.clone(), index))
            .collect()
    }

    pub fn with_comments(mut self, comments: &[SchemaComment]) -> Self {
        for SchemaComment {
            table,
            column,
            text,
        } in comments
        {
            let mut tables = self.tables.iter_mut();
            let Some(table) = tables.find(|own| bare(&own.name) == table) else {
                continue;
            };
            match table
                .columns
                .iter_mut()
                .find(|own| bare(&own.name) == column)
            {
                Some(own) => own.comment.clone_from(text),
                None if column.is_empty() => table.comment.clone_from(text),
                None => {}
            }
        }
        self
    }

    /// The schema tool's result: the tables that suit `search` first.
    pub fn describe(&self, search: &str) -> Datum {
        let found = self.find(search);
        let mut chosen = found.clone();
        let has_search = !search.trim().is_empty();
        if has_search && self.tables.len() > FEW_TABLES {
            chosen.truncate(FOUND_TABLES);
            chosen.extend(self.joined_to(&chosen));
        } else {
            chosen.extend(0..self.tables.len());
        }
        let mut is_given = vec![false; self.tables.len()];
        let (mut described, mut bytes) = (Vec::new(), 0);
        for index in chosen {
            if is_given[index] {
                continue;
            }
            let text = self.tables[index].to_text();
            bytes += text.len();
            if bytes > DESCRIBED_BYTES && !described.is_empty() {
                break;
            }
            described.push(Datum::Text(text));
            is_given[index] = true;
        }

        let left_out = self.tables.len() - described.len();
        let (mut names, mut bytes) = (Vec::new(), 0);
        for index in found.into_iter().chain(0..self.tables.len()) {
            let name = &self.tables[index].name;
            if bytes < NAMES_BYTES && !std::mem::replace(&mut is_given[index], true) {
                bytes += name.len() + r#""","#.len();
                names.push(Datum::Text(name.clone()));
            }
        }
        let (names, note) = if left_out > 0 {
            let note = format!(
                "{left_out} more tables are not described. Name one in `search`, or give other words."
            );
            (Datum::List(names), Datum::Text(note))
        } else if self.tables.is_empty() {
            (
                Datum::Null,
                Datum::Text(
                    "No table can be read. The operator must grant the login `SELECT` on some."
                        .to_owned(),
                ),
            )
        } else {
            (Datum::Null, Datum::Null)
        };
        let database = Datum::Text(self.driver.to_string());
        Datum::Record(vec![database, Datum::List(described), names, note])
    }

    /// The tables that have a word of `search`, the best first. One that it names comes before all others.
    fn find(&self, search: &str) -> Vec<usize> {
        if search.trim().is_empty() {
            return Vec::new();
        }
        let mut words = WordIndex::default();
        for table in &self.tables {
            let columns = table.columns.iter();
            let texts = columns.flat_map(|column| [&*column.name, &*column.comment]);
            words.add(&table.name, texts.chain([&*table.comment]));
        }
        let named: Vec<_> = search.split([' ', ',']).map(bare).collect();
        let mut found = words.rank(search);
        found.sort_by_cached_key(|index| {
            let name = bare(&self.tables[*index].name);
            !named.iter().any(|word| word.eq_ignore_ascii_case(name))
        });
        found
    }

    /// The tables that the foreign keys of `tables` lead to.
    fn joined_to(&self, tables: &[usize]) -> Vec<usize> {
        let indexes = self.indexes();
        let keys = tables.iter().flat_map(|index| &self.tables[*index].keys);
        keys.filter_map(|key| indexes.get(&key.target).copied())
            .collect()
    }
}

impl Relation {
    /// Such as `album(id integer primary key, artist_id integer null references artist(id) /* Who made it */)`.
    fn to_text(&self) -> String {
        let mut parts = Vec::new();
        for column in &self.columns {
            let mut words = vec![column.name.clone(), column.ty.clone()];
            if column.is_nullable {
                words.push("null".to_owned());
            }
            for key in self
                .keys
                .iter()
                .filter(|key| key.columns == [&*column.name])
            {
                words.push(key.reference().unwrap_or_else(|| key.sort.clone()));
            }
            words.extend(remark(&column.comment));
            words.retain(|word| !word.is_empty());
            parts.push(words.join(" "));
        }
        for key in self.keys.iter().filter(|key| key.columns.len() > 1) {
            let mut words = vec![format!("{} ({})", key.sort, key.columns.join(", "))];
            words.extend(key.reference());
            parts.push(words.join(" "));
        }
        let sort = if self.is_view { "view " } else { "" };
        let mut words = vec![format!("{sort}{}({})", self.name, parts.join(", "))];
        words.extend(remark(&self.comment));
        words.join(" ")
    }
}

impl Key {
    fn reference(&self) -> Option<String> {
        let Self { target, .. } = self;
        match self.target_columns.join(", ") {
            _ if target.is_empty() => None,
            columns if columns.is_empty() => Some(format!("references {target}")),
            columns => Some(format!("references {target}({columns})")),
        }
    }
}

/// A comment on one line.
fn remark(comment: &str) -> Option<String> {
    let text = comment.split_whitespace().collect::<Vec<_>>().join(" ");
    let end = text.floor_char_boundary(COMMENT_BYTES);
    let more = if end < text.len() { ".." } else { "" };
    (end > 0).then(|| format!("/* {}{more} */", &text[..end]))
}
