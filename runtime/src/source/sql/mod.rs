//! SQL tools: finds the datasource, and runs the statement there within the limits.

#[cfg(feature = "_sqlx")]
mod app_connection;
mod backend;
mod clock;
mod column;
mod datasource;
mod flow;
mod habits;
mod memory;
#[cfg(feature = "mysql")]
mod mysql;
mod nested;
mod older_server;
mod opening;
pub(crate) mod policies;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "query")]
pub(crate) mod query;
mod renderings;
mod request;
mod rows;
mod rows_json;
mod scales;
#[cfg(feature = "_sqlx")]
mod scope;
#[cfg(feature = "_sql-server")]
pub(crate) mod server;
#[cfg(feature = "sqlite-standalone")]
mod sqlite;
#[cfg(all(feature = "postgres", feature = "vector"))]
pub(crate) mod store;
mod stream;
mod transaction;
mod violations;

use std::sync::{Arc, OnceLock};

use backend::Backend;
pub(crate) use clock::Clock;
pub use datasource::Datasource;
#[cfg(feature = "_sqlx")]
pub(crate) use datasource::DatasourceKind;
pub(crate) use flow::run_flow_in;
pub use flow::{Callee, FlowConnectionRef, FlowOutline, FlowTransaction};
use flow::{SharedTransaction, Site};
use futures_util::future::BoxFuture;
use habits::FlowHabits;
#[cfg(feature = "mysql")]
pub use mysql::connect_to_mysql;
use opening::open;
use policies::PolicyGuard;
#[cfg(feature = "postgres")]
pub use postgres::PostgresConnection;
use request::{Request, Statement};
#[cfg(feature = "_sql-server")]
pub(crate) use server::Server;
use toolwright_plan::policies::Reach;
use toolwright_plan::{self as plan, DatabaseRef, Driver, Isolation, RowLimit, Signature, Sql};
use transaction::Transaction;

use crate::core::call::{Effect, Invocation, PlannedSource, Via, unset_variable};
use crate::core::resources::Resources;
use crate::trace::{Operation, Sort, Span};
use crate::value::Datum;
use crate::{Error, Registry, Result};

/// A `sql` tool.
pub(crate) struct SqlSource {
    database: DatabaseRef,
    statements: Arc<[Arc<Statement>]>,
    isolation: Option<Isolation>,
    writes_what_it_reads: bool,
    /// `None` if the tool says `bypass_policies`.
    policy_guard: Option<Arc<PolicyGuard>>,
    unknown_scales: Vec<plan::UnknownScale>,
    violations: Arc<[plan::ViolationCode]>,
    /// The bundle's own datasource, once a call has needed it.
    datasource: OnceLock<Arc<Datasource>>,
}

impl SqlSource {
    pub fn new(sql: Sql, signature: &Signature) -> Self {
        let prepare = |statement| {
            Arc::new(Statement::new(
                statement,
                &signature.params,
                signature.read_only,
            ))
        };
        let statements = sql.statements.iter().map(prepare).collect();
        // Where the plan does not say what a statement names, it may name anything.
        let anything = || Reach {
            is_unbounded: true,
            ..Reach::default()
        };
        let reaches = sql
            .statements
            .into_iter()
            .map(|statement| statement.reach.unwrap_or_else(anything));
        let policy_guard =
            (!sql.bypass_policies).then(|| Arc::new(PolicyGuard::new(reaches.collect())));
        Self {
            database: sql.database,
            statements,
            isolation: sql.isolation,
            writes_what_it_reads: sql.writes_what_it_reads,
            policy_guard,
            unknown_scales: sql.unknown_scales,
            violations: sql.violations.into(),
            datasource: OnceLock::new(),
        }
    }

