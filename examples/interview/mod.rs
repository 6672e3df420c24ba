//! Sets up alerts. The agent asks what the person wants, and then for permission to make the change.

use anyhow::Result;
use serde_json::json;

use crate::{
    gate::Gate,
    pb::{Choice, Field, FieldType},
};

pub async fn run() -> Result<()> {
    let mut gate = Gate::connect("interview").await?;

    let service = choose("service", FieldType::String, &["checkout", "search", "payments"]);
    let first = gate.ask("Which service needs alerts?", vec![service]).await?;

    // A list takes several of its choices.
    let signals = choose("signals", FieldType::List, &["errors", "latency", "saturation"]);
    let minutes = Field {
        name: "minutes".into(),
        r#type: FieldType::Integer.into(),
        description: "How long a problem lasts before it alerts".into(),
        ..Default::default()
    };
    let second = gate.ask(&format!("What should {} alert on?", first["service"]), vec![signals, minutes]).await?;

    // An answer is not a permission, so the change is checked like any other call.
    let alerts = json!({"service": first["service"], "signals": second["signals"], "minutes": second["minutes"]});
    gate.call("set_alerts", alerts).await?;
    Ok(())
}

fn choose(name: &str, kind: FieldType, labels: &[&str]) -> Field {
    let choices = labels.iter().map(|label| Choice { label: label.to_string(), ..Default::default() }).collect();
    Field { name: name.into(), r#type: kind.into(), choices, ..Default::default() }
}
