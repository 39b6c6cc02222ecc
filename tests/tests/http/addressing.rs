//! Resolvers, their leases, and the names that stay the URL's.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use toolwright::addressing::{Lease, Resolver};
use toolwright::{ErrorKind, Registry, Result};
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, call, eventually, registry};

type Heard = (SocketAddr, Option<ErrorKind>, Option<u16>);

/// Hands out its addresses in turn, and keeps what their leases are told.
#[derive(Clone, Default)]
struct RoundRobin {
    addresses: Vec<SocketAddr>,
    next: Arc<AtomicUsize>,
    heard: Arc<Mutex<Vec<(Heard, Duration)>>>,
}

impl Resolver for RoundRobin {
    async fn resolve(&self, _: &str) -> Result<Lease> {
        let address =
            self.addresses[self.next.fetch_add(1, Ordering::SeqCst) % self.addresses.len()];
        let heard = self.heard.clone();
        Ok(Lease::new(address).on_end(move |outcome| {
            let kind = outcome.error().map(toolwright::Error::kind);
            heard
                .lock()
                .unwrap()
                .push(((address, kind, outcome.status()), outcome.duration()));
        }))
    }
}

impl RoundRobin {
    fn heard(&self) -> Vec<Heard> {
        self.heard
            .lock()
            .unwrap()
            .iter()
            .map(|(heard, _)| *heard)
            .collect()
    }
}

fn balanced(keys: &str, servers: &[&Server]) -> (Registry, RoundRobin) {
    let resolver = RoundRobin {
        addresses: servers.iter().map(|server| server.address()).collect(),
        ..Default::default()
    };
    let registry = registry(&format!("addressing: pool, {keys}"));
    registry.register_addressing("pool", resolver.clone());
    (registry, resolver)
}

#[tokio::test]
async fn each_request_goes_to_its_own_address_with_the_host_of_the_url() {
    let servers = [0, 1].map(|number| Server::replying([Reply::json(json!(number))]));
    let own = servers[0].address().to_string();
    for host in ["api.test", "api.test:8080", &own] {
        let (registry, _) = balanced(
            &format!("url: 'http://{host}/'"),
            &[&servers[0], &servers[1]],
        );
        let calls = futures_util::future::try_join_all((0..8).map(|_| call(&registry, json!({}))));
        assert_eq!(calls.await.unwrap(), [0, 1].repeat(4));
        for turn in [0, 1, 0, 1] {
            assert_eq!(call(&registry, json!({})).await.unwrap(), turn);
            assert_eq!(
                servers[turn].requests().pop().unwrap().header("host"),
                Some(host)
            );
        }
    }
}

#[tokio::test]
async fn a_pooled_connection_is_not_used_for_another_host_on_the_same_port() {
    let server = Server::replying([Reply::empty(204)]);
    let registry = registry(&format!(
        "addressing: pool, url: 'http://api.test:{}/'",
        server.address().port()
    ));
    for address in ["127.0.0.1", "localhost", "127.0.0.1"] {
        registry.register_addressing("pool", move |host: &str| {
            (host == "api.test").then_some(address)
        });
        call(&registry, json!({})).await.unwrap();
    }
    assert_eq!(
        server
            .requests()
            .iter()
            .map(|request| request.connection)
            .collect::<Vec<_>>(),
        [0, 1, 0]
    );
}

#[tokio::test]
async fn a_retry_takes_a_new_lease_and_a_redirect_keeps_it() {
    let busy = Server::replying([Reply::empty(503)]);
    let moved = Reply::empty(302).header("location", "http://api.test:8080/new");
    let well = Server::replying([
        moved.after(Duration::from_millis(50)),
        Reply::json(json!(1)),
    ]);
    let (registry, resolver) =
        balanced("url: 'http://api.test:8080/', retries: 1", &[&busy, &well]);
    assert_eq!(call(&registry, json!({})).await.unwrap(), 1);
    let refused = (busy.address(), Some(ErrorKind::Unavailable), Some(503));
    assert_eq!(
        resolver.heard(),
        [refused, (well.address(), None, Some(200))]
    );
    assert!(resolver.heard.lock().unwrap()[1].1 >= Duration::from_millis(50));
}

