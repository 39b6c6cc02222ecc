//! Asks PostgreSQL about statements, without running them.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toolwright_plan::policies::{Findings, Reach};
use toolwright_plan::{Piece, ServerVersion, Setting, Verb};

use super::catalog::Catalog;
use super::link::{Described, DescribedColumn, Link, LinkError, ServerError};
use super::tree::Node;
use super::{access, convert, nulls, policies, stores, supabase};
use crate::engine::lock::{ServerField, ServerType};
use crate::engine::server::{Insight, Origin, Prepared, PreparedColumn, Refusal, Server};
use crate::report::suggest::did_you_mean;

const TYPE: &str = "\
    SELECT format_type(oid, NULL) AS name, typname AS bare, typbasetype::int8 AS base,
           CASE typcategory WHEN 'A' THEN typelem::int8 ELSE 0 END AS item,
           ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = pg_type.oid ORDER BY enumsortorder) AS labels,
           ARRAY(SELECT json_build_array(attname, atttypid::int8) FROM pg_attribute
                 WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS fields
    FROM pg_type WHERE oid = $1::text::oid";

const CATALOG_TYPE: &str = "\
    SELECT nspname || '.' || typname FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1::text::oid";

#[derive(Deserialize)]
struct TypeRow {
    name: String,
    bare: String,
    base: u32,
    item: u32,
    labels: Vec<String>,
    fields: Vec<(String, u32)>,
}

/// Only a volatile function can write. A few of the built-in ones are volatile for another reason.
const MAY_WRITE: &str = "\
    SELECT proname::text FROM pg_proc
    WHERE lower(proname) IN (SELECT json_array_elements_text($1::text::json)) AND provolatile = 'v'
      AND proname NOT IN ('random', 'clock_timestamp', 'gen_random_uuid', 'pg_sleep', 'system', 'bernoulli')";

const TABLES: &str = "\
    SELECT relname::text FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_table_is_visible(oid) ORDER BY 1";

/// A rule, a domain, or a trigger before each row's insert (type 7) may give a column its value.
/// `attidentity` is read through JSON, since versions before 10 lack it.
const REQUIRED: &str = "\
    WITH RECURSIVE family (member) AS (
        SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = member)
    SELECT attname::text FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = $1::text::regclass AND relkind IN ('r', 'p') AND NOT relhasrules AND attnum > 0
      AND NOT attisdropped AND attnotnull AND NOT atthasdef AND typdefault IS NULL
      AND coalesce(row_to_json(a) ->> 'attidentity', '') = ''
      AND NOT EXISTS (SELECT FROM pg_trigger, family WHERE tgrelid = member AND tgtype & 7 = 7)
    ORDER BY attnum";

const REFERENCES: &str = "\
    SELECT json_build_array(t.relname || '.' || a.attname, ft.relname || '.' || fa.attname)::text
    FROM pg_constraint CROSS JOIN unnest(conkey, confkey) AS k (own, other)
    JOIN pg_class t ON t.oid = conrelid JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, own)
    JOIN pg_class ft ON ft.oid = confrelid JOIN pg_attribute fa ON (fa.attrelid, fa.attnum) = (confrelid, other)
    WHERE contype = 'f'";

const PARAMETER_TYPES: &str = "\
    SELECT t::oid::text FROM pg_prepared_statements, unnest(parameter_types) WITH ORDINALITY AS u (t, n)
    WHERE name = 'toolwright_types' ORDER BY n";

const TYPE_NAMES: &str = "\
    SELECT format_type(t::oid, NULL) FROM json_array_elements_text($1::text::json) WITH ORDINALITY AS u (t, n) ORDER BY n";

const FUNCTION_BODY: &str = "SELECT prosqlbody::text FROM pg_proc WHERE proname = 'toolwright_tree' AND pronamespace = pg_my_temp_schema()";

const UNDEFINED_TABLE: &str = "42P01";

/// A conflict target with no index, a join or a lock that cannot be done, and a relation that cannot be changed.
/// Planning can also fail for reasons of this session's, such as its privileges or a setting that it lacks.
const UNPLANNABLE: [&str; 3] = ["42P10", "0A000", "42809"];

/// A connection to PostgreSQL, and what it has told of its catalog.
pub struct Session {
    pub(super) link: Box<dyn Link>,
    pub(super) catalog: Catalog,
    types: HashMap<u32, ServerType>,
    catalog_types: HashMap<u32, String>,
    pub(super) walks: HashMap<Reach, Findings>,
    version: Option<ServerVersion>,
}

