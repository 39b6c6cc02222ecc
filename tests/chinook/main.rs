//! Calls each tool, typed or by name, and prints a line of JSON for each call.

#![warn(missing_docs)]

use toolwright::serde_json::{json, to_value};
use toolwright::{Registry, ToolContext};

mod tools {
    toolwright::include_tools!();
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let typed = std::env::args().any(|argument| argument == "typed");
    let cx = ToolContext::new();
    let registry = Registry::global();
    registry.register(tools::toolkit());

    macro_rules! calls {
        ($($tool:ident($($name:ident: $value:expr),*);)*) => {$(
            let tool = stringify!($tool).to_lowercase();
            let arguments = json!({ $(stringify!($name): $value),* });
            let result = if typed {
                to_value(tools::$tool()$(.$name($value))*.call(&cx).await?)?
            } else {
                registry.call(&tool, arguments.clone(), &cx).await?
            };
            println!("{}", json!({ "tool": tool, "arguments": arguments, "result": result }));
        )*};
    }
    calls! {
        GET_TRACK(id: 63);
        FIND_CUSTOMER(email: "LeoneKohler@surfeu.de");
        FIND_CUSTOMER(email: "o'nobody@example.com");
        SEARCH_TRACKS(text: "love", limit: 30);
        SEARCH_TRACKS(text: "ção", genre: 7, max_price: 1.5, limit: 30);
        TRACKS_BY_ID(ids: vec![3, 1, 3503, 9999]);
        TRACKS_BY_ID(ids: Vec::<i64>::new());
        CUSTOMERS_OUTSIDE(countries: vec!["USA".to_owned(), "Canada".to_owned()]);
        SALES_BETWEEN(since: "2022-01-01", until: "2022-12-31");
        SALES_BETWEEN(since: "1900-01-01", until: "1900-12-31");
        SALES_BY_COUNTRY(least: 40.0);
        TOP_ARTISTS(limit: 10);
        MONTHLY_REVENUE(year: 2023);
        LONGEST_BY_GENRE(places: 2);
        CUSTOMER_TIERS(tiers: 4);
        GENRE_SHARE();
        REPORTING_LINES(boss: 1);
        EMPLOYEES();
        ARTISTS_WITHOUT_ALBUMS(size: 20, page: 2);
        PEOPLE_IN(city: "Edmonton");
        INVOICE_SIZES(large: 9.5);
        TRACK_SPREAD(album: 1);
        ADD_PLAYLIST(name: "Road trip");
        FILL_PLAYLIST(playlist: 19, album: 1);
        FILL_PLAYLIST(playlist: 19, album: 1);
        SAVE_GENRE(id: 1, name: "Rock 'n' roll");
        REPRICE(factor: 2.02, genres: vec![1, 2]);
        EMPTY_PLAYLIST(playlist: 1);
        PLAYLIST_LENGTHS();
        GET_TRACK(id: 1);
    }

    // These build only if each field has exactly this type.
    let track = tools::GET_TRACK().id(1).call(&cx).await?;
    let _: (i64, String, Option<String>, f64, i64) =
        (track.track_id, track.name, track.album, track.unit_price, track.seconds);
    let sales = tools::SALES_BETWEEN().since("").until("").call(&cx).await?;
    let _: (i64, Option<f64>, Option<String>) = (sales.invoices, sales.revenue, sales.latest);
    let artist = &tools::TOP_ARTISTS().limit(1).call(&cx).await?[0];
    let _: (i64, f64) = (artist.units, artist.revenue);
    let boss = &tools::REPORTING_LINES().boss(1).call(&cx).await?[0];
    let _: (i64, i64, &String) = (boss.id, boss.depth, &boss.line);
    let employee = &tools::EMPLOYEES().call(&cx).await?[0];
    let _: (Option<i64>, bool) = (employee.hired_at, employee.has_customers);
    Ok(())
}
