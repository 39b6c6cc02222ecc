//! Single calls, beside the code that one would write by hand.

use std::hint::black_box;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use toolwright::{Registry, ToolContext, tool};

use crate::measure::{interleaved, load};
use crate::ratio::{Ratio, Target};
use crate::{setting, tools};

/// Many short rounds, so that both sides meet the same moods of a shared machine.
const ROUNDS: usize = 101;
const CALLS: usize = 1600;

/// Goes through all of Chinook's tracks.
pub fn track_id(index: usize) -> i32 {
    (index % 3503) as i32 + 1
}

/// The calls a second and the CPU time of each side.
fn side_by_side<A, B>(
    runtime: &Runtime,
    in_flight: usize,
    ours: &(impl Fn(usize) -> A + Clone + Send + 'static),
    theirs: &(impl Fn(usize) -> B + Clone + Send + 'static),
) -> Result<[[f64; 2]; 2]>
where
    A: Future<Output = Result<()>> + Send,
    B: Future<Output = Result<()>> + Send,
{
    let [ours, theirs] = interleaved(
        ROUNDS,
        [&mut || load(runtime, CALLS, in_flight, ours), &mut || {
            load(runtime, CALLS, in_flight, theirs)
        }],
    )?;
    Ok([[ours[0], theirs[0]], [ours[1], theirs[1]]])
}

/// Both sides borrow what they need for the life of the process, so neither counts references.
fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

pub async fn sqlite_call(cx: &ToolContext, index: usize) -> Result<()> {
    let rows = tools::GET_TRACK()
        .track_id(i64::from(track_id(index)))
        .call(cx)
        .await?;
    ensure!(rows[0].track_id == i64::from(track_id(index)));
    Ok(())
}

pub async fn postgres_call(cx: &ToolContext, index: usize) -> Result<()> {
    ensure!(
        tools::POSTGRES_TRACK()
            .track_id(track_id(index))
            .call(cx)
            .await?
            .track_id
            == track_id(index)
    );
    Ok(())
}

pub async fn http_call(cx: &ToolContext, index: usize) -> Result<()> {
    ensure!(
        tools::HTTP_TRACK()
            .track_id(i64::from(track_id(index)))
            .call(cx)
            .await?
            .id
            == i64::from(track_id(index))
    );
    Ok(())
}

pub fn sqlite(runtime: &Runtime) -> Result<Vec<Ratio>> {
    let (cx, url) = (
        leak(ToolContext::new()),
        format!("sqlite://{}", setting("CHINOOK_DB")?),
    );
    let pool = leak(runtime.block_on(sqlx::SqlitePool::connect(&url))?);
    let by_hand = move |index| async move {
        let sql = "SELECT TrackId, Name, Composer, UnitPrice FROM Track WHERE TrackId = ?";
        let rows: Vec<(i32, String, Option<String>, f64)> = sqlx::query_as(sql)
            .bind(track_id(index))
            .fetch_all(pool)
            .await?;
        ensure!(rows[0].0 == track_id(index));
        Ok(())
    };
    let compare = |in_flight| {
        let [rates, _] = side_by_side(
            runtime,
            in_flight,
            &move |index| sqlite_call(cx, index),
            &by_hand,
        )?;
        let work = format!("typed SQLite point query, {in_flight} in flight");
        Ok(Ratio::new(
            work,
            "hand-written sqlx",
            "calls/s",
            rates,
            Target::AtLeast(1.5),
        ))
    };
    [1, 32].into_iter().map(compare).collect()
}

fn cpu_per_call<A, B>(
    runtime: &Runtime,
    (work, peer): (&str, &'static str),
    ours: &(impl Fn(usize) -> A + Clone + Send + 'static),
    theirs: &(impl Fn(usize) -> B + Clone + Send + 'static),
) -> Result<Vec<Ratio>>
where
    A: Future<Output = Result<()>> + Send,
    B: Future<Output = Result<()>> + Send,
{
    let compare = |in_flight| {
        let [_, cpu] = side_by_side(runtime, in_flight, ours, theirs)?;
        Ok(Ratio::new(
            format!("{work}, {in_flight} in flight"),
            peer,
            "µs CPU",
            cpu,
            Target::AtMost(1.05),
        ))
    };
    [1, 32].into_iter().map(compare).collect()
}

pub fn postgres(runtime: &Runtime) -> Result<Vec<Ratio>> {
    let cx = leak(ToolContext::new());
    let pool = leak(runtime.block_on(sqlx::PgPool::connect(&setting("CHINOOK_POSTGRES")?))?);
    let by_hand = move |index| async move {
        let sql = "SELECT track_id, name, composer, milliseconds FROM track WHERE track_id = $1";
        let row: (i32, String, Option<String>, i32) = sqlx::query_as(sql)
            .bind(track_id(index))
            .fetch_one(pool)
            .await?;
        ensure!(row.0 == track_id(index));
        Ok(())
    };
    let names = ("typed PostgreSQL call", "hand-written sqlx");
    cpu_per_call(
        runtime,
        names,
        &move |index| postgres_call(cx, index),
        &by_hand,
    )
}

pub fn steps(runtime: &Runtime) -> Result<Vec<Ratio>> {
    let cx = leak(ToolContext::new());
    let pool = leak(runtime.block_on(sqlx::PgPool::connect(&setting("CHINOOK_POSTGRES")?))?);
    let ours = move |index| async move {
        ensure!(
            tools::RETIME_TRACK()
                .track_id(track_id(index))
                .call(cx)
                .await?
                .track_id
                == track_id(index)
        );
        Ok(())
    };
    let by_hand = move |index| async move {
        let (id, mut tx) = (track_id(index), pool.begin().await?);
        let sql = "UPDATE track SET milliseconds = milliseconds + 1 WHERE track_id = $1 RETURNING milliseconds";
        let longer: i32 = sqlx::query_scalar(sql).bind(id).fetch_one(&mut *tx).await?;
        let sql = "UPDATE track SET milliseconds = $1 - 1 WHERE track_id = $2";
        sqlx::query(sql)
            .bind(longer)
            .bind(id)
            .execute(&mut *tx)
            .await?;
        let sql = "SELECT track_id FROM track WHERE track_id = $1";
        ensure!(
            sqlx::query_scalar::<_, i32>(sql)
                .bind(id)
                .fetch_one(&mut *tx)
                .await?
                == id
        );
        Ok(tx.commit().await?)
    };
    let compare = |in_flight| {
        // A transaction takes several round trips, so a round has fewer calls.
        let [[_, ours], [_, theirs]] = interleaved(
            ROUNDS,
            [
                &mut || load(runtime, CALLS / 8, in_flight, &ours),
                &mut || load(runtime, CALLS / 8, in_flight, &by_hand),
            ],
        )?;
        let work = format!("three steps on PostgreSQL, {in_flight} in flight");
        Ok(Ratio::new(
            work,
            "hand-written sqlx",
            "µs CPU",
            [ours, theirs],
            Target::AtMost(1.0),
        ))
    };
    [1, 32].into_iter().map(compare).collect()
}

#[derive(Deserialize)]
#[allow(dead_code, reason = "the fields are parsed, as ours are")]
struct Track {
    id: i64,
    name: String,
    composer: String,
    price: f64,
}

pub fn http(runtime: &Runtime) -> Result<Vec<Ratio>> {
    #[allow(
        deprecated,
        reason = "reqwest needs a provider, though these calls use no TLS"
    )]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let (cx, client, base) = (
        leak(ToolContext::new()),
        leak(reqwest::Client::new()),
        leak(setting("CHINOOK_HTTP")?),
    );
    let by_hand = move |index| async move {
        let reply = client
            .get(format!("{base}/tracks/{}", track_id(index)))
            .send()
            .await?
            .error_for_status()?;
        ensure!(reply.json::<Track>().await?.id == i64::from(track_id(index)));
        Ok(())
    };
    cpu_per_call(
        runtime,
        ("typed HTTP call", "hand-written reqwest"),
        &move |index| http_call(cx, index),
        &by_hand,
    )
}

#[derive(Serialize)]
struct Quote {
    city: String,
    price: i64,
}

/// Prices a stay.
#[tool]
async fn quote(city: String, nights: i64, breakfast: Option<bool>) -> Quote {
    Quote {
        city,
        price: nights * if breakfast == Some(true) { 110 } else { 90 },
    }
}

#[derive(Deserialize)]
struct QuoteArguments {
    city: String,
    nights: i64,
    breakfast: Option<bool>,
}

/// Each side gets arguments that are already built, so only the call is timed.
pub fn function(runtime: &Runtime) -> Result<Vec<Ratio>> {
    async fn timed(call: impl AsyncFn(Value) -> Result<Value>) -> Result<[f64; 1]> {
        let batch = vec![json!({"city": "Lisbon", "nights": 3, "breakfast": true}); CALLS];
        let started = std::time::Instant::now();
        for arguments in batch {
            black_box(call(black_box(arguments)).await?);
        }
        Ok([started.elapsed().as_secs_f64() / CALLS as f64 * 1e9])
    }
    let (registry, cx) = (Registry::global(), ToolContext::new());
    registry.register(QUOTE);
    let by_name = async |arguments| Ok(registry.call("quote", arguments, &cx).await?);
    let by_hand = async |arguments| {
        let QuoteArguments {
            city,
            nights,
            breakfast,
        } = serde_json::from_value(arguments)?;
        Ok(serde_json::to_value(quote(city, nights, breakfast).await)?)
    };
    let [[ours], [theirs]] = interleaved(
        201,
        [&mut || runtime.block_on(timed(&by_name)), &mut || {
            runtime.block_on(timed(&by_hand))
        }],
    )?;
    Ok(vec![Ratio::new(
        "async `#[tool]` by name",
        "hand-written serde",
        "ns",
        [ours, theirs],
        Target::AtMost(2.0),
    )])
}
