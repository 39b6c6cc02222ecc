//! What the checker refuses, and where it points.

use serde_json::json;
use toolwright::Workflow;
use toolwright::workflow::{Input, NodeSpec};

use crate::registry;

const HEAD: &str = "inputs: {customer_id: integer}
nodes:
  - {name: customer, type: get_customer}
  - {name: invoices, type: list_invoices, inputs: {limit: 3}}
";

#[test]
fn one_mistake_gives_one_error_at_its_place() {
    let say = |text: &str| format!("  - {{name: a, type: Answer, inputs: {{text: \"{text}\"}}}}");
    let node = |rest: &str| format!("  - {{name: a, {rest}}}");
    let cases = [
        (
            node("type: get_custmer"),
            "get_custmer",
            "unknown node type",
            "`get_customer`",
        ),
        (
            node("type: next, inputs: {nn: 1}"),
            "nn",
            "`next` has no input `nn`",
            "`n`",
        ),
        (
            node("type: next"),
            "a,",
            "needs the input `n`",
            "give `n` a value",
        ),
        (
            node("type: next, inputs: {n: many}"),
            "many",
            "must be an integer",
            "",
        ),
        (
            node("type: next, inputs: {n: '{{ customer.first_name }}'}"),
            "'{{",
            "must be an integer, but this is a string",
            "int",
        ),
        (
            node("type: next, inputs: {n: '{{ invoices.rows[0].total }}'}"),
            "'{{",
            "but this is a number",
            "int",
        ),
        (
            node("type: next, input: {n: 1}"),
            "input:",
            "unknown key `input`",
            "`inputs`",
        ),
        (
            node("type: echo, when: customer.company"),
            "customer.",
            "must be one expression",
            "{{ }}",
        ),
        (
            node("type: echo, when: '{{ input.customer_id }} > 1'"),
            "'{{",
            "must be one expression",
            "{{ }}",
        ),
        (
            node("type: echo, for_each: '{{ invoices }}'"),
            "'{{",
            "`for_each` must be an array",
            "`.rows`",
        ),
        (
            node(
                "type: next, for_each: '{{ invoices.rows }}', inputs: {n: '{{ item.invoiceid }}'}",
            ),
            "invoiceid",
            "no field",
            "`invoice_id`",
        ),
        (
            node("type: TOOL, inputs: {action: nxt}"),
            "nxt",
            "there is no tool `nxt`",
            "`next`",
        ),
        (
            node("type: TOOL, inputs: {action: next, params: {n: 1, m: '{{ 1 }}'}}"),
            "m:",
            "no property `m`",
            "",
        ),
        (
            "  - {name: customer, type: echo}".into(),
            "customer",
            "two nodes are named",
            "rename",
        ),
        (
            "  - {name: input, type: echo}".into(),
            "input",
            "cannot be named",
            "rename",
        ),
        (
            "edges: [[customer, invoice]]".into(),
            "invoice",
            "no such node",
            "`invoices`",
        ),
        (
            "edges: [customer]".into(),
            "customer",
            "list of two",
            "[from, to]",
        ),
        (
            "outputs: {a: '{{ invoices.row }}'}".into(),
            "row",
            "no output `row`",
            "`rows`",
        ),
        (say("{{ a.text }}"), "a,", "cycle: `a` -> `a`", "remove"),
        (
            say("{{ custmer.company }}"),
            "custmer",
            "there is no node",
            "`customer`",
        ),
        (
            say("{{ customer_id }}"),
            "customer_id",
            "there is no node",
            "`input.customer_id`",
        ),
        (say("{{ input.customer }}"), "customer", "has no input", ""),
        (say("{{ item }}"), "item", "no `item` here", "for_each"),
        (
            say("Hi {{ customer.firstname | upper }}"),
            "firstname",
            "no output",
            "`first_name`",
        ),
        (
            say("{{ invoices.rows[0].totl + 1 }}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{{ (invoices.rows | first)['totl'] }}"),
            "'totl'",
            "no field",
            "`total`",
        ),
        (
            say("{% for r in invoices.rows %}{{ r.totl }}{% endfor %}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{% set r = invoices.rows | last %}{{ r.totl }}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{{ invoices.rows | map(attribute='totl') | sum }}"),
            "'totl'",
            "no field",
            "`total`",
        ),
        (
            say("{{ invoices.rows | selectattr('totl', 'gt', 1) }}"),
            "'totl'",
            "no field",
            "`total`",
        ),
        (
            say("{{ invoices.rows.length }}"),
            "length",
            "is a list",
            "| length",
        ),
        (
            say("{{ invoices.rows | lenght }}"),
            "lenght",
            "unknown filter",
            "`length`",
        ),
        (
            say("{{ customer.first_name.upper() }}"),
            "upper",
            "no methods",
            "filter",
        ),
        (say("{{ debug() }}"), "debug", "unknown function", "range"),
        (
            node("type: echo, when: '{{ invoices }}'"),
            "'{{",
            "whole result",
            "`.rows`",
        ),
        (
            say("{{ invoices | length }}"),
            "invoices",
            "whole result",
            "`.rows`",
        ),
        (
            say("{{ 1 if not invoices }}"),
            "invoices",
            "whole result",
            "`.rows`",
        ),
        (
            say("{% if invoices %}{% endif %}"),
            "invoices",
            "whole result",
            "`.rows`",
        ),
        (
            say("{% for r in invoices %}{{ r.total }}{% endfor %}"),
            "invoices",
            "whole result",
            "`.rows`",
        ),
        (
            say("{% for k, g in invoices.rows | groupby('total') %}{{ g[0].totl }}{% endfor %}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{{ (invoices.rows | groupby('total'))[0].list[0].totl }}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{{ (invoices.rows | groupby('total'))[0].groupr }}"),
            "groupr",
            "no field",
            "`grouper`",
        ),
        (
            say("{% for n, r in [1] | zip(invoices.rows) %}{{ r.totl }}{% endfor %}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{% for b in invoices.rows | batch(2) %}{{ b[0].totl }}{% endfor %}"),
            "totl",
            "no field",
            "`total`",
        ),
        (
            say("{{ invoices.rows | map('bogus') }}"),
            "'bogus'",
            "unknown filter `bogus`",
            "attribute",
        ),
        (
            say("{{ invoices.rows | select('bogus') }}"),
            "'bogus'",
            "unknown test `bogus`",
            "selectattr",
        ),
        (
            say("{{ invoices.rows | rejectattr('total', 'bogus') }}"),
            "'bogus'",
            "unknown test `bogus`",
            "`eq`",
        ),
        (
            say("{{ customer == 'yes' }}"),
            "customer",
            "compares an object with a string",
            "`first_name`",
        ),
        (
            say("{{ 'yes' in customer }}"),
            "'yes'",
            "an object's keys",
            "`first_name`",
        ),
        (
            say("{{ customer.first_name > 1.5 }}"),
            "customer",
            "compares a string with a number",
            "`| decimal`",
        ),
        (
            say("{{ input.customer_id != '2' }}"),
            "input",
            "compares an integer with a string",
            "`| int`",
        ),
        (
            say("{{ invoices.rows | selectattr('total', 'gt', '5') }}"),
            "selectattr",
            "compares",
            "",
        ),
        (
            say("{{ 'id ' + input.customer_id }}"),
            "'id '",
            "no such arithmetic",
            "`~`",
        ),
        (
            say("{{ '%.2f' % input.customer_id }}"),
            "'%",
            "takes numbers",
            "format",
        ),
        (
            say("{{ '{:.2f}' | format(1.5) }}"),
            "format",
            "no `%`",
            "printf",
        ),
        (
            say("{{ invoices.rows | sum }}"),
            "sum",
            "cannot add objects",
            "attribute",
        ),
        (
            say("{{ input.customer_id | length }}"),
            "length",
            "has no length",
            "",
        ),
        (
            node("type: ChatLLM, inputs: {prompt: x}"),
            "a,",
            "needs a chat model",
            "`models`",
        ),
        (say("{{ 1 + }}"), "}}\"", "cannot be read", ""),
        (
            say("{% include 'secrets' %}"),
            "include",
            "cannot be read",
            "",
        ),
    ];
    for (line, place, message, help) in cases {
        let faults = Workflow::parse(&format!("{HEAD}{line}\n"))
            .unwrap()
            .compile(&registry())
            .expect_err(&line);
        let [fault] = &*faults else {
            panic!("{line}\n{faults}")
        };
        assert!(fault.message().contains(message), "{fault}");
        assert!(fault.help().unwrap_or_default().contains(help), "{fault}");
        assert_eq!(fault.line(), Some(5), "{fault}");
        assert!(
            line[fault.column().unwrap() - 1..].starts_with(place),
            "{fault}"
        );
    }
}

