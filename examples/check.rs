//! Asks about one call with tonic alone: `cargo run --example check -- TOOL JSON`.

use std::{env, process::ExitCode};

#[allow(clippy::all, clippy::restriction, dead_code, reason = "generated")]
mod pb {
    tonic::include_proto!("askfirst.v1");
}

use pb::{CheckToolCallRequest, Verdict, gate_service_client::GateServiceClient};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let address = env::var("ASKFIRST_ADDR").unwrap_or("127.0.0.1:7410".into());
    let mut words = env::args().skip(1);
    let (tool, arguments_json) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let request = CheckToolCallRequest { tool, arguments_json, agent: "rust-example".into(), ..Default::default() };
    let mut gate = GateServiceClient::connect(format!("http://{address}")).await?;
    loop {
        let answer = gate.check_tool_call(request.clone()).await?.into_inner();
        match answer.verdict() {
            Verdict::Pending => {}
            Verdict::Allow => {
                println!("run the tool");
                return Ok(ExitCode::SUCCESS);
            }
            _ => {
                println!("tell the model: {:?}", answer.reason);
                return Ok(ExitCode::FAILURE);
            }
        }
    }
}
