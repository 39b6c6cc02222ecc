# shellcheck shell=bash
# The programs of older PostgreSQL majors, for throw-away servers: conda-forge's oldest, and one between that and the newest.

: "${cache:?}"

install_postgres_majors() {
    local major
    for major in 9.5 14; do
        install_once "postgres-$major" micromamba create --yes --quiet -p "$cache/postgres-$major" -c conda-forge "postgresql=$major"
    done
}

start_postgres_majors() {
    export TOOLWRIGHT_TEST_OLD_POSTGRES_BINS=$cache/postgres-9.5/bin:$cache/postgres-14/bin
}