#[tokio::test]
async fn a_lease_hears_of_a_time_out_and_of_a_caller_that_left() {
    let server = Server::replying([Reply::hang()]);
    let (registry, resolver) = balanced("url: 'http://api.test/', timeout: 600", &[&server]);
    tokio::select! {
        result = call(&registry, json!({})) => panic!("{result:?}"),
        () = eventually(|| !server.requests().is_empty()) => {}
    }
    assert_eq!(
        resolver.heard(),
        [(server.address(), Some(ErrorKind::Cancelled), None)]
    );

    let (registry, resolver) = balanced("url: 'http://api.test/', timeout: 0.1", &[&server]);
    assert_fails(
        call(&registry, json!({})).await,
        ErrorKind::Timeout,
        "100ms",
    );
    assert_eq!(
        resolver.heard(),
        [(server.address(), Some(ErrorKind::Timeout), None)]
    );
}

#[tokio::test]
async fn a_resolver_that_is_missing_or_fails_is_named() {
    let server = Server::replying([Reply::json(json!(1))]);
    let (registry, address) = (
        registry("addressing: pool, url: 'http://api.test/'"),
        server.address(),
    );
    registry.register_addressing("pol", move |_: &str| address);
    assert_fails(
        call(&registry, json!({})).await,
        ErrorKind::Unavailable,
        "no resolver `pool` (did you mean `pol`?)",
    );
    registry.register_addressing("pool", |_: &str| Err::<String, _>("all are down"));
    assert_fails(
        call(&registry, json!({})).await,
        ErrorKind::Unavailable,
        "`pool` gave no address: all are down",
    );
    for wrong in [
        "",
        "a b",
        "api.test:port",
        "http://api.test:80",
        "api.test/path",
    ] {
        registry.register_addressing("pool", move |_: &str| wrong);
        assert_fails(
            call(&registry, json!({})).await,
            ErrorKind::Failed,
            "not `host` or `host:port`",
        );
    }
    registry.register_addressing("pool", move |_: &str| {
        Lease::new(address).on_end(|_| panic!("bookkeeping"))
    });
    assert_eq!(call(&registry, json!({})).await.unwrap(), 1);
}

/// Only on Linux does a variable choose the roots that the system trusts.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_certificate_must_be_for_the_host_of_the_url() {
    use tokio_rustls::rustls::{self, pki_types::PrivateKeyDer};
    use toolwright_tests::folder::{Folder, run};

    // The roots are read once, so the test runs itself again in a process that trusts its certificate.
    let Ok(key) = std::env::var("TEST_TLS_KEY") else {
        let made =
            rcgen::generate_simple_self_signed(["api.test".to_owned(), "127.0.0.1".to_owned()])
                .unwrap();
        let folder = Folder::with(&[("root.pem", &made.cert.pem())]);
        let mut command = folder.command(std::env::current_exe().unwrap().to_str().unwrap());
        command
            .env("SSL_CERT_FILE", folder.path("root.pem"))
            .env("TEST_TLS_KEY", made.signing_key.serialize_pem());
        let ran = run(command
            .env_remove("SSL_CERT_DIR")
            .arg("the_certificate_must_be_for_the_host_of_the_url"));
        return assert!(
            ran.code == 0 && ran.stdout.contains("1 passed"),
            "{}",
            ran.stdout
        );
    };
    use rustls::pki_types::{CertificateDer, pem::PemObject};
    let certificate =
        CertificateDer::from_pem_file(std::env::var("SSL_CERT_FILE").unwrap()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the runtime builds")]
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());
    let server = Server::start_tls(config.into(), |request| {
        Reply::json(json!([request.header("host"), request.server_name]))
    });

    let (own, port) = (server.address().to_string(), server.address().port());
    let through = async |host: &str, address: &str| {
        let (registry, address) = (
            registry(&format!("addressing: pool, url: 'https://{host}/'")),
            format!("{address}:{port}"),
        );
        registry.register_addressing("pool", move |_: &str| address.clone());
        call(&registry, json!({})).await
    };
    assert_eq!(
        through("api.test", "127.0.0.1").await.unwrap(),
        json!(["api.test", "api.test"])
    );
    assert_eq!(
        through("api.test:8443", "localhost").await.unwrap(),
        json!(["api.test:8443", "api.test"])
    );
    assert_eq!(
        through(&own, "localhost").await.unwrap(),
        json!([own, null])
    );
    // The certificate is good for the address, which must not be enough.
    for host in ["other.test".to_owned(), format!("127.0.0.2:{port}")] {
        assert_fails(
            through(&host, "127.0.0.1").await,
            ErrorKind::Unavailable,
            "not valid for name",
        );
    }
    assert_eq!(
        call(&registry(&format!("url: '{}'", server.url())), json!({}))
            .await
            .unwrap(),
        json!([own, null])
    );
}
