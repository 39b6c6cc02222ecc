//! Runs the shop on a new database.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use toolwright_tests::database::{Database, Driver};

const CUSTOMER: &str = "00000000-0000-0000-0000-000000000001";

struct Shop(Child, String);

impl Shop {
    fn start(url: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenant-shop"));
        let mut shop = Self(
            command
                .env("DATABASE_URL", url)
                .env("PORT", "0")
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
            String::new(),
        );
        BufReader::new(shop.0.stdout.take().unwrap())
            .read_line(&mut shop.1)
            .unwrap();
        shop
    }

    /// The status and the body of the reply.
    fn ask(&self, request: &str, body: &str) -> String {
        let mut stream =
            TcpStream::connect(self.1.trim().trim_start_matches("listening on ")).unwrap();
        write!(
            stream,
            "{request} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        format!(
            "{} {}",
            &reply[9..12],
            reply.split_once("\r\n\r\n").unwrap().1
        )
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_refund_is_made_once_and_only_for_its_own_tenant() {
    let database = Database::create(Driver::Postgres, include_str!("../db/schema.sql")).await;
    let rows = format!(
        "INSERT INTO customers VALUES ('{CUSTOMER}', 'acme', 5);
         INSERT INTO orders VALUES (7, 'acme', '{CUSTOMER}', 'paid', 19.90, '2025-01-31Z')"
    );
    database.run(&rows).await;
    let shop = Shop::start(&database.url);

    assert_eq!(
        shop.ask(&format!("GET /other/customers/{CUSTOMER}/orders"), ""),
        "200 []"
    );
    assert_eq!(shop.ask("POST /other/orders/7/refund", "broken"), "404 ");
    assert_eq!(shop.ask("POST /acme/orders/7/refund", ""), "422 ");
    assert_eq!(
        shop.ask("POST /acme/orders/7/refund", "broken"),
        "200 24.90"
    );
    assert_eq!(shop.ask("POST /acme/orders/7/refund", "again"), "409 ");
    let queued: i64 = sqlx::query_scalar("SELECT count(*) FROM outbox")
        .fetch_one(&mut database.postgres().await)
        .await
        .unwrap();
    assert_eq!(queued, 1);

    database
        .run("ALTER TYPE order_status ADD VALUE 'disputed'")
        .await;
    database.run("UPDATE orders SET status = 'disputed'").await;
    let order = format!(
        r#"{{"id":7,"customer_id":"{CUSTOMER}","status":"disputed","total":"19.90","placed_at":"2025-01-31T00:00:00Z"}}"#
    );
    assert_eq!(
        shop.ask(&format!("GET /acme/customers/{CUSTOMER}/orders"), ""),
        format!("200 [{order}]")
    );
}
