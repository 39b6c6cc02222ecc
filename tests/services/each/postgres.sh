# shellcheck shell=bash
# PostgreSQL with pgvector: from conda-forge, or else the system's own.

: "${here:?}" "${cache:?}" "${work:?}"

install_postgres() {
    if [[ -e $cache/postgres/.installed ]] || command -v micromamba >/dev/null; then
        install_once postgres micromamba create --yes --quiet -p "$cache/postgres" -c conda-forge postgresql pgvector
    elif ! compgen -G '/usr/lib/postgresql/*/lib/vector.so' >/dev/null; then
        apt_install postgresql
        apt_install "postgresql-$(basename -a /usr/lib/postgresql/* | sort -n | tail -n 1)-pgvector"
    fi
}

start_postgres() {
    local port bin=$cache/postgres/bin
    if [[ ! -e $cache/postgres/.installed ]]; then
        bin=$(compgen -G '/usr/lib/postgresql/*/lib/vector.so' | sort -V | tail -n 1)
        bin=${bin%/lib/vector.so}/bin
    fi
    port=$(free_port)
    export TOOLWRIGHT_TEST_POSTGRES_BIN=$bin
    export TOOLWRIGHT_TEST_POSTGRES=postgres://admin:test-password@127.0.0.1:$port/postgres
    launch postgres "'$bin/pg_isready' -h 127.0.0.1 -p $port" "$here/serve/postgres" "$work/postgres" "$port"
}
