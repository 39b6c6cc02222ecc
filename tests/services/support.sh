# shellcheck shell=bash
# What the services share: installing, starting, waiting and stopping.

: "${cache:?}" "${work:?}"
declare -A servers=() probes=()
command=

fail() {
    echo "tests/services: $*" >&2
    exit 1
}

# install_once FOLDER COMMAND..: runs the command, which fills "$cache/FOLDER", unless it has done so before.
install_once() {
    local folder=$cache/$1
    shift
    [[ -e $folder/.installed ]] && return
    echo "tests/services: installing $folder"
    rm -rf "$folder"
    "$@"
    touch "$folder/.installed"
}

# apt_install PACKAGE..
apt_install() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo -n)
    (
        flock 8
        "${as_root[@]}" apt-get update -qq &&
            "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    ) 8>"$cache/apt.lock" || fail "install these packages and try again: $*"
}

# make_venv FOLDER REQUIREMENT..: for `install_once FOLDER make_venv FOLDER ..`.
make_venv() {
    local folder=$cache/$1
    shift
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet "$@"
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# launch NAME PROBE COMMAND..: starts a server, which is ready once the shell command PROBE succeeds.
launch() {
    local name=$1
    probes[$name]=$2
    shift 2
    "$@" </dev/null >"$work/$name.log" 2>&1 &
    servers[$name]=$!
}

wait_for_all() {
    local name deadline=$((SECONDS + 240))
    for name in "${!servers[@]}"; do
        until eval "${probes[$name]}" >/dev/null 2>&1; do
            if ! kill -0 "${servers[$name]}" 2>/dev/null || ((SECONDS > deadline)); then
                tail -n 30 "$work/$name.log" >&2
                fail "$name did not start"
            fi
            sleep 0.2
        done
    done
}

stop_all() {
    local pid deadline=$((SECONDS + 10))
    trap '' INT TERM HUP
    for pid in ${command:+"$command"} "${servers[@]}"; do
        kill "$pid" 2>/dev/null || true
    done
    for pid in "${servers[@]}"; do
        while kill -0 "$pid" 2>/dev/null; do
            # To PostgreSQL, which waits for its clients after a TERM, QUIT means "now".
            ((SECONDS < deadline - 7)) || kill -QUIT "$pid" 2>/dev/null || true
            ((SECONDS < deadline)) || kill -KILL "$pid" 2>/dev/null || true
            sleep 0.1
        done
    done
    rm -rf "$work"
}
