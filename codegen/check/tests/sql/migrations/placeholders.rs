//! The placeholders and templates in migrations.

use toolwright_check::Level::Error;

use super::{START, applied, checked};

#[test]
fn placeholders_are_filled_and_one_without_a_value_is_named() {
    let header = "--! Previous: -\n";
    for (name, head, written) in [
        ("m/V1__a.sql", "", "${column}"),
        ("m/001_a.sql", "", "{{ .column }}"),
        ("m/committed/000001.sql", header, ":COLUMN"),
    ] {
        let sql = format!(
            "{head}-- {written}\nCREATE TABLE t (n TEXT DEFAULT '${{a}} {{{{.b}}}} :C', {written} TEXT);"
        );
        checked(
            "placeholders: {column: nick}",
            &[(name, &sql)],
            "SELECT nick FROM t",
        )
        .tool();
        checked("", &[(name, &sql)], "SELECT n FROM t").assert_only(Error, written, "has no value");

        // What follows a value is still shown at its own place in the file.
        let later = format!("{sql}\nALTER TABLE t DROP missing;");
        let outcome = checked(
            "placeholders: {column: a_much_longer_name}",
            &[(name, &later)],
            "SELECT n FROM t",
        );
        outcome.assert_only(Error, "missing", "`missing`");
    }
}

#[test]
fn a_template_includes_others_but_not_without_end() {
    let include = "{{ template \"shared/t.sql\" . }}";
    let files = [
        ("m/001_a.sql", include),
        (
            "m/shared/t.sql",
            "{{/* A table */}} CREATE TABLE t ({{.a}} TEXT);",
        ),
    ];
    assert_eq!(
        applied(&checked(
            "placeholders: {a: nick}",
            &files,
            "SELECT nick FROM t"
        )),
        ["001_a.sql"]
    );
    checked("", &files, "SELECT 1 AS n").assert_only(Error, include, "`a` has no value");

    let endless = [
        ("m/001_a.sql", include),
        ("m/shared/t.sql", &include.repeat(3)),
    ];
    checked("", &endless, "SELECT 1 AS n").assert_only(Error, include, "includes itself");
    let action = [("m/001_a.sql", "{{ range .all }} SELECT 1; {{ end }}")];
    checked("", &action, "SELECT 1 AS n").assert_only(
        Error,
        "{{ range .all }}",
        "only by its runner",
    );
}

#[test]
fn a_template_may_include_many_files() {
    let all = "{{ template \"shared/nothing.sql\" }}".repeat(300) + START;
    checked(
        "",
        &[("m/001_a.sql", &all), ("m/shared/nothing.sql", "")],
        "SELECT a FROM t",
    )
    .tool();
}

#[test]
fn a_template_s_condition_picks_a_branch() {
    let sql = r#"CREATE TABLE t ({{ if eq .kind "x" }} {{ if .wide }} a {{ else }} b {{ end }} {{ else }} c {{ end }} TEXT
        {{- if ne .kind "y" }} DEFAULT '' {{ end -}});"#;
    let files = [("m/001_a.sql", sql)];
    for (values, column) in [
        ("kind: x, wide: w", "a"),
        ("kind: x, wide: ''", "b"),
        ("kind: z", "c"),
    ] {
        checked(
            &format!("placeholders: {{{values}}}"),
            &files,
            &format!("SELECT {column} FROM t"),
        )
        .tool();
    }
    checked("", &files, "SELECT 1 AS n").assert_only(
        Error,
        r#"{{ if eq .kind "x" }}"#,
        "`kind` has no value",
    );

    for unread in [
        "{{ if .a }} SELECT 1;",
        "{{ if .a }} SELECT 1; {{ else if .b }} SELECT 2; {{ end }}",
    ] {
        let outcome = checked(
            "placeholders: {a: x}",
            &[("m/001_a.sql", unread)],
            "SELECT 1 AS n",
        );
        outcome.assert_only(Error, "{{ if .a }}", "only by its runner");
    }
}

#[test]
fn goose_and_pop_have_placeholders_of_their_own() {
    let goose = "-- +goose Up\n-- +goose ENVSUB ON\nCREATE TABLE t ($NICK TEXT);";
    let pop = r#"CREATE TABLE t ({{ index .Options "NICK" }} TEXT);"#;
    for file in [("m/1_a.sql", goose), ("m/1_a.sqlite3.up.sql", pop)] {
        checked("placeholders: {NICK: b}", &[file], "SELECT b FROM t").tool();
    }
}
