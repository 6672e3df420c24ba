//! What each listener serves.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use super::{
    Door,
    admin_service::Admins,
    gate_service::Agents,
    json_api,
    proto::{
        self, admin_service_server::AdminServiceServer, gate_service_server::GateServiceServer,
        review_service_server::ReviewServiceServer,
    },
    review_service::Reviews,
};
use crate::channel::Inbox;

pub async fn for_agents(agents: Agents, draining: &CancellationToken) -> anyhow::Result<Routes> {
    let max_bytes = agents.gate.desk.limits.bytes;
    let routes = Routes::new(GateServiceServer::new(agents).max_decoding_message_size(max_bytes));
    with_health_and_reflection(routes, &[proto::gate_service_server::SERVICE_NAME], draining).await
}

pub async fn for_reviewers(
    door: Door,
    inbox: &Arc<Inbox>,
    draining: &CancellationToken,
    stopping: CancellationToken,
) -> anyhow::Result<Routes> {
    let (max_bytes, reviews) = (door.desk.limits.bytes, Reviews { door: door.clone(), stopping });
    let web = json_api::router(reviews.clone()).merge(inbox.router());
    let routes = Routes::new(ReviewServiceServer::new(reviews).max_decoding_message_size(max_bytes));
    let routes = routes.add_service(AdminServiceServer::new(Admins(door)));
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
