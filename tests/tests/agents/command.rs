//! `toolwright agent`.

use serde_json::json;
use toolwright_tests::data::shared;
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};

use crate::shop::{self, TOTAL};

fn declared(model: &ScriptedModel) -> String {
    format!(
        "models:\n  chat: {{provider: openai, model: small, base_url: '{}'}}\n",
        model.base_url()
    )
}

fn ask(folder: &Folder, options: &str) -> Ran {
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    run(command
        .args(["agent", "Who?"])
        .args(options.split(' '))
        .env("TOOLWRIGHT_MODEL_KEY", "sk-test"))
}

#[test]
fn the_answer_goes_to_stdout_and_the_calls_to_stderr() {
    let model = ScriptedModel::start([
        Turn::call("find_user", json!({"name": "Ada"})),
        Turn::say("Ada."),
    ]);
    let ran = ask(
        &shop::folder(&declared(&model)),
        "--model chat --tag users --no-flows",
    );
    assert_eq!(
        (ran.code, &*ran.stdout, &*ran.stderr),
        (0, "Ada.\n", "find_user {\"name\":\"Ada\"} -> ok\n")
    );
    assert_eq!(model.requests()[0]["tools"].as_array().unwrap().len(), 1);
    assert_eq!(model.server().requests()[0].header("authorization"), None);
}

#[test]
fn a_server_can_be_named_on_the_command_line() {
    let model = ScriptedModel::start([Turn::say(TOTAL)]);
    let options = format!(
        "--model big --base-url {} --mode fot --read-only --format json",
        model.base_url()
    );
    let run = ask(&shop::folder(""), &options).json();
    assert_eq!(
        (&run["answer"], &run["trace"][0]["result"]["id"]),
        (&json!("Ada spent 42."), &json!(1))
    );
    assert!(!model.requests()[0].to_string().contains("drop_orders"));
    assert_eq!(
        model.server().requests()[0].header("authorization"),
        Some("Bearer sk-test")
    );
}

#[test]
fn faults_exit_with_1_and_wrong_usage_with_2() {
    let model = ScriptedModel::answering(|_, _| Turn::call("find_user", json!({})));
    let folder = shop::folder(&declared(&model));
    for (options, code, cause) in [
        ("--model caht", 1, "did you mean `chat`"),
        ("--model chat --tag user", 1, "no tool has the tag `user`"),
        ("--model chat --flow-only nothing", 1, "no tool `nothing`"),
        ("--model chat --max-steps 2", 1, "limit of 2 steps"),
        ("--model chat --max-steps 0", 2, "--max-steps"),
        ("--model chat --mode fot --no-flows", 2, "--no-flows"),
    ] {
        let ran = ask(&folder, options);
        assert!(
            ran.code == code && ran.stdout.is_empty() && ran.stderr.contains(cause),
            "{ran:?}"
        );
    }
}

#[test]
fn an_empty_answer_is_a_fault() {
    let model = ScriptedModel::start([Turn::say(" ")]);
    let ran = ask(&shop::folder(&declared(&model)), "--model chat");
    assert!(
        ran.code == 1 && ran.stderr.contains("the model gave an empty answer"),
        "{ran:?}"
    );
}

const CHINOOK_TOOLS: &str = "
tools:
  - {type: sql, name: find_artist, description: An artist., datasource: db, returns: one,
     sql: 'SELECT ArtistId, Name FROM Artist WHERE Name = :name'}
  - {type: sql, name: list_albums, description: An artist's albums., datasource: db,
     sql: 'SELECT AlbumId, Title FROM Album WHERE ArtistId = :artist_id ORDER BY AlbumId'}
  - {type: sql, name: count_tracks, description: An album's tracks., datasource: db, returns: one,
     sql: 'SELECT count(*) AS tracks FROM Track WHERE AlbumId = :album_id'}
";

const CHINOOK_PLAN: &str = r#"
nodes:
  - {name: artist, type: find_artist, inputs: {name: AC/DC}}
  - {name: albums, type: list_albums, inputs: {artist_id: "{{ artist.ArtistId }}"}}
  - {name: counts, type: count_tracks, for_each: "{{ albums.rows }}", inputs: {album_id: "{{ item.AlbumID }}"}}
  - {name: reply, type: Answer, inputs: {text: "{{ counts | map(attribute='tracks') | sum }} tracks"}}
"#;

/// The plan, mended as the diagnostics suggest and by nothing else.
fn mended(diagnostics: &str) -> String {
    let suggested = diagnostics
        .split("did you mean `")
        .nth(1)
        .and_then(|rest| rest.split('`').next());
    CHINOOK_PLAN.replace("AlbumID", suggested.unwrap_or("AlbumID"))
}

#[test]
#[ignore = "needs ../shared/data/chinook"]
fn both_agents_answer_over_chinook_after_a_wrong_first_plan() {
    let script = shared("data/chinook/Chinook_Sqlite.sql");
    let folder = Folder::with(&[("tools.yaml", CHINOOK_TOOLS)]);
    let database = rusqlite::Connection::open(folder.path("chinook.db")).unwrap();
    database
        .execute_batch(&std::fs::read_to_string(script).unwrap())
        .unwrap();
    let count = "SELECT count(*) FROM Track JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE a.Name = 'AC/DC'";
    let expected = format!(
        "{} tracks",
        database
            .query_row(count, [], |row| row.get::<_, i64>(0))
            .unwrap()
    );

    let fot = ScriptedModel::answering(|_, body| Turn::say(mended(last_text(body))));
    let react = ScriptedModel::answering(|at, body| match at {
        0 => Turn::call("find_artist", json!({"name": "AC/DC"})),
        1 | 2 => Turn::call("flow_run", json!({"source": mended(last_text(body))})),
        _ => Turn::say(
            last_text(body).parse::<serde_json::Value>().unwrap()["answer"]
                .as_str()
                .unwrap(),
        ),
    });
    for (model, mode, steps, calls) in [(fot, "fot", 2, 4), (react, "react", 4, 7)] {
        folder.write(
            "resources.yaml",
            format!(
                "datasources:\n  db: {{url: 'sqlite:chinook.db'}}\n{}",
                declared(&model)
            ),
        );
        let run = ask(
            &folder,
            &format!("--model chat --mode {mode} --format json"),
        )
        .json();
        assert_eq!(
            (&run["answer"], &run["steps"]),
            (&json!(expected), &json!(steps)),
            "{run:#}"
        );
        assert_eq!(run["trace"].as_array().unwrap().len(), calls, "{run:#}");
    }
}
