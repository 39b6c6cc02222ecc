# shellcheck shell=bash
# `cargo deny`, which holds the dependencies to deny.toml, from conda-forge.

: "${cache:?}"

install_cargo_deny() {
    install_once cargo-deny micromamba create --yes --quiet -p "$cache/cargo-deny" -c conda-forge 'cargo-deny>=0.19'
}

start_cargo_deny() {
    export PATH=$cache/cargo-deny/bin:$PATH
}