#[test]
fn a_node_s_one_output_is_named_in_a_condition() {
    #[toolwright::node]
    fn approved() -> bool {
        false
    }
    let compile = |names_it: bool| {
        let mut workflow = Workflow::new("ship");
        let approved = workflow.add_node("approved", APPROVED().node());
        let condition = if names_it {
            approved.result().into()
        } else {
            Input::from(approved)
        };
        workflow.add_node("ship", NodeSpec::new("echo").when(condition));
        workflow.compile(&registry())
    };
    assert!(
        compile(false)
            .unwrap_err()
            .to_string()
            .contains("`.result()`")
    );
    compile(true).unwrap();
}

#[test]
fn every_mistake_is_reported_at_once() {
    let document = "nodes:
  - {name: a, type: nope}
  - {name: b, type: next, wen: true, inputs: {n: '{{ c }}'}}
  - {name: c, type: next, inputs: {n: '{{ b }}'}}
  - {name: d, type: next}
  - {name: e, type: next, inputs: {n: '{{ a.anything }}'}}
";
    let faults = Workflow::parse(document)
        .unwrap()
        .compile(&registry())
        .unwrap_err();
    let found: Vec<_> = faults
        .iter()
        .map(|fault| (fault.line().unwrap(), fault.message()))
        .collect();
    let expected = [
        (2, "unknown node type `nope`"),
        (3, "the nodes form a cycle: `b` -> `c` -> `b`"),
        (3, "unknown key `wen` in a node"),
        (5, "`next` needs the input `n`, an integer"),
    ];
    assert_eq!(found, expected);
    assert_eq!(json!(faults)[0]["column"], 21);
    assert!(faults.to_string().contains("--> workflow.yaml:2:21"));
}

