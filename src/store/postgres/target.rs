//! Reads `--database`.

use std::{env, net::IpAddr, path::PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls::ClientFiles;

#[derive(Clone)]
pub struct Target {
    pub(super) config: Config,
    files: ClientFiles,
}

impl Target {
    /// No error repeats the URL, which may hold a password.
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        let url = url.trim();
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "--database takes a URL such as postgres://USER@HOST/NAME; leave it out for SQLite"
        );
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut files, mut mode, mut others) = (ClientFiles::default(), None, Vec::new());
        for pair in query.split('&') {
            let Some((name, value)) = url::form_urlencoded::parse(pair.as_bytes()).next() else { continue };
            match &*name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => files.authorities = Some(PathBuf::from(&*value)).filter(|_| value != "system"),
                "sslcert" => files.certificate = Some(PathBuf::from(&*value)),
                "sslkey" => files.key = Some(PathBuf::from(&*value)),
                _ => others.push(pair),
            }
        }
        let config = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| anyhow!(error)).context("--database cannot be read")?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
            Host::Unix(_) => true,
        };
        let may_be_plain = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
            && files == ClientFiles::default();
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None if may_be_plain => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                bail!("`sslmode` in --database is `disable` or `verify-full`, so that TLS is never dropped unseen")
            }
        });
        if let Some(password) = env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("askfirst");
        }
        Ok(Self { config, files })
    }

    /// The files are read for each connection, so that renewed ones are used.
    pub(super) fn tls(&self) -> anyhow::Result<Option<MakeRustlsConnect>> {
        let is_wanted = self.config.get_ssl_mode() != SslMode::Disable;
        is_wanted.then(|| Ok(MakeRustlsConnect::new(self.files.config()?))).transpose()
    }
}
