//! `query` tools, which run a model's own SQL.

mod logins;
mod servers;
mod sqlite;

use serde_json::{Value, json};
use toolwright::{Error, ErrorKind, Loader, Registry, Result, ToolContext};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::Folder;

/// It is valid on all three databases.
const SHOP: &str = "
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(40) NOT NULL UNIQUE);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, total DECIMAL(20, 2), placed DATE,
                     FOREIGN KEY (customer_id) REFERENCES customers (id));
CREATE TABLE salaries (name VARCHAR(40), amount INTEGER);
INSERT INTO customers VALUES (1, 'Ada'), (2, 'Bob');
INSERT INTO orders VALUES (1, 1, 19.99, '2024-01-31'), (2, 1, NULL, NULL), (3, 2, 5.25, '2024-02-01');
INSERT INTO salaries VALUES ('Ada', 98765);
";

/// The tools `ask` and `ask_schema`, on one database.
struct Asker {
    registry: Registry,
    folder: Folder,
}

impl Asker {
    /// `keys` is more of the tool's YAML. With one connection, each call meets what the last has left.
    fn at(url: &str, keys: &str, folder: Folder) -> Self {
        let tool =
            format!("{{type: query, name: ask, description: The shop., datasource: db, {keys}}}");
        folder.write("tools.yaml", format!("tools: [{tool}]"));
        let resources = json!({"datasources": {"db": {"url": url, "max_connections": 1}}});
        folder.write("resources.yaml", resources.to_string());
        let registry = Registry::new();
        registry.register(
            Loader::new()
                .tools(folder.path("tools.yaml"))
                .load()
                .unwrap(),
        );
        Self { registry, folder }
    }

    fn on_server(url: &str, keys: &str) -> Self {
        Self::at(url, keys, Folder::with(&[]))
    }

    async fn ask(&self, sql: &str) -> Result<Value> {
        self.registry
            .call("ask", json!({"sql": sql}), &ToolContext::new())
            .await
    }

    async fn rows(&self, sql: &str) -> Value {
        let answer = self.ask(sql).await;
        answer.unwrap_or_else(|error| panic!("{sql}: {error}"))["rows"].take()
    }

    async fn refusal(&self, sql: &str) -> Error {
        match self.ask(sql).await {
            Ok(result) => panic!("{sql} gave {result}"),
            Err(error) => error,
        }
    }

    async fn schema(&self, search: &str) -> Value {
        let (arguments, cx) = (json!({"search": search}), ToolContext::new());
        self.registry
            .call("ask_schema", arguments, &cx)
            .await
            .unwrap()
    }

    /// What holds on every database, for a login that reads `customers` and `orders` of [`SHOP`] alone.
    async fn answers_and_explains(&self) {
        let sql = "SELECT c.id, o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id ORDER BY o.id DESC;\n";
        assert_eq!(
            self.ask(sql).await.unwrap(),
            json!({"columns": ["id", "id", "name"], "rows": [[2, 3, "Bob"], [1, 2, "Ada"], [1, 1, "Ada"]], "truncated": false})
        );
        assert_eq!(
            self.ask("SELECT id, name FROM customers WHERE id = 0 -- none")
                .await
                .unwrap(),
            json!({"columns": ["id", "name"], "rows": [], "truncated": false})
        );
        for (sql, value) in [
            ("SELECT 'a'; -- Done.\r\n-- Next.\n", "a"),
            ("SELECT 'a; -- b'", "a; -- b"),
            ("SELECT 'a' /* ; -- */", "a"),
        ] {
            assert_eq!(self.rows(sql).await, json!([[value]]));
        }
        let count_to = |last: u32| {
            format!(
                "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last})"
            )
        };
        let many = self
            .ask(&format!(
                "{} SELECT i FROM n ORDER BY i DESC LIMIT 800",
                count_to(900)
            ))
            .await
            .unwrap();
        assert_eq!(
            (&many["rows"][0], &many["rows"][99], &many["rows"][100]),
            (&json!([900]), &json!([801]), &Value::Null)
        );
        assert_eq!(many["truncated"], true);
        assert_eq!(
            self.rows(&format!("{} SELECT count(*) FROM n", count_to(900)))
                .await,
            json!([[900]])
        );

        let column = self.refusal("SELECT id,\n  o.totl\nFROM orders o").await;
        assert_eq!(column.kind(), ErrorKind::InvalidArguments, "{column}");
        for words in ["sql:2:3", "^^^^^^", "did you mean `total`?"] {
            assert!(column.message().contains(words), "{column}");
        }
        let table = self.refusal("SELECT * FROM custmers").await;
        assert!(
            table.message().contains("did you mean `customers`?"),
            "{table}"
        );
        let hidden = self.refusal("SELECT * FROM salarie").await;
        assert!(!hidden.message().contains("salaries"), "{hidden}");
        let syntax = self.refusal("SELECT 'é' FROM orders WHERE WHERE").await;
        assert_eq!(syntax.kind(), ErrorKind::InvalidArguments, "{syntax}");
        assert!(syntax.message().contains("sql:1:30"), "{syntax}");
        for sql in [
            "SELECT * FROM salaries",
            "",
            ";",
            "SELECT 1\0; SELECT 2",
            "SELECT ?",
            "SELECT $1",
            "SELECT (",
            "-- nothing",
        ] {
            self.refusal(sql).await;
        }

        let schema = self.schema("").await;
        let tables = schema["tables"].to_string().to_lowercase();
        for words in [
            "primary key",
            "references customers(id)",
            "name varchar(40) unique",
            "placed date null",
        ] {
            assert!(tables.contains(words), "{tables}");
        }
        assert!(!schema.to_string().contains("salaries"), "{schema}");
    }

    /// Each statement is refused, and the tool still answers afterwards.
    async fn refuses(&self, statements: &[&str]) {
        for sql in statements {
            let error = self.refusal(sql).await;
            assert!(!error.may_have_been_applied(), "{sql}: {error}");
            assert_eq!(
                self.rows("SELECT count(*) FROM orders").await,
                json!([[3]]),
                "after {sql}"
            );
        }
    }

    /// For a tool with a short `timeout`.
    async fn outlives_endless_recursion(&self) {
        let endless =
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
        let error = self.refusal(endless).await;
        assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
        // Its one connection is free again only once the statement has stopped.
        toolwright_tests::wait::eventually("it answers", async || {
            self.ask("SELECT 1").await.is_ok()
        })
        .await;
    }
}

/// A new login on `database`'s server, and its URL. `grants` has `{login}` for its name.
async fn login(database: &Database, grants: &str) -> (String, String) {
    let name = format!("reader_{:x}", fastrand::u64(..));
    let create = match database.driver {
        Driver::Postgres => format!("CREATE ROLE {name} LOGIN PASSWORD 'reads-only'"),
        _ => format!("CREATE USER {name} IDENTIFIED BY 'reads-only'"),
    };
    database
        .run(&format!("{create}; {}", grants.replace("{login}", &name)))
        .await;
    let mut url = reqwest::Url::parse(&database.url).unwrap();
    url.set_username(&name).unwrap();
    url.set_password(Some("reads-only")).unwrap();
    (name, url.into())
}
