# shellcheck shell=bash
# MariaDB, from the system's packages. The `-core` ones set up no system service.

: "${here:?}" "${work:?}"

install_mariadb() {
    PATH=$PATH:/usr/sbin type mariadbd mariadb-install-db mariadb >/dev/null 2>&1 ||
        apt_install mariadb-server-core mariadb-client-core
}

start_mariadb() {
    local port
    port=$(free_port)
    export TOOLWRIGHT_TEST_MYSQL=mysql://admin:test-password@127.0.0.1:$port/mysql
    launch mariadb "mariadb --no-defaults -h 127.0.0.1 -P $port -u admin -ptest-password -e 'SELECT 1'" \
        "$here/serve/mariadb" "$work/mariadb" "$port"
}