    /// The datasource as resources.yaml has it, and as the application has registered it.
    fn find<'a>(
        &'a self,
        call: &Invocation<'a>,
    ) -> (Option<&'a plan::Datasource>, Option<Arc<Datasource>>) {
        match &self.database {
            DatabaseRef::Named(name) => (
                call.resources.plan.datasources.get(name),
                call.cx.registry().registered().get(name),
            ),
            DatabaseRef::Inline(declared) => (Some(declared), None),
        }
    }

    /// The datasource that the application has `registered`, or else the bundle's own.
    fn datasource<'a>(
        &'a self,
        registered: Option<&'a Arc<Datasource>>,
        call: &Invocation<'_>,
    ) -> Result<&'a Arc<Datasource>> {
        if let Some(datasource) = registered.or(self.datasource.get()) {
            return Ok(datasource);
        }
        let opened = open(&self.database, call.resources, call.cx.registry())?;
        Ok(self.datasource.get_or_init(|| opened))
    }

    fn request(
        &self,
        call: Invocation<'_>,
        declared: Option<&plan::Datasource>,
        read_only: bool,
        driver: Driver,
    ) -> Result<Request> {
        let questions =
            scales::questions(&self.unknown_scales, call.params(), &call.arguments, driver);
        let statement = &self.statements[self.statements.len() - 1];
        let (settings, has_steps) = (
            transaction::settings(declared, call.cx)?,
            statement.sql.step.is_some(),
        );
        let has_tenants = declared.is_some_and(plan::Datasource::has_tenants);
        let has_several = has_steps || !questions.is_empty();
        let is_isolated = self.isolation.is_some() || self.writes_what_it_reads;
        let outlet = call.outlet.filter(|_| stream::suits(&self.statements));
        let needs_transaction =
            has_several || is_isolated || !settings.is_empty() || outlet.is_some();
        let mut clock = Clock::start(call.timeout);
        clock.is_per_wait = outlet.is_some();
        let transaction = needs_transaction.then(|| {
            Box::new(Transaction {
                statements: self.statements.clone(),
                isolation: self.isolation,
                writes_what_it_reads: self.writes_what_it_reads,
                settings,
                policy_guard: if has_tenants {
                    self.policy_guard.clone()
                } else {
                    None
                },
                calls: None,
                questions,
            })
        });
        Ok(Request {
            statement: statement.clone(),
            arguments: if has_steps {
                call.arguments
            } else {
                statement.bindable(call.arguments)?
            },
            read_only: read_only || declared.is_some_and(|declared| declared.read_only),
            max_rows: match statement.sql.row_limit {
                RowLimit::Rows(rows) => rows,
                RowLimit::Default if call.via != Via::Program => call.limits.rows_by_name,
                RowLimit::Default | RowLimit::None => u64::MAX,
            },
            max_bytes: call.limits.result_bytes,
            via: call.via,
            is_passed_on: false,
            clock,
            may_be_applied: Default::default(),
            inserted_id: Default::default(),
            transaction,
            outlet: outlet.cloned(),
        })
    }
}

impl PlannedSource for SqlSource {
    fn run<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Datum>> {
        Box::pin(run(self, call))
    }

    fn is_database(&self) -> bool {
        true
    }

    fn row_type(&self) -> Option<&plan::Type> {
        let last = self.statements.last()?;
        (last.sql.returns == plan::Returns::Many).then_some(&last.row)
    }

    fn is_closed_world(&self) -> bool {
        true
    }

    fn has_own_limit(&self) -> bool {
        let last = self.statements.last();
        last.is_some_and(|last| last.sql.row_limit != RowLimit::Default)
    }

    fn code_for(&self, error: &Error) -> Option<&str> {
        violations::code_for(&self.violations, error)
    }

    fn obstacle(&self, resources: &Resources, registry: &Registry) -> Option<String> {
        obstacle_of(&self.database, resources, registry)
    }
}

/// Why no call can reach `database` from this process.
fn obstacle_of(
    database: &DatabaseRef,
    resources: &Resources,
    registry: &Registry,
) -> Option<String> {
    let name = match database {
        DatabaseRef::Inline(datasource) => return unset_variable(&datasource.url),
        DatabaseRef::Named(name) if registry.registered().get::<Datasource>(name).is_some() => {
            return None;
        }
        DatabaseRef::Named(name) => name,
    };
    match resources
        .plan
        .datasources
        .get(name)
        .and_then(|entry| entry.url.as_ref())
    {
        Some(url) => unset_variable([url]),
        None => Some(format!(
            "the datasource `{name}` has no `url`, and none was registered"
        )),
    }
}

