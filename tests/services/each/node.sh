# shellcheck shell=bash
# Node 22, from conda-forge unless the system has it, with clients, servers and OpenAPI documents from npm.

: "${cache:?}"

node_packages=(
    @modelcontextprotocol/client@2.6.0 @modelcontextprotocol/conformance@0.2.0-alpha.12
    @octokit/openapi@24.0.0 @readme/oas-examples@8.2.2 @stoplight/prism-cli@5.14.2 oidc-provider@9.16.1
)
# Named after the list, so that a changed list is installed anew.
npm_folder=npm-$(cksum <<<"${node_packages[*]}" | cut -d ' ' -f 1)

install_node() {
    if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
        command -v micromamba >/dev/null || fail "install Node 22 or micromamba and try again"
        install_once node micromamba create --yes --quiet -p "$cache/node" -c conda-forge nodejs=22
    fi
    install_once "$npm_folder" env PATH="$cache/node/bin:$PATH" \
        npm install --prefix "$cache/$npm_folder" --ignore-scripts --no-audit --no-fund "${node_packages[@]}"
}

start_node() {
    TOOLWRIGHT_TEST_NODE=$(PATH=$cache/node/bin:$PATH command -v node)
    export TOOLWRIGHT_TEST_NODE NODE_PATH=$cache/$npm_folder/node_modules
}
