//! Reads the CAs that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, which replace the system's.
//!
//! On macOS, the system's verifier knows only the keychain. So each HTTP client asks here first, and the two
//! variables mean the same on every system. The AWS SDK reads them by itself.

use std::env;

use rustls::pki_types::CertificateDer;

/// Returns `None` if neither variable is set. What cannot be read or parsed is left out.
pub fn from_env() -> Option<Vec<CertificateDer<'static>>> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    (is_set("SSL_CERT_FILE") || is_set("SSL_CERT_DIR")).then(|| {
        let mut certificates = rustls_native_certs::load_native_certs().certs;
        certificates.retain(|certificate| webpki::anchor_from_trusted_cert(certificate).is_ok());
        certificates
    })
}

/// Builds a client that trusts the system's CAs or their replacements, and also `extra`.
pub fn build_client(
    builder: impl Fn() -> reqwest::ClientBuilder,
    extra: &[CertificateDer],
) -> reqwest::Result<reqwest::Client> {
    let convert = |der: &CertificateDer| reqwest::Certificate::from_der(der);
    let only = |roots: &[CertificateDer]| {
        builder().tls_certs_only(roots.iter().flat_map(convert).chain(extra.iter().flat_map(convert))).build()
    };
    match from_env() {
        Some(roots) => only(&roots),
        // This fails on a system that has no CAs, which can still use `extra` and http://.
        None => builder().tls_certs_merge(extra.iter().flat_map(convert)).build().or_else(|_| only(&[])),
    }
}