/// For a failure that is not the statement's.
pub(super) fn lost(error: LinkError) -> Refusal {
    Refusal::Lost(error.into_message())
}

fn from_json<T: DeserializeOwned>(rows: &[String]) -> Result<Vec<T>, Refusal> {
    let parsed: Result<_, _> = rows.iter().map(|row| serde_json::from_str(row)).collect();
    parsed.map_err(|error| Refusal::Lost(format!("its catalog cannot be read: {error}")))
}

/// The arguments of an `EXECUTE` that has NULL for each marker.
pub(super) fn null_arguments(markers: usize) -> String {
    if markers == 0 {
        String::new()
    } else {
        format!("({})", vec!["NULL"; markers].join(", "))
    }
}

impl Session {
    /// Asks through `link`.
    pub fn new(link: impl Link + 'static) -> Self {
        Self {
            link: Box::new(link),
            catalog: Catalog::default(),
            types: HashMap::new(),
            catalog_types: HashMap::new(),
            walks: HashMap::new(),
            version: None,
        }
    }

    /// Does `work` in a read-only transaction, which is then undone.
    pub(super) fn in_transaction<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Link) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        let begin = self.link.begin();
        self.link.execute(&begin)?;
        let answer = work(&mut *self.link);
        let ended = self.link.execute("ROLLBACK");
        answer.and_then(|answer| ended.map(|()| answer))
    }

    fn ask<T>(
        &mut self,
        question: impl FnOnce(&mut dyn Link) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        if self.link.is_pooled() {
            self.in_transaction(question)
        } else {
            question(&mut *self.link)
        }
    }

    /// Runs a statement outside any transaction. The error is the server's message.
    pub fn execute(&mut self, sql: &str) -> Result<(), String> {
        self.link.execute(sql).map_err(LinkError::into_message)
    }

    pub(super) fn texts(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<String>, Refusal> {
        self.ask(|link| link.query(sql, arguments)).map_err(lost)
    }

    /// The rows of a query whose arguments are text, each read from a JSON object of its columns.
    pub(super) fn rows<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        arguments: &[&str],
    ) -> Result<Vec<T>, Refusal> {
        from_json(&self.texts(
            &format!("SELECT row_to_json(r)::text FROM ({sql}) AS r"),
            arguments,
        )?)
    }

    /// The same, each read from a JSON array of its columns.
    pub fn tuples<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        arguments: &[&str],
    ) -> Result<Vec<T>, String> {
        let tuple = "SELECT json_agg(value)::text FROM json_each(row_to_json(r))";
        let rows =
            self.ask(|link| link.query(&format!("SELECT ({tuple}) FROM ({sql}) AS r"), arguments));
        let rows = rows.map_err(LinkError::into_message)?;
        rows.iter()
            .map(|row| serde_json::from_str(row).map_err(|error| error.to_string()))
            .collect()
    }

    fn server_type(&mut self, oid: u32) -> Result<ServerType, Refusal> {
        if let Some(known) = self.types.get(&oid) {
            return Ok(known.clone());
        }
        let row: Option<TypeRow> = self.rows(TYPE, &[&oid.to_string()])?.pop();
        let row = row.ok_or_else(|| Refusal::Lost("a type was dropped meanwhile".to_owned()))?;
        let ty = if row.base != 0 {
            self.server_type(row.base)?
        } else if row.item != 0 && row.bare.starts_with('_') {
            let item = self.server_type(row.item)?;
            ServerType {
                name: item.name + "[]",
                ..item
            }
        } else {
            let mut fields = Vec::new();
            for (name, oid) in row.fields {
                fields.push(ServerField {
                    name,
                    ty: self.server_type(oid)?,
                });
            }
            // It is the same type in whichever schema its extension was installed.
            ServerType {
                name: if row.bare == "citext" {
                    row.bare
                } else {
                    row.name
                },
                values: row.labels,
                fields,
            }
        };
        self.types.insert(oid, ty.clone());
        Ok(ty)
    }

    fn catalog_type(&mut self, oid: u32) -> Result<String, Refusal> {
        if !self.catalog_types.contains_key(&oid) {
            let name = self.texts(CATALOG_TYPE, &[&oid.to_string()])?.pop();
            let name =
                name.ok_or_else(|| Refusal::Lost("a type was dropped meanwhile".to_owned()))?;
            self.catalog_types.insert(oid, name);
        }
        Ok(self.catalog_types[&oid].clone())
    }

    fn origin(&mut self, (table, number): (u32, i16)) -> Result<Option<Origin>, Refusal> {
        if table == 0 {
            return Ok(None);
        }
        let table = self.table(table.into())?;
        let not_null = table.not_null.contains(&number.into());
        Ok(table.column(number.into()).map(|name| Origin {
            table: table.name.clone(),
            column: name.clone(),
            not_null,
            scale: table.scale(number.into()),
        }))
    }

    /// The server's complaint about `sql`, with a suggestion for a table's name.
    pub(super) fn refusal(&mut self, sql: &str, error: LinkError) -> Refusal {
        let error = match error {
            LinkError::Refused(error) if !error.is_about_server() => error,
            other => return lost(other),
        };
        let offset = error.offset(sql);
        let stand_in = supabase::blame(&mut *self.link, &error);
        let ServerError {
            code,
            mut message,
            advice: mut hint,
            ..
        } = error;
        message.extend(stand_in.map(|clause| format!("; {clause}")));
        if let (None, UNDEFINED_TABLE, Some(name)) =
            (&hint, code.as_str(), message.split('"').nth(1))
        {
            let tables = self.texts(TABLES, &[]).unwrap_or_default();
            let exact = tables
                .iter()
                .find(|table| table.eq_ignore_ascii_case(name) && *table != name);
            hint = match exact {
                Some(table) if *table == table.to_lowercase() => {
                    Some(format!("did you mean `{table}`?"))
                }
                Some(table) => Some(format!("did you mean `\"{table}\"`?")),
                None => did_you_mean(name, tables.iter().map(String::as_str)),
            };
        }
        Refusal::Invalid {
            message,
            offset,
            hint,
        }
    }

    fn parameter_types(&mut self, sql: &str) -> Result<Vec<u32>, LinkError> {
        let types = self.ask(|link| {
            link.execute(&format!("PREPARE toolwright_types AS {sql}"))?;
            let types = link.query(PARAMETER_TYPES, &[]);
            link.execute("DEALLOCATE toolwright_types").and(types)
        })?;
        Ok(types.iter().filter_map(|oid| oid.parse().ok()).collect())
    }

    /// The parse tree of a valid statement, if the server shows it.
    fn tree(&mut self, sql: &str) -> Result<Option<Node>, Refusal> {
        let text = match self.link.logged_tree(sql) {
            Ok(None) => self.tree_of_function(sql),
            logged => logged,
        };
        match text {
            Ok(text) => Ok(text.and_then(|text| Node::query(&text))),
            Err(LinkError::Refused(error)) if !error.is_about_server() => Ok(None),
            Err(error) => Err(lost(error)),
        }
    }

    /// From version 14 on, a function's body is stored as its tree. This one is never called, and never committed.
    fn tree_of_function(&mut self, sql: &str) -> Result<Option<String>, LinkError> {
        let types = serde_json::json!(self.parameter_types(sql)?).to_string();
        let begin = self.link.begin().replacen("READ ONLY", "READ WRITE", 1);
        let body = self.link.execute(&begin).and_then(|()| {
            let types = self.link.query(TYPE_NAMES, &[&types])?.join(", ");
            self.link.execute(&format!(
                "CREATE FUNCTION pg_temp.toolwright_tree({types}) RETURNS void LANGUAGE sql BEGIN ATOMIC {sql}; END"
            ))?;
            self.link.query(FUNCTION_BODY, &[])
        });
        self.link.execute("ROLLBACK")?;
        Ok(body?.pop())
    }

    /// Describes a statement that the driver cannot. As a common table, its columns' types are in the tree.
    fn describe_by_tree(&mut self, sql: &str) -> Result<Described, Refusal> {
        let pieces = convert::wrap(vec![Piece::Text(sql.to_owned())], Verb::Write, "1");
        let mut wrapped =
            toolwright_plan::Rendered::new(&pieces, toolwright_plan::Driver::Postgres, &|_| 0).text;
        // A write with no `RETURNING` cannot be selected from.
        wrapped.truncate(wrapped.rfind(" FROM ").unwrap_or(wrapped.len()));
        let Some(tree) = self.tree(&wrapped)? else {
            return Err(Refusal::Invalid {
                message: "the statement has a multirange, which this connection cannot describe"
                    .to_owned(),
                offset: None,
                hint: Some("cast it to `text`, or give the datasource a `schema`".to_owned()),
            });
        };
        let table = tree.numbered("cteList", tree.list("cteList").len() as i64);
        let query = table.get("ctequery");
        let entries = query.list(if query.has("returningList") {
            "returningList"
        } else {
            "targetList"
        });
        // A list of numbers starts with a letter for their kind.
        let types = table.list("ctecoltypes").iter().skip(1);
        let column = |(entry, ty): (&Node, &Node)| DescribedColumn {
            name: entry.word("resname").to_owned(),
            ty: ty.text().parse().unwrap_or(0),
            origin: (
                entry.number("resorigtbl") as u32,
                entry.number("resorigcol") as i16,
            ),
        };
        let columns = entries.iter().zip(types).map(column).collect();
        Ok(Described {
            params: self.parameter_types(sql).map_err(lost)?,
            columns,
        })
    }
}

