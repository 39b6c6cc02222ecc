# shellcheck shell=bash
# Chroma, from PyPI.

: "${cache:?}" "${work:?}"

install_chroma() {
    install_once chroma make_venv chroma 'chromadb>=1.5,<2'
}

start_chroma() {
    local port
    port=$(free_port)
    export TOOLWRIGHT_TEST_CHROMA=http://127.0.0.1:$port
    launch chroma "curl --fail --noproxy '*' --max-time 5 $TOOLWRIGHT_TEST_CHROMA/api/v2/heartbeat" \
        env ANONYMIZED_TELEMETRY=False \
        "$cache/chroma/bin/chroma" run --host 127.0.0.1 --port "$port" --path "$work/chroma"
}
