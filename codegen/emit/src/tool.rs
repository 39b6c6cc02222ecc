//! The items of one tool of a plan: node struct, placeholder, builder and types.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use toolwright_plan::{Action, Returns, Tool, names};

use crate::types::{Types, field_docs};
use crate::{Builder, Setter, docs, name};

pub(crate) fn items(tool: &Tool, types: &Types<'_>) -> TokenStream {
    let signature = &tool.signature;
    let owner = tool.struct_name();
    let (node, placeholder) = (name(&owner), name(&names::placeholder(&signature.name)));
    let tool_docs = docs(&signature.description, &format!("The tool `{}`.", signature.name));
    let builder_docs = docs("", &format!("The arguments of [`{placeholder}()`], as they are given."));

    let visible = || signature.params.iter().enumerate().filter(|(_, param)| param.from.is_none());
    let setters = visible().map(|(index, param)| {
        let index = Literal::usize_unsuffixed(index);
        Setter {
            name: name(&names::member(&param.field.name)),
            docs: field_docs(&param.field),
            ty: types.of_field(&param.field, &owner),
            required: !param.field.optional,
            store: quote!(self.arguments.with(#index, value.into_arg())),
        }
    });
    let builder = Builder {
        name: format_ident!("{owner}Call"),
        setters: setters.collect(),
        output: output(tool, types),
        call: quote!(self.arguments.call(cx)),
    };
    let (call, output, methods) = (&builder.name, &builder.output, builder.methods());
    let declaration = builder.declaration(&quote!(__tw), &quote!(__tw::Arguments));
    let arguments = quote!(__tw::Arguments::new(&__plan::#placeholder));
    let empty = builder.construct(&arguments);

    let structure = types.structure(&owner, signature.visible());
    let indexes = visible().map(|(index, _)| Literal::usize_unsuffixed(index));
    let members: Vec<_> = builder.setters.iter().map(|setter| &setter.name).collect();
    let (keys, member_types) =
        (signature.visible().map(|field| &field.name), builder.setters.iter().map(|s| &s.ty));
    let wired = format_ident!("{owner}Node");
    let generated = tool.generated_types();
    let definitions = generated.iter().map(|generated| types.definition(generated, &signature.name));
    quote! {
        #tool_docs
        #[inline]
        pub fn #placeholder() -> #call { #empty }

        #tool_docs
        #structure

        impl #node {
            /// Runs the tool.
            #[inline]
            pub fn call(self, cx: &__tw::ToolContext) -> __tw::Call<'_, #output> {
                #arguments #(.with(#indexes, self.#members))* .call(cx)
            }
        }

        #(#definitions)*

        #builder_docs
        #[must_use]
        pub #declaration
        #methods
        __tw::planned!(#placeholder, #node, #call, #wired -> #output { #(#keys => #members: #member_types),* });
    }
}

fn output(tool: &Tool, types: &Types<'_>) -> TokenStream {
    let owner = tool.struct_name();
    match &tool.action {
        Action::Sql(sql) => {
            let sql = sql.last();
            let row = types.of(&sql.row(), &format!("{owner}Row"));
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
