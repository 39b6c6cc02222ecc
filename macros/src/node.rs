//! `#[node]`: a workflow's node from a function.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Visibility;
use syn::spanned::Spanned;
use toolwright_emit::docs;
use toolwright_names as names;

use crate::function::Function;
use crate::{by_name, placeholder, tool};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::on_function(
        "node",
        &["name", "output", "inline"],
        options,
        item,
        |function, item, _| items(function, &item.vis),
    )
}

fn items(function: &Function, visibility: &Visibility) -> TokenStream {
    let (private, allow) = (crate::private(), placeholder::allow());
    let Function {
        ident: hidden,
        description,
        options,
        returns,
        ..
    } = function;
    let name = if options.name.is_some() {
        function.name.clone()
    } else {
        names::pascal(&function.name)
    };
    let (placeholder, is_output) = (
        placeholder::name(function),
        options.flag("output").is_some(),
    );
    let placeholder_docs = docs(description, &format!("The node `{name}`."));

    let by_name::Parameters {
        bind,
        declare,
        read,
    } = by_name::parameters(function);
    let (defaults, output) = (
        by_name::defaults(function),
        placeholder::success_type(function),
    );
    let invocation = function.invocation(&quote!(#hidden), None, &quote!(true));
    // A sync function takes its context along to the blocking pool.
    let context = if function.is_async {
        quote!(__context)
    } else {
        quote!(__context.clone())
    };
    let owned = function.parameters().map(|parameter| &parameter.owned);
    let inputs = function
        .parameters()
        .zip(placeholder::setters(function))
        .map(|(parameter, setter)| {
            let (key, name, ty) = (&parameter.key, setter.name, setter.ty);
            quote!(#key => #name: #ty)
        });
    let shape = quote_spanned!(returns.span()=> <__Shape as __tw::NodeResult<__Output>>);
    let entry = placeholder::entry(function, true);
    let ports = placeholder::ports(function, true);
    let needs_auth = function.needs_auth();
    quote! {
        #placeholder_docs
        #allow
        #visibility fn #placeholder() -> #hidden {
            #private::Function::calling(<#hidden as #private::Function>::declared())
        }

        #[doc(hidden)]
        #[must_use = "a node does nothing until it is added to a workflow"]
        #allow
        #visibility struct #hidden {
            tool: &'static #private::Tool,
        }

        #entry

        #allow
        const _: () = {
            use #private::{self as __tw, OtherType as _, OtherValue as _};
            type __Output = #output;
            type __Shape = __tw::Shape<{ __tw::Probe::<__Output>::HAS_OUTPUTS }>;
            #defaults

            fn __node() -> __tw::NodeFunction {
                #bind
                __tw::NodeFunction::new(
                    __tw::NodeDeclaration::new(#name, #description).output_node(#is_output),
                    #declare,
                    &[#(::core::any::TypeId::of::<#owned>()),*],
                    #shape::fields(__tw::Probe::<__Output>(__tw::PhantomData).output()),
                    |mut __checked, __context| ::std::boxed::Box::pin(async move {
                        let (__cx, __node) = (__context.tool_context(), #context);
                        #bind
                        #read
                        #shape::values(&#invocation?)
                    }),
                )
                .needing_auth(#needs_auth)
            }

            impl __tw::Function for #hidden {
                #ports
                fn declared() -> &'static __tw::Tool {
                    static __TOOL: ::std::sync::LazyLock<__tw::Tool> = ::std::sync::LazyLock::new(|| __tw::node_tool(__node()));
                    &__TOOL
                }
                fn calling(tool: &'static __tw::Tool) -> Self { Self { tool } }
            }

            impl __tw::NodePlaceholder for #hidden {
                fn node_type(self) -> impl __tw::Node { __node() }
            }

            impl __tw::Placeholder for #hidden {
                fn tool(self) -> __tw::Tool { self.tool.clone() }
                fn register_in(self, registry: &__tw::Registry) { __tw::register_node_of(self.tool, registry) }
            }

            __tw::wiring!(#hidden as |_| __tw::node_spec(<#hidden as __tw::Function>::declared()), __Node -> #shape::Handle { #(#inputs),* });
        };
    }
}
