# shellcheck shell=bash
# Neovim, from conda-forge: a client of the language server.

: "${cache:?}"

install_nvim() {
    install_once nvim micromamba create --yes --quiet -p "$cache/nvim" -c conda-forge 'nvim>=0.11'
}

start_nvim() {
    export TOOLWRIGHT_TEST_NVIM=$cache/nvim/bin/nvim
}
