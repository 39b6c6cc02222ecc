# shellcheck shell=bash
# The linter of Lua, from conda-forge.

: "${cache:?}"

install_selene() {
    install_once selene micromamba create --yes --quiet -p "$cache/selene" -c conda-forge selene
}

start_selene() {
    export TOOLWRIGHT_TEST_SELENE=$cache/selene/bin/selene
}
