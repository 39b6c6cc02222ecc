# shellcheck shell=bash
# PgBouncer, twice: Debian 12's 1.18, and Debian 13's, which can track prepared statements.
# Each test starts its own, so that it can choose the mode and the size of the pool.

: "${cache:?}"

# unpack_pgbouncer RELEASE: unpacks that release's package with the libraries that it needs, and writes a
# script that runs it on them. Installing it would start a server, and could not give two versions.
unpack_pgbouncer() {
    local release=$1 folder=$cache/pgbouncer-$1 mirror package loader
    # shellcheck disable=SC2016 # The variable is apt's own.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$')
    mkdir -p "$folder"/{lists/partial,archives/partial}
    touch "$folder/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$folder/sources.list"
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$folder/lists" -o Dir::State::Status="$folder/status" -o Dir::Cache="$folder"
        -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends pgbouncer
    for package in "$folder"/archives/{lib*,zlib*,pgbouncer_*}.deb; do
        dpkg-deb --extract "$package" "$folder/root"
    done
    rm -r "$folder"/{lists,archives}
    loader=$(find "$folder/root" -type f -name 'ld-linux*' | head -n 1)
    printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$loader" \
        "$(printf '%s:' "$folder"/root/{,usr/}lib/*-linux-gnu)" "$folder/root/usr/sbin/pgbouncer" >"$folder/pgbouncer"
    chmod 755 "$folder/pgbouncer"
}

install_pgbouncer() {
    install_once pgbouncer-bookworm unpack_pgbouncer bookworm
    install_once pgbouncer-trixie unpack_pgbouncer trixie
}

start_pgbouncer() {
    export TOOLWRIGHT_TEST_PGBOUNCER_OLD=$cache/pgbouncer-bookworm/pgbouncer
    export TOOLWRIGHT_TEST_PGBOUNCER_NEW=$cache/pgbouncer-trixie/pgbouncer
}