#[test]
fn two_channels_that_are_equally_near_are_an_error() {
    let document = "nodes:
  - {name: a, type: Answer, inputs: {text: a}}
  - {name: b, type: Answer, inputs: {text: b}}
  - {name: between, type: echo}
  - {name: c, type: Answer}
edges: [[a, between], [b, between], [between, c]]";
    let faults = Workflow::parse(document)
        .unwrap()
        .compile(&registry())
        .unwrap_err();
    assert_eq!(
        faults[0].message(),
        "the input `text` could come from `a` or `b`, which are equally near"
    );
}

#[test]
fn the_builder_gets_the_same_checks_under_the_node_s_name() {
    let mut workflow = Workflow::new("demo");
    let customer = workflow.add_node(
        "customer",
        NodeSpec::new("get_customer").input("customer_id", "one"),
    );
    workflow.add_node(
        "say",
        NodeSpec::new("Answer").input("text", customer.output("firstname")),
    );
    workflow.add_node(
        "count",
        NodeSpec::new("next").input("n", Input::reference("say.text")),
    );
    let faults = workflow.compile(&registry()).unwrap_err();
    let expected = [
        "node `customer`: the input `customer_id` must be an integer, but it is `one`",
        "node `say`: `customer` has no output `firstname`",
        "node `count`: the input `n` must be an integer, but this is a string",
    ];
    assert_eq!(
        faults
            .iter()
            .map(|fault| fault.message())
            .collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn a_later_version_is_refused() {
    let faults = Workflow::parse("version: 2\nsteps: []").unwrap_err();
    assert!(faults[0].message().contains("version 2"), "{faults}");
}

#[test]
fn the_guide_s_example_passes_against_the_tools_that_it_imagines() {
    let tools = "tools:
  - {type: http, name: find_user, url: 'http://127.0.0.1/{email}', output: {properties: {id: integer, name: string}}}
  - {type: http, name: track_parcel, url: 'http://127.0.0.1/', params: {order_id: integer}}
  - type: http
    name: list_orders
    url: http://127.0.0.1/
    params: {user_id: integer, limit: integer}
    output: {properties: {rows: {items: {properties: {id: integer}}}}}";
    let registry = toolwright::Registry::new();
    registry.register(toolwright::Loader::new().tools_text(tools).load().unwrap());
    let example = toolwright::workflow::format_guide()
        .split("```")
        .nth(1)
        .unwrap();
    crate::compile(example.strip_prefix("yaml").unwrap(), &registry);
    let listing = toolwright::workflow::node_types_as_text(&registry);
    assert!(
        listing.contains("\nlist_orders(user_id: int, limit: int) -> {rows: [{id: int}]}"),
        "{listing}"
    );
    assert_eq!(toolwright::workflow::node_types(&registry).len(), 8);
}
