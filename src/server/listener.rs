//! TCP and Unix sockets.

use std::{
    convert::Infallible,
    fmt, fs, io,
    os::unix::{fs::FileTypeExt, net::UnixStream},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, anyhow};
use tokio::net::{TcpListener, UnixListener};
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::CancellationToken;
use tonic::{
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

#[derive(Clone, Debug)]
pub enum Address {
    Tcp(String),
    Unix(PathBuf),
}

impl FromStr for Address {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.strip_prefix("unix://").or(text.strip_prefix("unix:")) {
            Some(path) => Self::Unix(path.into()),
            None => Self::Tcp(text.to_owned()),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => f.write_str(address),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

pub struct Listener {
    /// With the port that was really given.
    pub address: Address,
    socket: Socket,
}

enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Listener {
    /// `flag` is the one that chose the address.
    pub async fn bind(address: &Address, flag: &str) -> anyhow::Result<Self> {
        Self::open(address).await.map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => {
                anyhow!("{address} is already in use; stop what listens there, or choose another {flag}")
            }
            _ => anyhow!("cannot listen on {address}: {error}; give {flag} as HOST:PORT or unix:PATH"),
        })
    }

    async fn open(address: &Address) -> io::Result<Self> {
        match address {
            Address::Tcp(address) => {
                let socket = TcpListener::bind(address).await?;
                Ok(Self { address: Address::Tcp(socket.local_addr()?.to_string()), socket: Socket::Tcp(socket) })
            }
            Address::Unix(path) => {
                let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
                if is_socket
                    && UnixStream::connect(path).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
                {
                    // A daemon that was killed left it behind.
                    fs::remove_file(path)?;
                }
                Ok(Self {
                    socket: Socket::Unix(UnixListener::bind(path)?),
                    address: Address::Unix(std::path::absolute(path)?),
                })
            }
        }
    }

    pub fn is_local(&self) -> bool {
        match &self.socket {
            Socket::Tcp(socket) => socket.local_addr().is_ok_and(|address| address.ip().is_loopback()),
            Socket::Unix(_) => true,
        }
    }

    pub async fn serve(self, routes: Routes, with_http1: bool, stopping: CancellationToken) -> anyhow::Result<()> {
        // Pings find callers that vanished without a word, which must not collect an approval.
        let router = Server::builder()
            .accept_http1(with_http1)
            .http2_keepalive_interval(Some(Duration::from_secs(30)))
            .max_concurrent_streams(16_384)
            .add_routes(routes);
        let served = match self.socket {
            Socket::Tcp(socket) => {
                let incoming = TcpIncoming::from(socket).with_nodelay(Some(true));
                router.serve_with_incoming_shutdown(incoming, stopping.cancelled()).await
            }
            Socket::Unix(socket) => {
                router.serve_with_incoming_shutdown(UnixListenerStream::new(socket), stopping.cancelled()).await
            }
        };
        if let Address::Unix(path) = &self.address {
            let _ = fs::remove_file(path);
        }
        served.with_context(|| format!("the listener on {} failed", self.address))
    }
}
