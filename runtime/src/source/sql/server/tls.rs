//! TLS as psql and mysql do it, for the cases that sqlx gets wrong.
//!
//! sqlx always trusts the system's roots beside a given authority, and cannot read a version 1 certificate even
//! where it checks nothing. Neither can be configured, so such a connection goes through a [tunnel](super::tunnel).

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_rustls::TlsConnector;

use super::tunnel::Stream;

/// What a URL asks of TLS.
#[derive(Clone, Default)]
pub struct Tls {
    pub level: Level,
    /// The file of the only authorities to trust. Without it, the system's are.
    pub authority: Option<String>,
    /// The files of the client's certificate and key.
    pub identity: Option<(String, String)>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Level {
    Off,
    /// Encrypted if the server offers it.
    #[default]
    Preferred,
    /// Encrypted, with anyone.
    Required,
    /// Encrypted, with a certificate from a trusted authority.
    VerifyAuthority,
    /// Encrypted, with a certificate for the host's name from a trusted authority.
    VerifyName,
}

/// The contents of a file, or the text itself if that is PEM, as it can be in a variable.
pub fn read_pem(path: &str) -> io::Result<Vec<u8>> {
    if path.trim_start().starts_with("-----BEGIN") {
        Ok(path.into())
    } else {
        std::fs::read(path)
    }
}

impl Tls {
    /// Whether sqlx would trust more authorities than the URL does.
    pub fn has_own_authority(&self) -> bool {
        self.level >= Level::VerifyAuthority && self.authority.is_some()
    }

    /// Whether sqlx gave up on a certificate that nobody asked it to check.
    pub fn failed_needlessly(&self, error: &sqlx::Error) -> bool {
        let sqlx::Error::Io(error) = error else {
            return false;
        };
        let cause = error
            .get_ref()
            .and_then(|cause| cause.downcast_ref::<Error>());
        self.level < Level::VerifyAuthority && matches!(cause, Some(Error::InvalidCertificate(_)))
    }

    /// Encrypts `stream` if the server has `agreed` to, and else leaves it plain if that is allowed.
    pub async fn upgrade(&self, stream: Stream, agreed: bool, host: &str) -> io::Result<Stream> {
        if !agreed {
            let is_allowed = self.level <= Level::Preferred;
            return if is_allowed {
                Ok(stream)
            } else {
                Err(io::Error::other("the server does not support TLS"))
            };
        }
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(io::Error::other)?;
        let config = self.config().map_err(io::Error::other)?;
        Ok(Box::new(
            TlsConnector::from(Arc::new(config))
                .connect(name, stream)
                .await?,
        ))
    }

    fn config(&self) -> Result<ClientConfig, sqlx::error::BoxDynError> {
        let certificates = |path| -> Result<Vec<_>, sqlx::error::BoxDynError> {
            Ok(CertificateDer::pem_slice_iter(&read_pem(path)?).collect::<Result<_, _>>()?)
        };
        let trusted = match &self.authority {
            _ if self.level < Level::VerifyAuthority => Vec::new(),
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        #[allow(
            deprecated,
            reason = "the provider with post-quantum key exchange needs a long C build"
        )]
        let provider = crypto::ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                checks_authority: self.level >= Level::VerifyAuthority,
                checks_name: self.level == Level::VerifyName,
                trusted,
                roots,
                algorithms,
            }));
        let Some((certificate, key)) = &self.identity else {
            return Ok(config.with_no_client_auth());
        };
        let key = PrivateKeyDer::from_pem_slice(&read_pem(key)?)?;
        Ok(config.with_client_auth_cert(certificates(certificate)?, key)?)
    }
}

#[derive(Debug)]
struct Verifier {
    checks_authority: bool,
    checks_name: bool,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.checks_authority {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            chain,
            now,
            self.algorithms.all,
        ) {
            // `openssl req -x509` makes a certificate that is its own authority, which webpki refuses for a server.
            // The dates are checked before that, and have errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.contains(certificate) => {}
            verdict => verdict?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    // Where any certificate will do, so does any signature: whoever could forge one could bring their own key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.checks_authority {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.checks_authority {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
