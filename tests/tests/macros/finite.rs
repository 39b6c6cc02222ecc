//! JSON gives a function no NaN and no infinity, unless it asks for them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolwright::types::Decimal;
use toolwright::{ToolContext, Workflow, node, tool};

use crate::{call, registry_of, tool_of};

#[derive(Deserialize, JsonSchema)]
enum Refund {
    Part { amounts: Vec<Decimal> },
}

#[tool]
fn pay(
    amount: Option<Decimal>,
    weight: Option<f32>,
    refund: Option<Refund>,
    #[tool(finite = false)] cap: Option<Decimal>,
) -> String {
    let amounts = refund.map(|Refund::Part { amounts }| amounts);
    format!("{:?}", (amount, weight, amounts, cap))
}

#[node]
fn charge(amount: Decimal) -> String {
    amount.into()
}

#[tokio::test]
async fn a_decimal_and_an_f32_are_finite_at_any_depth() {
    for (arguments, message) in [
        (json!({"amount": "NaN"}), "`amount` must be a finite number"),
        (
            json!({"weight": 1e39}),
            "`weight` must be from -3.4028235e38 to 3.4028235e38",
        ),
        (
            json!({"refund": {"Part": {"amounts": ["1", "-inf"]}}}),
            "`refund.Part.amounts[1]` must be a finite number",
        ),
    ] {
        assert_eq!(call(PAY, arguments).await.unwrap_err().message(), message);
    }
    let paid = call(
        PAY,
        json!({"amount": "1.10", "weight": 0.1, "cap": "Infinity"}),
    )
    .await
    .unwrap();
    assert_eq!(paid, "(Some(1.10), Some(0.1), None, Some(Infinity))");
    assert_eq!(
        tool_of(PAY).input_schema()["properties"]["amount"],
        json!({"type": "string"})
    );
}

#[tokio::test]
async fn so_are_the_inputs_of_a_workflow_and_of_a_node() {
    let registry = registry_of(PAY);
    registry.register(CHARGE);
    for input in ["{format: decimal}", "{format: decimal, finite: false}"] {
        let document = format!(
            "inputs: {{sum: {input}}}\nnodes: [{{name: c, type: Charge, inputs: {{amount: '{{{{ input.sum }}}}'}}}}]"
        );
        let workflow = Workflow::parse(&document)
            .unwrap()
            .compile(&registry)
            .unwrap();
        let error = workflow
            .run(json!({"sum": "NaN"}), &ToolContext::new())
            .await
            .unwrap_err();
        let refused = if input.contains("finite") {
            "amount"
        } else {
            "sum"
        };
        assert!(
            error
                .message()
                .contains(&format!("`{refused}` must be a finite number")),
            "{error}"
        );
    }
}
