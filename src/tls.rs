//! Certificates and keys from PEM files, for listeners and for clients.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

const HALF_A_PAIR: &str = "a client certificate and its key go together; give both";

/// For libraries that make their own settings. It comes before they do.
pub fn choose_provider() {
    let _ = CryptoProvider::clone(&provider()).install_default();
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far smaller and quicker to build")]
    rustls::crypto::ring::default_provider().into()
}

#[derive(Clone)]
pub struct ServerFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// With these, a client needs a certificate.
    pub client_authorities: Option<PathBuf>,
}

#[derive(Clone, Default, PartialEq)]
pub struct ClientFiles {
    /// Without them, the system's are trusted.
    pub authorities: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl ServerFiles {
    pub fn config(&self) -> anyhow::Result<ServerConfig> {
        let verifier = match &self.client_authorities {
            Some(path) => WebPkiClientVerifier::builder_with_provider(Arc::new(roots(path)?), provider()).build()?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier);
        let config = builder.with_single_cert(certificates(&self.certificate)?, key(&self.key)?);
        let mut config = config
            .with_context(|| format!("{} does not go with {}", self.key.display(), self.certificate.display()))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    /// To tell whether any has changed.
    pub fn contents(&self) -> Vec<Option<Vec<u8>>> {
        let paths = [&self.certificate, &self.key].into_iter().chain(&self.client_authorities);
        paths.map(|path| std::fs::read(path).ok()).collect()
    }
}

impl ClientFiles {
    pub fn config(&self) -> anyhow::Result<ClientConfig> {
        let mut trusted = RootCertStore::empty();
        match &self.authorities {
            Some(path) => trusted = roots(path)?,
            None => _ = trusted.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
        }
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(trusted);
        Ok(match (&self.certificate, &self.key) {
            (Some(certificate), Some(own)) => builder.with_client_auth_cert(certificates(certificate)?, key(own)?)?,
            (None, None) => builder.with_no_client_auth(),
            _ => bail!(HALF_A_PAIR),
        })
    }

    pub fn for_grpc(&self) -> anyhow::Result<ClientTlsConfig> {
        choose_provider();
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let settings = match &self.authorities {
            Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        Ok(match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => settings.identity(Identity::from_pem(read(certificate)?, read(key)?)),
            (None, None) => settings,
            _ => bail!(HALF_A_PAIR),
        })
    }
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(!all.is_empty(), "{} holds no certificate; give a PEM file", path.display());
    Ok(all)
}

fn key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_file(path);
    key.with_context(|| format!("cannot read a key from {}; give a PEM file with no password", path.display()))
}

fn roots(path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let added = certificates(path)?.into_iter().try_for_each(|certificate| roots.add(certificate));
    added.with_context(|| format!("a certificate in {} cannot be used", path.display()))?;
    Ok(roots)
}
