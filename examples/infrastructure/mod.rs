//! Rolls out a release. A person approves the plan once, and is asked again only when the agent strays from it.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{gate::Gate, pb::PlanStep};

pub async fn run() -> Result<()> {
    let mut gate = Gate::connect("infrastructure").await?;

    let plan = [
        ("Keep a copy of the data", "snapshot_database", json!({"database": "orders"})),
        ("Add capacity", "scale_service", json!({"service": "checkout", "replicas": 4})),
        ("Roll out the release", "deploy", json!({"service": "checkout", "version": "2.4.0"})),
    ];
    gate.propose("Release checkout 2.4.0", plan.iter().map(step).collect()).await?;

    for (_, tool, arguments) in plan {
        gate.call(tool, arguments).await?;
    }

    // The plan has this tool, but not with these arguments.
    gate.call("scale_service", json!({"service": "payments", "replicas": 1})).await?;
    Ok(())
}

fn step((description, tool, arguments): &(&str, &str, Value)) -> PlanStep {
    PlanStep {
        description: description.to_string(),
        tool: tool.to_string(),
        arguments_json: arguments.to_string(),
        ..Default::default()
    }
}
