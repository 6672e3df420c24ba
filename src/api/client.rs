//! Connections to a running daemon, for code that has one thing to do at a time.

use std::{env, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use tokio::runtime::{Builder, Runtime};
use tonic::{
    Code, Request, Response, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};
use tonic_health::pb::health_client::HealthClient;

use super::Address;
use super::proto::{
    self, admin_service_client::AdminServiceClient, gate_service_client::GateServiceClient,
    review_service_client::ReviewServiceClient,
};

const LONGEST_REPLY: Duration = Duration::from_secs(30);

const PAGE_SIZE: u32 = 1000;

pub type Transport = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(Option<MetadataValue<Ascii>>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

/// A connection to one listener. It is made at the first RPC.
#[derive(Clone)]
pub struct Client {
    pub runtime: Arc<Runtime>,
    address: Address,
    channel: Channel,
    bearer: Bearer,
}

impl Client {
    pub fn new(address: Address, token: Option<&str>) -> anyhow::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let uri = match &address {
            Address::Tcp(name) if !address.has_tls() => format!("http://{}", name.trim_start_matches("http://")),
            _ => address.to_string(),
        };
        let endpoint = Endpoint::from_shared(uri)
            .map_err(|_| anyhow!("`{address}` is not an address; write HOST:PORT, https://HOST:PORT or unix:PATH"))?;
        let endpoint = if address.has_tls() { endpoint.tls_config(tls_settings()?)? } else { endpoint };
        let endpoint = endpoint.connect_timeout(Duration::from_secs(5)).http2_keep_alive_interval(LONGEST_REPLY);
        let channel = runtime.block_on(async { endpoint.connect_lazy() });
        Self { runtime: runtime.into(), address, channel, bearer: Bearer(None) }.with_token(token)
    }

    /// The same connection, for someone else.
    pub fn with_token(&self, token: Option<&str>) -> anyhow::Result<Self> {
        let header = token.map(|token| format!("Bearer {}", token.trim()).parse()).transpose();
        let bearer = Bearer(header.ok().context("the token holds characters that a header cannot carry")?);
        Ok(Self { bearer, ..self.clone() })
    }

    fn transport(&self) -> Transport {
        InterceptedService::new(self.channel.clone(), self.bearer.clone())
    }

    pub fn gate(&self) -> GateServiceClient<Transport> {
        GateServiceClient::new(self.transport()).max_decoding_message_size(usize::MAX)
    }

    pub fn health(&self) -> HealthClient<Transport> {
        HealthClient::new(self.transport())
    }

    pub fn reviews(&self) -> ReviewServiceClient<Transport> {
        ReviewServiceClient::new(self.transport()).max_decoding_message_size(usize::MAX)
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.transport()).max_decoding_message_size(usize::MAX)
    }

    pub fn approval(&self, id: &str) -> anyhow::Result<proto::Approval> {
        let reply = self.ask(self.reviews().get_approval(proto::GetApprovalRequest { id: id.into() }))?;
        Ok(reply.approval.unwrap_or_default())
    }

    /// Visits approvals a page at a time, oldest first, since they may not fit in memory together. Some may be abridged.
    pub fn approvals(
        &self,
        state: proto::ApprovalState,
        agent: Option<&str>,
        session: Option<&str>,
        visit: impl FnMut(proto::Approval) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let read = |page_token| {
            let (agent, session) = (agent.unwrap_or_default().into(), session.unwrap_or_default().into());
            let request =
                proto::ListApprovalsRequest { state: state.into(), agent, session, page_size: PAGE_SIZE, page_token };
            self.ask(self.reviews().list_approvals(request)).map(|page| (page.approvals, page.next_page_token))
        };
        visit_pages(read, visit)
    }

    pub fn whole(&self, listed: proto::Approval) -> anyhow::Result<proto::Approval> {
        if listed.abridged { self.approval(&listed.id) } else { Ok(listed) }
    }

    pub fn grants(&self, agent: Option<&str>, session: Option<&str>) -> anyhow::Result<Vec<proto::Grant>> {
        let read = |page_token| {
            let (agent, session) = (agent.unwrap_or_default().into(), session.unwrap_or_default().into());
            let request = proto::ListGrantsRequest { agent, session, page_size: PAGE_SIZE, page_token };
            self.ask(self.reviews().list_grants(request)).map(|page| (page.grants, page.next_page_token))
        };
        let mut grants = Vec::new();
        visit_pages(read, |grant| {
            grants.push(grant);
            Ok(())
        })?;
        Ok(grants)
    }

    /// Makes an RPC that waits for no person.
    pub fn ask<T>(&self, rpc: impl Future<Output = Result<Response<T>, Status>>) -> anyhow::Result<T> {
        let late = |_| Err(Status::deadline_exceeded("the daemon did not answer in time"));
        self.wait_for(async { tokio::time::timeout(LONGEST_REPLY, rpc).await.unwrap_or_else(late) })
    }

    pub fn wait_for<T>(&self, rpc: impl Future<Output = Result<Response<T>, Status>>) -> anyhow::Result<T> {
        self.runtime.block_on(rpc).map(Response::into_inner).map_err(|status| anyhow!(self.explain(&status)))
    }

    pub fn explain(&self, status: &Status) -> String {
        let address = &self.address;
        if let Some(cause) = std::iter::successors(std::error::Error::source(status), |error| error.source()).last() {
            format!("cannot reach the daemon at {address} ({cause}); is `askfirst serve` running?")
        } else if status.code() == Code::Unimplemented {
            format!("{address} does not serve this; agents and reviewers connect at different addresses")
        } else {
            status.message().to_owned()
        }
    }
}

/// `read` takes a page's token, and gives its items and the next page's token.
fn visit_pages<T>(
    read: impl Fn(String) -> anyhow::Result<(Vec<T>, String)>,
    mut visit: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut token = String::new();
    loop {
        let (items, next) = read(token)?;
        items.into_iter().try_for_each(&mut visit)?;
        if next.is_empty() {
            return Ok(());
        }
        token = next;
    }
}

fn tls_settings() -> anyhow::Result<ClientTlsConfig> {
    let [authorities, certificate, key] = ["ASKFIRST_CA_CERT", "ASKFIRST_CLIENT_CERT", "ASKFIRST_CLIENT_KEY"]
        .map(|name| env::var_os(name).filter(|path| !path.is_empty()).map(Into::into));
    let files = crate::tls::ClientFiles { authorities, certificate, key };
    files.for_grpc().context("check ASKFIRST_CA_CERT, ASKFIRST_CLIENT_CERT and ASKFIRST_CLIENT_KEY")
}