async fn run(sql: &SqlSource, mut call: Invocation<'_>) -> Result<Datum> {
    call.effect.set_sent(false);
    if let Some(flow) = SharedTransaction::of(call.cx) {
        // A flow's calls take turns on one connection, so a call in the loop over a stream would wait for that stream.
        call.outlet = None;
        return Box::pin(run_in_flow(sql, call, flow)).await;
    }
    let (effect, (declared, registered)) = (call.effect, sql.find(&call));
    let datasource = sql.datasource(registered.as_ref(), &call)?;
    let backend = datasource
        .backend(declared)
        .map_err(|error| at(&sql.database, error))?;
    require_driver(&sql.database, declared, backend.driver())?;
    let request = sql.request(call, declared, datasource.is_read_only(), backend.driver())?;
    let span = span_of(&request, &sql.database, backend.driver());
    let explain = |error| at(&sql.database, older_server::explain(error, declared));
    let request = Arc::new(request);
    let _report = ReportOnDrop(&request, effect);
    let work = request.limit_each_wait(request.clock.timeout, backend.run(&request));
    span.run(work).await.map_err(explain)
}

/// Runs a call in the transaction of the `#[flow]` around it.
async fn run_in_flow(
    sql: &SqlSource,
    call: Invocation<'_>,
    flow: &Arc<SharedTransaction>,
) -> Result<Datum> {
    call.effect.set_provisional();
    let (declared, registered) = sql.find(&call);
    let (driver, opened) = match flow.lent_driver() {
        Some(driver) => (driver, None),
        None => {
            let datasource = sql.datasource(registered.as_ref(), &call)?;
            let backend = datasource
                .backend(declared)
                .map_err(|error| at(&sql.database, error))?;
            (backend.driver(), Some(datasource.clone()))
        }
    };
    require_driver(&sql.database, declared, driver)?;
    flow.commit_codes.add(call.tool, &sql.violations);
    let site = Site::new(&sql.database, declared, registered, opened, &call);
    let request = sql.request(call, declared, site.is_read_only(), driver)?;
    span_of(&request, &sql.database, driver)
        .run(std::pin::pin!(flow.run(site, request)))
        .await
        .map_err(|error| at(&sql.database, older_server::explain(error, declared)))
}

fn require_driver(
    database: &DatabaseRef,
    declared: Option<&plan::Datasource>,
    driver: Driver,
) -> Result<()> {
    match declared.and_then(|declared| declared.driver) {
        Some(checked) if checked != driver => {
            let fault =
                format!("it is a {driver} database, but its tools were checked for {checked}");
            Err(at(database, Error::unavailable(fault)))
        }
        _ => Ok(()),
    }
}

/// The span of a tool's statement, or of all its steps. The text has only markers where the arguments go.
fn span_of(request: &Request, database: &DatabaseRef, driver: Driver) -> Span {
    let has_steps = request.statement.sql.step.is_some();
    let text = || {
        request
            .render(driver, usize::MAX)
            .map(|rendered| rendered.text.clone())
            .unwrap_or_default()
    };
    let span = Span::start(|| {
        let first = if has_steps {
            None
        } else {
            text().split_whitespace().next().map(str::to_uppercase)
        };
        let verb = first
            .filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .unwrap_or("BATCH".into());
        let name = if let DatabaseRef::Named(name) = database {
            format!("{verb} {name}")
        } else {
            verb.clone()
        };
        let operation = Operation::new(Sort::Statement, name).with("db.operation.name", verb);
        operation.with("db.system.name", driver.to_string().to_lowercase())
    });
    if !has_steps {
        span.set_text("db.query.text", text);
    }
    span
}

/// Tells how far the write has come, however the call ends.
struct ReportOnDrop<'a>(&'a Request, &'a Effect);

impl Drop for ReportOnDrop<'_> {
    fn drop(&mut self) {
        self.1.set_sent(self.0.may_be_applied());
    }
}

/// Says which datasource is unavailable.
fn at(database: &DatabaseRef, error: Error) -> Error {
    match (database, error.kind()) {
        (DatabaseRef::Named(name), crate::ErrorKind::Unavailable) => {
            error.reworded(format_args!("the datasource `{name}`: {}", error.message()))
        }
        _ => error,
    }
}
