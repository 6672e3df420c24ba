//! What each listener serves.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use hyper::{Request, Response};
use tokio_util::sync::CancellationToken;
use tonic::{body::Body, codegen::BoxFuture, service::Routes};
use tonic_health::ServingStatus;
use tower_service::Service;

use super::metered::Metered;
use crate::{
    api::proto::{
        self, admin_service_server::AdminServiceServer, gate_service_server::GateServiceServer,
        review_service_server::ReviewServiceServer,
    },
    engine::Engine,
    grpc::{Admins, Agents, Reviews},
    http,
    inbox::Inbox,
};

/// Checks go straight to their service, past the router.
#[derive(Clone)]
pub struct AgentRoutes {
    gate: GateServiceServer<Agents>,
    others: Arc<Routes>,
}

impl Service<Request<Metered>> for AgentRoutes {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Response<Body>, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Metered>) -> Self::Future {
        if request.uri().path().starts_with("/askfirst.v1.GateService/") {
            self.gate.call(request)
        } else {
            Box::pin(Routes::clone(&self.others).call(request))
        }
    }
}

pub async fn for_agents(agents: Agents, draining: &CancellationToken) -> anyhow::Result<AgentRoutes> {
    let max_bytes = agents.engine.settings.max_request_bytes;
    let others = with_health_and_reflection(Routes::default(), &[proto::gate_service_server::SERVICE_NAME], draining);
    Ok(AgentRoutes {
        gate: GateServiceServer::new(agents).max_decoding_message_size(max_bytes),
        others: others.await?.into(),
    })
}

pub async fn for_reviewers(
    engine: &Arc<Engine>,
    inbox: &Arc<Inbox>,
    draining: &CancellationToken,
) -> anyhow::Result<Routes> {
    let web = http::approvals::router(engine.clone()).merge(inbox.router());
    let reviews =
        ReviewServiceServer::new(Reviews(engine.clone())).max_decoding_message_size(engine.settings.max_request_bytes);
    let routes = Routes::new(reviews).add_service(AdminServiceServer::new(Admins(engine.clone())));
    let names = &[proto::review_service_server::SERVICE_NAME, proto::admin_service_server::SERVICE_NAME];
    Ok(with_health_and_reflection(routes, names, draining).await?.into_axum_router().merge(web).into())
}

async fn with_health_and_reflection(
    routes: Routes,
    services: &'static [&str],
    draining: &CancellationToken,
) -> anyhow::Result<Routes> {
    let (reporter, health) = tonic_health::server::health_reporter();
    for service in services {
        reporter.set_service_status(service, ServingStatus::Serving).await;
    }
    let draining = draining.clone();
    tokio::spawn(async move {
        draining.cancelled().await;
        for service in services.iter().chain(&[""]) {
            reporter.set_service_status(service, ServingStatus::NotServing).await;
        }
    });
    let reflection = || {
        let described = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        services
            .iter()
            .chain(&["grpc.health.v1.Health"])
            .fold(described, |described, name| described.with_service_name(*name))
    };
    Ok(routes.add_service(health).add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?))
}
