//! Decides whether to trust the certificate that a server presents.

use std::{path::PathBuf, sync::Arc};

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::explain::webpki_error;
use crate::{cluster::kubeconfig::Pem, roots};

type Certificates = Vec<CertificateDer<'static>>;

#[derive(Clone, Debug)]
pub enum Trust {
    /// Trusts only these CAs. If they came from a file, it is read again for each connection, because a
    /// pod's CA file changes when the cluster's CA is rotated.
    Authorities { certificates: Certificates, file: Option<PathBuf> },
    /// Trusts the system's CAs.
    System,
    /// Checks nothing, as `insecure-skip-tls-verify` asks.
    Anyone,
}

pub fn read_authorities(pem: &Pem) -> Result<Trust, String> {
    let certificates = certificates_in(pem)?;
    let file = match pem {
        Pem::File(path) => Some(path.clone()),
        Pem::Data(_) => None,
    };
    Ok(Trust::Authorities { certificates, file })
}

fn certificates_in(pem: &Pem) -> Result<Certificates, String> {
    let mut certificates: Vec<_> = CertificateDer::pem_slice_iter(&pem.read()?).flatten().collect();
    certificates.retain(|certificate| webpki::anchor_from_trusted_cert(certificate).is_ok());
    if certificates.is_empty() { Err("its CA is not a PEM certificate".into()) } else { Ok(certificates) }
}

#[derive(Debug)]
pub struct Verifier {
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Check {
    Authorities(Certificates, Option<PathBuf>),
    System(Box<rustls_platform_verifier::Verifier>),
    Nothing,
}

impl Verifier {
    pub fn new(trust: &Trust, provider: &Arc<CryptoProvider>) -> Result<Self, String> {
        let check = match trust.clone() {
            Trust::Authorities { certificates, file } => Check::Authorities(certificates, file),
            Trust::System => system_check(provider)
                .map_err(|why| format!("{why}; name the CA in the kubeconfig, or in SSL_CERT_FILE"))?,
            Trust::Anyone => Check::Nothing,
        };
        Ok(Self { check, algorithms: provider.signature_verification_algorithms })
    }
}

fn system_check(provider: &Arc<CryptoProvider>) -> Result<Check, String> {
    match roots::from_env() {
        Some(roots) if roots.is_empty() => Err("there is no CA in SSL_CERT_FILE or SSL_CERT_DIR".into()),
        Some(roots) => Ok(Check::Authorities(roots, None)),
        None => match rustls_platform_verifier::Verifier::new(provider.clone()) {
            Ok(system) => Ok(Check::System(system.into())),
            Err(error) => Err(error.to_string()),
        },
    }
}

/// Returns true if webpki objects only to the certificate's place in a chain. That does not matter for a
/// certificate that is itself trusted. Webpki checks the dates first, so these errors mean that they are good.
fn is_about_the_chain(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer
                | CertificateError::UnsupportedSignatureAlgorithmContext { .. }
                | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. }
        )
    ) || matches!(webpki_error(error), Some(webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let authorities = match &self.check {
            Check::Authorities(at_start, file) => {
                let current = file.clone().and_then(|path| certificates_in(&Pem::File(path)).ok());
                current.unwrap_or_else(|| at_start.clone())
            }
            Check::System(system) => {
                return system.verify_server_cert(presented, intermediates, name, ocsp, now);
            }
            Check::Nothing => return Ok(ServerCertVerified::assertion()),
        };
        let is_itself_trusted = authorities.iter().any(|authority| authority.as_ref() == presented.as_ref());
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities);
        let parsed = ParsedCertificate::try_from(presented)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            Err(error) if is_itself_trusted && is_about_the_chain(&error) => {}
            checked => checked?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if matches!(self.check, Check::Nothing) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if matches!(self.check, Check::Nothing) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        // If nothing is checked, the server may also have a key that we could not check.
        if matches!(self.check, Check::Nothing) {
            schemes.extend([SignatureScheme::ECDSA_NISTP521_SHA512, SignatureScheme::ED448]);
        }
        schemes
    }
}