impl Server for Session {
    fn version(&mut self) -> Option<ServerVersion> {
        if self.version.is_none() {
            let said = self
                .texts("SELECT current_setting('server_version')", &[])
                .ok()?;
            self.version = ServerVersion::of_postgres(said.first()?);
        }
        self.version
    }

    fn prepare(&mut self, sql: &str) -> Result<Prepared, Refusal> {
        let described = match self.ask(|link| link.describe(sql)) {
            Ok(Some(described)) => described,
            Ok(None) => self.describe_by_tree(sql)?,
            Err(error) => return Err(self.refusal(sql, error)),
        };
        let mut prepared = Prepared {
            params: Vec::new(),
            catalog_types: Vec::new(),
            columns: Vec::new(),
        };
        for oid in described.params {
            prepared.params.push(self.server_type(oid)?);
            prepared.catalog_types.push(self.catalog_type(oid)?);
        }
        for DescribedColumn { name, ty, origin } in described.columns {
            prepared.columns.push(PreparedColumn {
                name,
                ty: self.server_type(ty)?,
                origin: self.origin(origin)?,
            });
        }
        Ok(prepared)
    }

    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal> {
        // Planning may call a stable function, which the transaction keeps from writing.
        let planned = self.in_transaction(|link| {
            // A plan for these very NULLs could fail where one for any arguments does not.
            link.execute("SET LOCAL plan_cache_mode = force_generic_plan")?;
            link.execute(&format!("PREPARE toolwright_plan AS {sql}"))?;
            let explain = format!(
                "SAVEPOINT s; EXPLAIN EXECUTE toolwright_plan{}",
                null_arguments(markers)
            );
            let explained = link.execute(&explain);
            link.execute("ROLLBACK TO s; DEALLOCATE toolwright_plan")?;
            Ok(explained)
        });
        match planned {
            Ok(Err(LinkError::Refused(error))) if UNPLANNABLE.contains(&error.code.as_str()) => {
                Err(Refusal::Invalid {
                    message: error.message,
                    offset: None,
                    hint: None,
                })
            }
            Ok(Err(LinkError::Lost(why))) | Err(LinkError::Lost(why)) => Err(Refusal::Lost(why)),
            _ => Ok(()),
        }
    }

