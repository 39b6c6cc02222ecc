# shellcheck shell=bash
# Gitea, from conda-forge.

: "${here:?}" "${cache:?}" "${work:?}"

install_gitea() {
    install_once gitea micromamba create --yes --quiet -p "$cache/gitea" -c conda-forge gitea
}

start_gitea() {
    local port
    port=$(free_port)
    export TOOLWRIGHT_TEST_GITEA=http://127.0.0.1:$port
    launch gitea "curl --fail --noproxy '*' --max-time 5 $TOOLWRIGHT_TEST_GITEA/api/healthz" \
        env PATH="$cache/gitea/bin:$PATH" "$here/serve/gitea" "$work/gitea" "$port"
}
