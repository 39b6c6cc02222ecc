//! The items of one tool of a plan: node struct, placeholder, builder and types.

use std::collections::HashSet;

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use toolwright_plan::names::TypeShape;
use toolwright_plan::{Action, Driver, Field, Resources, Returns, Tool, names};

use super::types::{Types, field_docs};
use super::{name, synopsis};
use crate::{Builder, Setter, docs};

/// `defined` has the shared types that earlier tools have brought.
pub(crate) fn items(
    tool: &Tool,
    resources: &Resources,
    types: &Types<'_>,
    defined: &mut HashSet<String>,
) -> TokenStream {
    let signature = &tool.signature;
    let owner = tool.struct_name();
    let (node, placeholder) = (name(&owner), name(&names::placeholder(&signature.name)));
    let tool_docs = docs(
        &signature.description,
        &format!("The tool `{}`.", signature.name),
    );
    let synopsis = synopsis::of(tool);
    let builder_docs = docs(
        "",
        &format!("The arguments of [`{placeholder}()`], as they are given."),
    );

    let visible = || {
        signature
            .params
            .iter()
            .enumerate()
            .filter(|(_, param)| param.from.is_none())
    };
    let setters = visible().map(|(index, param)| {
        let index = Literal::usize_unsuffixed(index);
        let (ty, other_ty, value) = types.setter(&param.field, &owner);
        Setter {
            name: name(&names::member(&param.field.name)),
            docs: field_docs(&param.field),
            ty,
            other_ty,
            required: !param.field.optional,
            store: quote!(self.arguments.with(#index, #value)),
        }
    });
    let builder = Builder {
        name: format_ident!("{owner}Call"),
        setters: setters.collect(),
        output: output(tool, types),
        call: quote!(self.arguments.call(cx)),
        database: database(tool, resources),
        row: streamed_row(tool, types),
        is_durable: signature.is_durable,
    };
    let (call, output, methods) = (&builder.name, &builder.output, builder.methods());
    let declaration = builder.declaration(&quote!(__tw), &quote!(__tw::Arguments));
    let arguments = quote!(__tw::Arguments::new(&__plan::#placeholder));
    let empty = builder.construct(&arguments);

    let structure = types.structure(&owner, signature.visible());
    let given = visible().map(|(index, param)| {
        let (index, member) = (
            Literal::usize_unsuffixed(index),
            name(&names::member(&param.field.name)),
        );
        let value = types.plain_value(&param.field, &owner, quote!(self.#member));
        quote!(.with(#index, #value))
    });
    let given = chained(&arguments, &given.collect::<Vec<_>>());
    let call_in = builder.call_in(&given, &TokenStream::new());
    let start = builder.start(&given, &TokenStream::new());
    let streams = builder.streams(&given, &TokenStream::new());
    let streams = streams.iter().map(|(_, method)| method);
    let members: Vec<_> = builder.setters.iter().map(|setter| &setter.name).collect();
    let (keys, member_types) = (
        signature.visible().map(|field| &field.name),
        signature
            .visible()
            .map(|field| types.with_codec(field, &owner)),
    );
    let error_body_reader = super::api::error_body_reader(tool, types);
    let wired = format_ident!("{owner}Node");
    let mut generated = tool.generated_types();
    generated.retain(|generated| !generated.is_shared || defined.insert(generated.name.clone()));
    let definitions = generated
        .iter()
        .map(|generated| types.definition(generated, &signature.name));
    quote! {
        #tool_docs
        #synopsis
        #[inline]
        pub fn #placeholder() -> #call { #empty }

        #tool_docs
        #structure

        impl #node {
            /// Runs the tool.
            #[inline]
            pub fn call(self, cx: &__tw::ToolContext) -> __tw::Call<'_, #output> {
                #given.call(cx)
            }
            #call_in
            #start
            #(#streams)*
        }

        #(#definitions)*
        #error_body_reader

        #builder_docs
        #[must_use]
        pub #declaration
        #methods
        __tw::planned!(#placeholder, #node, #call, #wired -> #output { #(#keys => #members: #member_types),* });
    }
}

/// What a caller sees of `tool`, without docs or bodies: its placeholder, its arguments, its call and its own structs.
pub fn summary(tool: &Tool) -> TokenStream {
    let types = Types {
        hides_prelude: false,
        derives: &[],
        boxed: None,
    };
    let structure = |owner: &str, fields: Vec<&Field>| {
        let members = fields.iter().map(|field| name(&names::member(&field.name)));
        let member_types = fields.iter().map(|field| types.of_field(field, owner));
        let owner = name(owner);
        quote!(pub struct #owner { #(pub #members: #member_types,)* })
    };
    let owner = tool.struct_name();
    let (node, call) = (name(&owner), format_ident!("{owner}Call"));
    let placeholder = name(&names::placeholder(&tool.signature.name));
    let arguments = structure(&owner, tool.signature.visible().collect());
    let output = output(tool, &types);
    let generated = tool.generated_types();
    let structs = generated
        .iter()
        .filter_map(|generated| match &generated.shape {
            TypeShape::Struct(fields) | TypeShape::ApiStruct(fields) => {
                Some(structure(&generated.name, fields.iter().collect()))
            }
            _ => None,
        });
    quote! {
        pub fn #placeholder() -> #call {}
        #arguments
        impl #node {
            pub fn call(self, cx: &ToolContext) -> Call<'_, #output> {}
        }
        #(#structs)*
    }
}

/// An expression that makes the method `calls` on `start`. A long chain is cut, since each call is a level of its syntax tree.
fn chained(start: &TokenStream, calls: &[TokenStream]) -> TokenStream {
    const LONGEST: usize = 16;
    if calls.len() <= LONGEST {
        return quote!(#start #(#calls)*);
    }
    let steps = calls
        .chunks(LONGEST)
        .map(|calls| quote!(arguments = arguments #(#calls)*;));
    quote!(({ let mut arguments = #start; #(#steps)* arguments }))
}

/// The kind of database whose connections a SQL tool takes.
fn database(tool: &Tool, resources: &Resources) -> Option<TokenStream> {
    let Action::Sql(sql) = &tool.action else {
        return None;
    };
    let datasource = match &sql.database {
        toolwright_plan::DatabaseRef::Named(name) => resources.datasources.get(name),
        toolwright_plan::DatabaseRef::Inline(datasource) => Some(datasource),
    };
    let kind = name(match datasource.and_then(|datasource| datasource.driver) {
        Some(Driver::Sqlite) => "Sqlite",
        Some(Driver::Postgres) => "Postgres",
        Some(Driver::Mysql) => "Mysql",
        None => "Unknown",
    });
    Some(quote!(__tw::database::#kind))
}

/// The type of a row, if the tool returns many.
fn streamed_row(tool: &Tool, types: &Types<'_>) -> Option<TokenStream> {
    let Action::Sql(sql) = &tool.action else {
        return None;
    };
    let sql = sql.last();
    (sql.returns == Returns::Many).then(|| types.of(&sql.row(), &tool.row_name()))
}

fn output(tool: &Tool, types: &Types<'_>) -> TokenStream {
    let owner = tool.struct_name();
    match &tool.action {
        Action::Sql(sql) => {
            let sql = sql.last();
            let row = types.of(&sql.row(), &tool.row_name());
            match sql.returns {
                Returns::Many => quote!(toolwright::Rows<#row>),
                Returns::One => row,
                Returns::Optional => types.option(&row),
                Returns::Affected => quote!(toolwright::Affected),
            }
        }
        Action::Vector(_) => types.vec(&quote!(toolwright::Match)),
        _ => types.of(&tool.output(), &format!("{owner}Output")),
    }
}
