# shellcheck shell=bash
# nginx, from the system's packages. The test that needs it starts it, before replicas of its own.

: "${cache:?}"

# The package is only unpacked, since installing it would start a server on port 80.
unpack_nginx() {
    mkdir -p "$cache/nginx"
    (
        cd "$cache/nginx" || exit
        # `apt_install` is here to bring the package lists up to date.
        apt-get download -qq nginx 2>/dev/null || { apt_install apt && apt-get download -qq nginx; }
        dpkg-deb --extract nginx_*.deb .
    )
}

install_nginx() {
    PATH=$PATH:/usr/sbin command -v nginx >/dev/null || install_once nginx unpack_nginx
}

start_nginx() {
    TOOLWRIGHT_TEST_NGINX=$(PATH=$PATH:/usr/sbin:$cache/nginx/usr/sbin command -v nginx)
    export TOOLWRIGHT_TEST_NGINX
}
