//! The agent's side of askfirst. Anything but a clear yes is an error, so `?` stops the agent.

use std::env;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tonic::transport::{Channel, Endpoint};

use crate::pb::{
    AskHumanRequest, CheckPlanRequest, CheckToolCallRequest, Field, PlanStep, Verdict,
    gate_service_client::GateServiceClient,
};

pub struct Gate {
    client: GateServiceClient<Channel>,
    agent: String,
    session: String,
}

// No request sets `wait`, so the daemon holds each one until a person has answered.
impl Gate {
    pub async fn connect(agent: &str) -> Result<Self> {
        let client = GateServiceClient::new(dial("ASKFIRST_ADDR", "127.0.0.1:7410").await?);
        Ok(Self { client, agent: agent.into(), session: uuid::Uuid::new_v4().to_string() })
    }

    /// Runs a tool if the gate agrees, and returns its result.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let request = CheckToolCallRequest {
            tool: tool.into(),
            arguments_json: arguments.to_string(),
            agent: self.agent.clone(),
            session: self.session.clone(),
            ..Default::default()
        };
        eprintln!("checking {tool}");
        let answer = self.client.check_tool_call(request).await?.into_inner();
        match answer.verdict() {
            Verdict::Allow => Ok(pretend_to_run(tool, &arguments)),
            Verdict::AllowChanged => Ok(pretend_to_run(tool, &serde_json::from_str(&answer.arguments_json)?)),
            Verdict::Handled => Ok(serde_json::from_str(&answer.result_json)?),
            _ => bail!("{tool} did not run. {}", answer.reason),
        }
    }

    /// Gets a plan approved. Each of its calls must still go through `call`.
    pub async fn propose(&mut self, title: &str, steps: Vec<PlanStep>) -> Result<()> {
        let request = CheckPlanRequest {
            title: title.into(),
            steps,
            agent: self.agent.clone(),
            session: self.session.clone(),
            ..Default::default()
        };
        eprintln!("proposing: {title}");
        let answer = self.client.check_plan(request).await?.into_inner();
        match answer.verdict() {
            Verdict::Allow => Ok(()),
            _ => bail!("the plan was not approved. {}", answer.reason),
        }
    }

    /// Returns an object from field name to answer.
    pub async fn ask(&mut self, prompt: &str, fields: Vec<Field>) -> Result<Value> {
        let request = AskHumanRequest {
            prompt: prompt.into(),
            fields,
            agent: self.agent.clone(),
            session: self.session.clone(),
            ..Default::default()
        };
        eprintln!("asking: {prompt}");
        let answer = self.client.ask_human(request).await?.into_inner();
        match answer.verdict() {
            Verdict::Handled => Ok(serde_json::from_str(&answer.answers_json)?),
            _ => bail!("the question was not answered. {}", answer.reason),
        }
    }
}

/// Where a real agent would run the tool.
fn pretend_to_run(tool: &str, arguments: &Value) -> Value {
    println!("ran {tool} {arguments}");
    json!({"id": format!("{tool}-1")})
}

/// Connects to the `HOST:PORT` or `unix:PATH` in an environment variable.
pub async fn dial(variable: &str, default: &str) -> Result<Channel> {
    let address = env::var(variable).unwrap_or_else(|_| default.into());
    let uri = if address.starts_with("unix:") { address.clone() } else { format!("http://{address}") };
    let channel = Endpoint::from_shared(uri)?.connect().await;
    channel.with_context(|| format!("cannot reach askfirst at {address}; start it, or set {variable}"))
}
