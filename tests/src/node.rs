//! Servers from npm, each started for one test and ended with it.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::scratch::repository;
use crate::wait::eventually;

/// A Node program on a port of loopback.
pub struct Listening {
    /// Where it is.
    pub url: String,
    child: Child,
}

impl Listening {
    /// Runs Node with these arguments, and the port as the last.
    async fn start(arguments: &[&std::ffi::OsStr]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .and_then(|listener| listener.local_addr())
            .unwrap();
        let mut node = Command::new(
            std::env::var("TOOLWRIGHT_TEST_NODE").expect("tests/services/run sets it"),
        );
        node.args(arguments)
            .arg(address.port().to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let started = Self {
            url: format!("http://{address}"),
            child: node.spawn().unwrap(),
        };
        eventually("Node listens", async || {
            tokio::net::TcpStream::connect(address).await.is_ok()
        })
        .await;
        started
    }

    /// Prism, which checks each request against `document`.
    pub async fn prism(document: &Path) -> Self {
        let modules =
            PathBuf::from(std::env::var("NODE_PATH").expect("tests/services/run sets it"));
        let program = modules.join("@stoplight/prism-cli/dist/index.js");
        let words = ["--multiprocess=false", "--host", "127.0.0.1", "--port"].map(AsRef::as_ref);
        Self::start(
            &[
                &[program.as_ref(), "mock".as_ref(), document.as_ref()],
                &words[..],
            ]
            .concat(),
        )
        .await
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// An OAuth issuer with the clients `acme` and `globex`, whose tokens have their name as the claim `tenant`.
pub struct Issuer(Listening);

impl Issuer {
    /// That of `acme` and `globex`.
    pub const SECRET: &str = "test-secret";
    /// That of the further client `odd`. It has characters that must be encoded.
    pub const ODD_SECRET: &str = "test-secret :+%";

    /// Starts one.
    pub async fn start() -> Self {
        let script = repository().join("tests/services/serve/issuer.cjs");
        Self(Listening::start(&[script.as_ref(), Self::SECRET.as_ref()]).await)
    }

    /// An access token of `client` for `audience`.
    pub fn token(&self, client: &str, audience: &str) -> String {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--noproxy",
            "*",
            "--user",
            &format!("{client}:{}", Self::SECRET),
        ]);
        curl.args([
            "--data",
            "grant_type=client_credentials",
            "--data-urlencode",
            &format!("resource={audience}"),
        ]);
        let reply = crate::folder::run(curl.arg(format!("{}/token", self.url()))).json();
        reply["access_token"].as_str().unwrap().to_owned()
    }

    /// Its identifier.
    pub fn url(&self) -> &str {
        &self.0.url
    }
}
