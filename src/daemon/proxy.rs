//! Gives the MCP proxy a listener like the daemon's own, with the same bounds and TLS.

use axum::Router;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{
    certificates::Certificates,
    connections::{Capacity, Connections},
    listener::Listener,
    metered::Budget,
    raise_file_limit, services,
};
use crate::{api::Address, bridge::MOST_BYTES, tls::ServerFiles};

const MOST_CONNECTIONS: usize = 4096;

pub struct ProxyListener(Listener);

impl ProxyListener {
    pub async fn bind(address: &Address, tls: Option<ServerFiles>) -> anyhow::Result<Self> {
        Ok(Self(Listener::bind(address, "--listen", tls.map(Certificates::follow).transpose()?).await?))
    }

    /// Whether other machines can reach it.
    pub fn is_remote(&self) -> bool {
        self.0.socket_address().is_some_and(|address| !address.ip().is_loopback())
    }

    /// Serves until a signal ends it. `on_ready` is told the address, and connections stay open until `closing` is done.
    pub async fn serve(
        self,
        router: Router,
        on_ready: impl FnOnce(&Address),
        closing: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // Each client's connection may need one to the server.
        let budget = Budget::new(2 * MOST_BYTES, 2 * MOST_BYTES, MOST_CONNECTIONS);
        let capacity = Capacity { connections: (raise_file_limit() / 2).clamp(1, MOST_CONNECTIONS), budget };
        let (stopping, certificates) = (CancellationToken::new(), self.0.certificates.clone());
        let connections =
            Connections::new(services::for_proxy(router, &stopping).await?, certificates, capacity, stopping.clone());
        on_ready(&self.0.address);
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            closing.await;
            stopping.cancel();
        };
        tokio::join!(self.0.serve(connections), stop);
        Ok(())
    }
}
