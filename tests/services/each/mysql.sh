# shellcheck shell=bash
# MySQL itself, from conda-forge. The tests that need it start their own.

: "${cache:?}"

install_mysql() {
    [[ -e $cache/mysql/.installed ]] || command -v micromamba >/dev/null || fail "install micromamba and try again"
    install_once mysql micromamba create --yes --quiet -p "$cache/mysql" -c conda-forge mysql-server
}

start_mysql() {
    export TOOLWRIGHT_TEST_MYSQLD=$cache/mysql/bin/mysqld
}
