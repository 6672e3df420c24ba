//! Books a flight. The code makes three ordinary calls; the policy decides who answers each.

pub mod worker;

use anyhow::Result;
use serde_json::json;

use crate::gate::Gate;

pub async fn run() -> Result<()> {
    let mut gate = Gate::connect("travel").await?;

    // `external`: the worker supplies the result, and nothing runs here.
    let fare = gate.call("check_fare", json!({"from": "LIS", "to": "OSL"})).await?;

    // `input`: a person's values replace the model's guess.
    let passenger = gate.call("add_passenger", json!({"flight": fare["flight"], "name": "a guess"})).await?;

    let booking = json!({"flight": fare["flight"], "price": fare["price"], "passenger": passenger["id"]});
    gate.call("book_flight", booking).await?;
    Ok(())
}
