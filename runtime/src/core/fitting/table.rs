//! A SQL tool's rows as a table, which names each column once.

use serde_json::{Value, json};
use toolwright_plan::{Kind, Type};

use super::members::{items, members};

/// The table for `json`, which is `{"rows": [..], "truncated": ..}` with rows of the type `row`.
pub(super) fn of_rows(json: &str, row: &Type) -> Option<String> {
    let result = members(json)?;
    let [(_, rows), (_, truncated)] = result[..] else {
        return None;
    };
    let rows: Vec<_> = items(rows)?
        .into_iter()
        .map(members)
        .collect::<Option<_>>()?;
    let columns: Vec<&str> = match &row.kind {
        Kind::Object(fields) => fields.iter().map(|field| field.name.as_str()).collect(),
        // A statement that was not checked has the same keys in each row.
        _ => rows
            .iter()
            .take(1)
            .flatten()
            .map(|(key, _)| key.as_str())
            .collect(),
    };
    let mut lists = Vec::with_capacity(rows.len());
    for row in &rows {
        let value_of = |column: &&str| match row.iter().find(|(key, _)| key == column) {
            Some((_, value)) => *value,
            None => "null",
        };
        let values: Vec<_> = columns.iter().map(value_of).collect();
        lists.push(format!("[{}]", values.join(",")));
    }
    Some(format!(
        r#"{{"columns":{},"rows":[{}],"truncated":{truncated}}}"#,
        json!(columns),
        lists.join(",")
    ))
}

/// The schema of that table, from the `schema` of the result that it is made of.
pub(crate) fn table_schema(schema: &Value) -> Value {
    let mut row = json!({"type": "array"});
    if let Value::Object(columns) = &schema["properties"]["rows"]["items"]["properties"] {
        let titled = |(name, column): (&String, &Value)| {
            let mut column = column.as_object().cloned().unwrap_or_default();
            column.insert("title".to_owned(), name.as_str().into());
            Value::Object(column)
        };
        if !columns.is_empty() {
            row["prefixItems"] = columns.iter().map(titled).collect();
        }
    }
    json!({
        "type": "object",
        "properties": {
            "columns": {"type": "array", "items": {"type": "string"}},
            "rows": {"type": "array", "items": row},
            "truncated": {"type": "boolean"},
        },
        "required": ["columns", "rows", "truncated"],
    })
}
