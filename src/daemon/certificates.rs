//! A listener's TLS settings, which follow their files.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use crate::tls::ServerFiles;

const POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Certificates(Arc<ArcSwap<ServerConfig>>);

impl Certificates {
    /// Files that cannot be used leave the last good ones in force. Open connections keep theirs.
    pub fn follow(files: ServerFiles) -> anyhow::Result<Self> {
        let mut seen = files.contents();
        let current = Arc::new(ArcSwap::from_pointee(files.config()?));
        let followed = current.clone();
        std::thread::Builder::new().name("certificates".into()).spawn(move || {
            loop {
                std::thread::sleep(POLL);
                if std::mem::replace(&mut seen, files.contents()) == seen {
                    continue;
                }
                match files.config() {
                    Ok(config) => {
                        followed.store(config.into());
                        tracing::info!("certificate reloaded from {}", files.certificate.display());
                    }
                    Err(error) => tracing::error!("certificate reload failed, so the last good one stays: {error:#}"),
                }
            }
        })?;
        Ok(Self(current))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}
