//! Runs the shop on a new database.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use toolwright::serde_json::{self, Value, json};
use toolwright_tests::client::http_client;
use toolwright_tests::database::{Database, Driver};

struct Shop {
    process: Child,
    address: String,
    database: Database,
}

impl Shop {
    async fn start() -> Self {
        let migration = include_str!("../migrations/0001_shop.sql");
        let database = Database::create(Driver::Postgres, migration).await;
        let mut process = Command::new(env!("CARGO_BIN_EXE_tenant-shop"))
            .env("DATABASE_URL", &database.url)
            .env("PORT", "0")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        output.read_line(&mut line).unwrap();
        Self {
            process,
            address: line.trim().replace("listening on ", "http://"),
            database,
        }
    }

    /// Sends a request such as `GET /acme/orders`, and gives the reply's status and body.
    async fn send(&self, request: &str, body: &str) -> (u16, String) {
        let (method, path) = request.split_once(' ').unwrap();
        let reply = http_client()
            .request(method.parse().unwrap(), format!("{}{path}", self.address))
            .header("content-type", "application/json")
            .body(body.to_owned())
            .send()
            .await
            .unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    /// The JSON of a reply, which must be a success.
    async fn json(&self, request: &str, body: &str) -> Value {
        let (status, text) = self.send(request, body).await;
        assert_eq!(status, 200, "{request}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// Adds a customer of `acme` with a credit of 50, and gives the id.
    async fn customer(&self, email: &str) -> String {
        let body = json!({"email": email, "credit": "50"}).to_string();
        let customer = self.json("POST /acme/customers", &body).await;
        customer["id"].as_str().unwrap().to_owned()
    }

    /// Places an order for one item, and gives its id.
    async fn order(&self, customer: &str, price: &str) -> Value {
        let body = order_of(customer, &[("tea", 1, price)]);
        self.json("POST /acme/orders", &body).await["id"].take()
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn order_of(customer: &str, lines: &[(&str, i32, &str)]) -> String {
    let lines: Vec<Value> = lines
        .iter()
        .map(|(sku, quantity, price)| json!({"sku": sku, "quantity": quantity, "price": price}))
        .collect();
    json!({"customer": customer, "lines": lines}).to_string()
}

fn reply(status: u16, body: &str) -> (u16, String) {
    (status, body.to_owned())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_order_comes_with_its_lines_or_fails_with_a_code() {
    let shop = Shop::start().await;
    let ann = shop.customer("ann@example.com").await;

    let too_much = order_of(&ann, &[("pot", 1, "50.01")]);
    let refused = shop.send("POST /acme/orders", &too_much).await;
    assert_eq!(refused, reply(402, "not_enough_credit"));
    let repeated = order_of(&ann, &[("tea", 1, "1"), ("tea", 2, "1")]);
    let refused = shop.send("POST /acme/orders", &repeated).await;
    assert_eq!(refused, reply(422, "repeated_sku"));
    let order = order_of(&ann, &[("tea", 2, "4.10"), ("cup", 1, "11.70")]);
    let refused = shop.send("POST /other/orders", &order).await;
    assert_eq!(refused, reply(404, "not_found"));
    assert_eq!(shop.json("GET /acme/orders", "").await, json!([]));

    let id = shop.json("POST /acme/orders", &order).await["id"].take();
    let lines = json!([
        {"sku": "cup", "quantity": 1, "price": "11.70"},
        {"sku": "tea", "quantity": 2, "price": "4.10"},
    ]);
    assert_eq!(
        shop.json(&format!("GET /acme/orders/{id}"), "").await,
        json!({"id": id, "status": "paid", "total": "19.90", "lines": lines})
    );

    let id = shop.json("POST /acme/orders", &order_of(&ann, &[])).await["id"].take();
    let empty = shop.json(&format!("GET /acme/orders/{id}"), "").await;
    assert_eq!(empty["lines"], json!([]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_search_and_an_export_show_only_their_tenants_orders() {
    let shop = Shop::start().await;
    let ann = shop.customer("ann@example.com").await;
    let bob = shop.customer("bob@example.com").await;
    for (customer, price) in [(&ann, "5"), (&ann, "20"), (&bob, "30")] {
        shop.order(customer, price).await;
    }

    let searches = [
        (String::new(), vec!["30.00", "20.00", "5.00"]),
        (format!("customer={ann}"), vec!["20.00", "5.00"]),
        (format!("customer={ann}&least=10"), vec!["20.00"]),
        ("status=paid&least=20".to_owned(), vec!["30.00", "20.00"]),
        ("status=refunded".to_owned(), vec![]),
    ];
    for (filters, expected) in searches {
        let found = shop.json(&format!("GET /acme/orders?{filters}"), "").await;
        let found = found.as_array().unwrap();
        let totals: Vec<&Value> = found.iter().map(|order| &order["total"]).collect();
        assert_eq!(totals, expected, "{filters}");
    }
    assert_eq!(shop.json("GET /other/orders", "").await, json!([]));

    let (_, export) = shop.send("GET /acme/orders.jsonl", "").await;
    let total = |line| serde_json::from_str::<Value>(line).unwrap()["total"].take();
    let totals: Vec<Value> = export.lines().map(total).collect();
    assert_eq!(totals, ["5.00", "20.00", "30.00"]);
    let export = shop.send("GET /other/orders.jsonl", "").await;
    assert_eq!(export, reply(200, ""));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_patch_changes_leaves_or_clears_a_field() {
    let shop = Shop::start().await;
    shop.customer("bob@example.com").await;
    let ann = shop.customer("ann@example.com").await;
    let patch = format!("PATCH /acme/customers/{ann}");

    let changed = shop.json(&patch, r#"{"phone": "555 0100"}"#).await;
    assert_eq!(changed["phone"], "555 0100");
    let left = shop.json(&patch, r#"{"email": "anne@example.com"}"#).await;
    assert_eq!(left["phone"], "555 0100");
    let cleared = shop.json(&patch, r#"{"phone": null}"#).await;
    assert_eq!(cleared["phone"], Value::Null);
    assert_eq!(cleared["email"], "anne@example.com");

    let refused = shop.send(&patch, r#"{"email": "bob@example.com"}"#).await;
    assert_eq!(refused, reply(409, "email_taken"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_refund_is_made_once_and_only_for_its_own_tenant() {
    let shop = Shop::start().await;
    let ann = shop.customer("ann@example.com").await;
    let id = shop.order(&ann, "19.90").await;
    let refund = format!("POST /acme/orders/{id}/refund");

    let elsewhere = refund.replace("acme", "other");
    let refused = shop.send(&elsewhere, "broken").await;
    assert_eq!(refused, reply(404, "not_found"));
    let refused = shop.send(&refund, "").await;
    assert_eq!(refused, reply(422, "invalid_arguments"));
    assert_eq!(shop.send(&refund, "broken").await, reply(200, "50.00"));
    assert_eq!(shop.send(&refund, "again").await, reply(409, "not_paid"));
    assert_eq!(
        shop.json("GET /acme/outbox", "").await,
        json!([format!("refunded order {id}")])
    );

    let migration = include_str!("migrations/0002_disputes.sql");
    shop.database.run(migration).await;
    let order = shop.json(&format!("GET /acme/orders/{id}"), "").await;
    assert_eq!(order["status"], "disputed");
}
