//! Temporal's own variables: the namespace, TLS and an API key.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::private_server::free_port;
use toolwright_tests::temporal::{address, unique};
use toolwright_tests::toolwright;

/// Ends TLS in front of the development server, which has none. It gives its address and its certificate.
#[allow(deprecated, reason = "ring is the provider that the product has")]
async fn tls_front() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["temporal.test".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    let mut config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let (acceptor, listener) = (
        TlsAcceptor::from(Arc::new(config)),
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let front = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut client) = acceptor.accept(stream).await {
                let mut server = TcpStream::connect(address()).await.unwrap();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        }
    });
    (front, made.cert.pem())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn an_api_key_goes_only_over_tls_and_into_no_error() {
    let (front, certificate) = tls_front().await;
    let folder = Folder::with(&[("ca.pem", &certificate)]);
    let list = |variables: &[(&str, &str)]| {
        run(toolwright!(folder, "flow", "list")
            .env("TEMPORAL_ADDRESS", &front)
            .env("TEMPORAL_API_KEY", "SECRET-KEY")
            .env("TEMPORAL_TASK_QUEUE", unique("empty"))
            .envs(variables.iter().copied()))
    };
    let (ca, name) = (
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "ca.pem"),
        ("TEMPORAL_TLS_SERVER_NAME", "temporal.test"),
    );
    assert_eq!(list(&[ca, name]).json(), serde_json::json!([]));

    let (plain, nobody) = (
        format!("http://{}", address()),
        format!("user:SECRET@127.0.0.1:{}", free_port()),
    );
    for (variables, words) in [
        (&[name][..], "cannot reach Temporal"),
        (
            &[ca, name, ("TEMPORAL_NAMESPACE", "missing")],
            "missing is not found",
        ),
        (&[("TEMPORAL_ADDRESS", &address())], "cannot reach Temporal"),
        (&[("TEMPORAL_ADDRESS", &plain)], "TLS or an API key is set"),
        (&[("TEMPORAL_ADDRESS", &nobody)], "Temporal"),
        (&[ca, name, ("TEMPORAL_API_KEY", "SECRET\nKEY")], "API key"),
    ] {
        let ran = list(variables);
        assert!(
            ran.code == 1 && ran.stderr.contains(words) && !ran.stderr.contains("SECRET"),
            "{variables:?}: {ran:?}"
        );
    }
}
