//! A Supabase project's migrations, on a PostgreSQL that has none of Supabase.

use std::fs;

use toolwright_tests::database::Driver;
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::private_server::PrivateServer;

use crate::{built_in, claimed, majors, migrated, tools, tools_without_programs};

const PROJECT: &str = include_str!("supabase.sql");

const STATEMENTS: [&str; 6] = [
    "SELECT id, email, is_anonymous, raw_user_meta_data, created_at FROM auth.users WHERE id = auth.uid()",
    "SELECT o.id, o.name, b.name AS bucket FROM storage.objects o JOIN storage.buckets b ON b.id = o.bucket_id",
    "SELECT id, decrypted_secret FROM vault.decrypted_secrets",
    "SELECT taste, wish, taste <=> :near AS distance, uuid_generate_v4() AS fresh FROM profiles",
    "SELECT id, st_y(spot::geometry) AS latitude FROM places WHERE st_dwithin(spot, st_point(:x, :y)::geography, :metres)",
    "SELECT msg_id, message FROM pgmq.q_jobs",
];

/// The programs of a PostgreSQL without pgvector, and of one with it.
fn installations() -> (String, String) {
    let mut majors = majors();
    let with_vectors = majors.pop().unwrap();
    (majors.pop().unwrap(), with_vectors)
}

fn lock_with(folder: &Folder, programs: &str) -> Ran {
    run(tools(folder, &["lock"]).env("TOOLWRIGHT_POSTGRES_BIN", programs))
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn its_migrations_apply_and_a_stand_in_answers_as_the_real_extension_does() {
    let (plain, with_vectors) = installations();
    let folder = migrated("postgresql", PROJECT, &STATEMENTS);
    let locked = lock_with(&folder, &plain);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let claims: Vec<_> = built_in(&folder).iter().map(claimed).collect();
    assert_eq!(claims, ["!?!??", "!?!", "!?", "?!??", "!?", "!?"]);

    let checked =
        run(tools(&folder, &["lock", "--check"]).env("TOOLWRIGHT_POSTGRES_BIN", with_vectors));
    assert_eq!(checked.code, 0, "{}", checked.stderr);
}

#[test]
#[ignore = "needs PostgreSQL, and the programs of its older majors"]
fn a_refusal_tells_of_a_partial_stand_in_and_the_real_extension_is_preferred() {
    let (plain, with_vectors) = installations();
    let script = "create extension vector with schema extensions; create table t (v vector(3))";
    let folder = migrated(
        "postgresql",
        script,
        &["SELECT binary_quantize(v)::text AS bits FROM t"],
    );
    let refused = lock_with(&folder, &plain);
    assert!(
        refused.code == 1 && refused.stderr.contains("only a stand-in for `vector`"),
        "{refused:?}"
    );

    let locked = lock_with(&folder, &format!("{plain}:{with_vectors}"));
    assert_eq!(locked.code, 0, "{}", locked.stderr);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_project_s_own_mistakes_are_still_errors() {
    for (mistake, words) in [
        (
            "create policy p on storage.objects using (bucket = 'a')",
            "\"bucket\" does not exist",
        ),
        (
            "create trigger t after insert on auth.users execute function welcom()",
            "welcom() does not exist",
        ),
        (
            "alter table profiles add boss uuid references auth.user",
            "\"auth.user\" does not exist",
        ),
        (
            "create table profiles (id uuid references auth.users)",
            "already exists",
        ),
        ("create extension pg_crone", "pg_crone"),
    ] {
        let folder = migrated(
            "postgresql",
            "create table profiles (id uuid references auth.users)",
            &["SELECT 1 AS n"],
        );
        folder.write("migrations/2_bad.sql", mistake);
        let refused = run(&mut tools(&folder, &["lock"]));
        assert!(
            refused.code == 1
                && refused.stderr.contains(words)
                && refused.stderr.contains("2_bad.sql"),
            "{refused:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn another_project_s_own_auth_users_is_not_taken_for_supabase_s() {
    let folder = migrated(
        "postgresql",
        "create table auth.users (email text not null)",
        &["SELECT email FROM auth.users"],
    );
    let resources = fs::read_to_string(folder.path("resources.yaml")).unwrap();
    folder.write(
        "resources.yaml",
        resources.replace("lock: ", "settings: {search_path: auth}, lock: "),
    );
    let locked = run(&mut tools(&folder, &["lock"]));
    assert!(
        locked.code == 0 && claimed(&built_in(&folder)[0]) == "!",
        "{locked:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_scratch_server_gets_the_stand_ins_and_keeps_none_of_their_roles() {
    let server = PrivateServer::new(Driver::Postgres, &[]).await;
    let folder = migrated("postgresql", PROJECT, &STATEMENTS);
    let locked = tools_without_programs(&folder, &["lock", "--scratch-url", &server.database.url]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let roles = sqlx::query_scalar("SELECT rolname::text FROM pg_roles WHERE rolname !~ '^pg_'");
    let roles: Vec<String> = roles
        .fetch_all(&mut server.database.postgres().await)
        .await
        .unwrap();
    assert_eq!(roles, ["admin"]);
}
