//! The port's certificate.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use parking_lot::RwLock;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

pub struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    acceptor: RwLock<TlsAcceptor>,
}

impl Tls {
    /// Reads a PEM certificate chain and its key.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, String> {
        let acceptor = RwLock::new(read(certificate, key)?);
        Ok(Self { certificate: certificate.to_owned(), key: key.to_owned(), acceptor })
    }

    /// New connections get the renewed certificate. After an error the old one stays.
    pub fn reload(&self) -> Result<(), String> {
        *self.acceptor.write() = read(&self.certificate, &self.key)?;
        Ok(())
    }

    /// When the certificate and the key were last written.
    pub fn written(&self) -> [Option<SystemTime>; 2] {
        [&self.certificate, &self.key].map(|file| file.metadata().ok()?.modified().ok())
    }

    /// A host name for which the certificate holds, if it has one.
    pub fn host_name(&self) -> Option<String> {
        let own = CertificateDer::from_pem_file(&self.certificate).ok()?;
        let own = webpki::EndEntityCert::try_from(&own).ok()?;
        own.valid_dns_names().next().map(|name| name.replace('*', "daybeat"))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

fn read(certificate: &Path, key: &Path) -> Result<TlsAcceptor, String> {
    let (chain_name, key_name) = (certificate.display(), key.display());
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read a PEM certificate from {chain_name}: {error}"))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| format!("cannot read a PEM private key from {key_name}: {error}"))?;
    let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| format!("{chain_name} and {key_name} are not a usable pair: {error}"))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
