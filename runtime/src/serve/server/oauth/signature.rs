//! Has jsonwebtoken check signatures with ring, which TLS brings anyway. Either of its own providers is a second
//! library of cryptography to build.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};

static ON_RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(only_checks().into()),
    verifier_factory: verifier,
    key_utils: KeyUtils {
        rsa_pub_components_from_private_key: |_| Err(only_checks().into()),
        rsa_pub_components_from_public_key: |_| Err(only_checks().into()),
        ec_pub_components_from_private_key: |_, _| Err(only_checks().into()),
        ed_pub_components_from_private_key: |_, _| Err(only_checks().into()),
        compute_digest: |_, _| Err(only_checks().into()),
    },
};

/// A process has one provider. One that the application has installed, or chosen by a feature, stays.
pub(super) fn ensure_provider() {
    if CryptoProvider::try_get_default().is_none() {
        let _ = ON_RING.install_default();
    }
}

fn only_checks() -> ErrorKind {
    ErrorKind::Provider(
        "toolwright's provider only checks signatures of public keys; install another before `HttpOptions::oauth`"
            .into(),
    )
}

fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    let rsa = |parameters| match key.kind() {
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            // Some issuers publish a modulus with the zero that marks it as positive, which ring refuses.
            let unsigned = |bytes: &[u8]| {
                bytes
                    .iter()
                    .copied()
                    .skip_while(|byte| *byte == 0)
                    .collect()
            };
            Ok(Key::Rsa(
                RsaPublicKeyComponents {
                    n: unsigned(n),
                    e: unsigned(e),
                },
                parameters,
            ))
        }
        _ => Err(ErrorKind::InvalidKeyFormat.into()),
    };
    let curve = |scheme: &'static dyn VerificationAlgorithm| {
        key.try_get_as_bytes()
            .map(|bytes| Key::Curve(UnparsedPublicKey::new(scheme, bytes.to_vec())))
    };
    let key = match algorithm {
        _ if key.family() != algorithm.family() => Err(ErrorKind::InvalidKeyFormat.into()),
        Algorithm::RS256 => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
        Algorithm::RS384 => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
        Algorithm::RS512 => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
        Algorithm::PS256 => rsa(&signature::RSA_PSS_2048_8192_SHA256),
        Algorithm::PS384 => rsa(&signature::RSA_PSS_2048_8192_SHA384),
        Algorithm::PS512 => rsa(&signature::RSA_PSS_2048_8192_SHA512),
        Algorithm::ES256 => curve(&signature::ECDSA_P256_SHA256_FIXED),
        Algorithm::ES384 => curve(&signature::ECDSA_P384_SHA384_FIXED),
        Algorithm::EdDSA => curve(&signature::ED25519),
        _ => Err(only_checks().into()),
    };
    Ok(Box::new(RingVerifier {
        algorithm: *algorithm,
        key: key?,
    }))
}

struct RingVerifier {
    algorithm: Algorithm,
    key: Key,
}

enum Key {
    Rsa(
        RsaPublicKeyComponents<Vec<u8>>,
        &'static signature::RsaParameters,
    ),
    Curve(UnparsedPublicKey<Vec<u8>>),
}

impl Verifier<Vec<u8>> for RingVerifier {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> std::result::Result<(), Error> {
        let verdict = match &self.key {
            Key::Rsa(key, parameters) => key.verify(parameters, message, signature),
            Key::Curve(key) => key.verify(message, signature),
        };
        verdict.map_err(|_| Error::new())
    }
}

impl JwtVerifier for RingVerifier {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}
