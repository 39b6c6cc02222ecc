# shellcheck shell=bash
# Temporal's development server and its command, from conda-forge.

: "${here:?}" "${cache:?}"

install_temporal() {
    install_once temporal micromamba create --yes --quiet -p "$cache/temporal" -c conda-forge temporalio-cli
}

start_temporal() {
    local port
    port=$(free_port)
    export TOOLWRIGHT_TEST_TEMPORAL=127.0.0.1:$port TOOLWRIGHT_TEST_TEMPORAL_BIN=$cache/temporal/bin/temporal
    launch temporal "$TOOLWRIGHT_TEST_TEMPORAL_BIN workflow count --address $TOOLWRIGHT_TEST_TEMPORAL --command-timeout 5s" \
        "$here/serve/temporal" "$port"
}
