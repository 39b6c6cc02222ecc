# shellcheck shell=bash
# The linter of shell scripts, from the system's packages.

install_shellcheck() {
    command -v shellcheck >/dev/null || apt_install shellcheck
}

start_shellcheck() {
    TOOLWRIGHT_TEST_SHELLCHECK=$(command -v shellcheck)
    export TOOLWRIGHT_TEST_SHELLCHECK
}