    fn insight(&mut self, sql: &str) -> Result<Option<Insight>, Refusal> {
        let Some(tree) = self.tree(sql)? else {
            return Ok(None);
        };
        self.look_up(&tree)?;
        let mut insight = Insight {
            never_null: nulls::never_null(&tree, &self.catalog),
            relations: policies::relations(&tree, &self.catalog),
            ..Insight::default()
        };
        stores::find(&tree, &self.catalog, &mut insight);
        Ok(Some(insight))
    }

    fn required_columns(&mut self, table: &str) -> Result<Vec<String>, Refusal> {
        self.texts(REQUIRED, &[table])
    }

    /// PostgreSQL names a view's own column as the origin, and that is never `NOT NULL`.
    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }

    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal> {
        from_json(&self.texts(REFERENCES, &[])?)
    }

    fn access_warnings(
        &mut self,
        sql: &str,
        markers: usize,
        settings: &[(String, Setting)],
    ) -> Result<Vec<String>, Refusal> {
        match self.in_transaction(|link| access::warnings(link, sql, markers, settings)) {
            Err(LinkError::Lost(why)) => Err(Refusal::Lost(why)),
            // `PREPARE` takes no `CALL`, for one.
            warnings => Ok(warnings.unwrap_or_default()),
        }
    }

    fn follow(&mut self, reach: &Reach) -> Result<Option<Findings>, Refusal> {
        self.walk(reach).map(Some)
    }

    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal> {
        Ok(!self
            .texts(MAY_WRITE, &[&serde_json::json!(functions).to_string()])?
            .is_empty())
    }
}
