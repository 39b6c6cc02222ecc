//! TLS with ring and the system's roots, which are read only when the first certificate arrives.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

/// Our own, so that the application need not install a provider for the process.
#[allow(
    deprecated,
    reason = "the provider with post-quantum key exchange needs a long C build"
)]
pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::ring::default_provider()));

/// Reading the roots takes milliseconds and fails in an image that has none; `http://` is spared both.
static SYSTEM: LazyLock<Result<Verifier, Error>> =
    LazyLock::new(|| Verifier::new(PROVIDER.clone()));

/// A configuration that offers `protocols`. With `name`, certificates must be for it, wherever the client connects.
pub(crate) fn config(
    protocols: &[&str],
    name: Option<ServerName<'static>>,
) -> Result<ClientConfig, Error> {
    let enable_sni = name.is_none();
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SystemVerifier { name }))
        .with_no_client_auth();
    config.enable_sni = enable_sni;
    config.alpn_protocols = protocols
        .iter()
        .map(|protocol| protocol.as_bytes().to_vec())
        .collect();
    Ok(config)
}

/// Leaves every decision to the system's verifier.
#[derive(Debug)]
struct SystemVerifier {
    name: Option<ServerName<'static>>,
}

fn system() -> Result<&'static Verifier, Error> {
    SYSTEM.as_ref().map_err(Error::clone)
}

impl ServerCertVerifier for SystemVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        system()?.verify_server_cert(
            certificate,
            chain,
            self.name.as_ref().unwrap_or(name),
            ocsp,
            now,
        )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        system()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        system()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}
