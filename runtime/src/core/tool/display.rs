//! A tool as JSON and as a line of code, for listings.

use std::fmt;

use toolwright_plan::{Kind, Type};

use crate::{Result, Tool};

/// As JSON it is `{name, placeholder, description, tags, read_only, input_schema, output_schema}`.
impl serde::Serialize for Tool {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let described = serde_json::json!({
            "name": self.name(),
            "placeholder": self.placeholder(),
            "description": self.description(),
            "tags": self.tags(),
            "read_only": self.is_read_only(),
            "input_schema": self.input_schema(),
            "output_schema": self.output_schema(),
        });
        described.serialize(serializer)
    }
}

/// The tool as a line of code: `GET_USER(user_id: String)  // Looks a user up.`
impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.0.signature.visible().map(|field| {
            let ty = rust_type(&field.ty);
            match &field.default {
                Some(default) => format!("{}: {ty} = {default}", field.name),
                None if field.optional && !field.ty.nullable => {
                    format!("{}: Option<{ty}>", field.name)
                }
                None => format!("{}: {ty}", field.name),
            }
        });
        write!(
            f,
            "{}({})",
            self.placeholder(),
            params.collect::<Vec<_>>().join(", ")
        )?;

        // The summary is the description's first paragraph.
        let lines = self.description().lines().map(str::trim);
        let summary: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        if !summary.is_empty() {
            write!(f, "  // {}", summary.join(" "))?;
        }
        Ok(())
    }
}

fn rust_type(ty: &Type) -> String {
    let name = match &ty.kind {
        Kind::Enum(values) => values
            .iter()
            .map(|value| format!("{value:?}"))
            .collect::<Vec<_>>()
            .join(" | "),
        Kind::Array(item) => format!("Vec<{}>", rust_type(item)),
        Kind::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{}: {}", field.name, rust_type(&field.ty)))
                .collect();
            format!("{{ {} }}", fields.join(", "))
        }
        Kind::Union(union) => union
            .variants
            .iter()
            .map(|variant| rust_type(&variant.ty))
            .collect::<Vec<_>>()
            .join(" | "),
        Kind::Named(named) => match named.definition().ty() {
            values @ Type {
                kind: Kind::Enum(_),
                ..
            } => rust_type(values),
            _ => named.name().to_owned(),
        },
        kind => kind.rust_name().to_owned(),
    };
    if ty.nullable {
        format!("Option<{name}>")
    } else {
        name
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}
