//! How soon Activity and the overview open with many stored decisions, against an inbox that has one page of them.

use std::{env, time::Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, header};

use crate::{
    load::{median, micros},
    protocol::http_client,
    server::{Server, TOKEN},
    workload::Rules,
};

const FEW: usize = 1000;
const MANY: usize = 100_000;
const ROUNDS: usize = 9;
const PAGES: [&str; 3] = ["/history", "/history?q=absent", "/overview"];

struct Inbox {
    server: Server,
    client: Client,
    cookie: String,
}

pub async fn run() -> Result<()> {
    let url = env::var("BENCH_DATABASE").context("set BENCH_DATABASE, or use benches/run")?;
    println!("\n| Store | Page | ms with {FEW} decisions | ms with {MANY} |\n|---|---|---|---|");
    for store in ["SQLite", "PostgreSQL"] {
        let flags =
            |namespace| if store == "SQLite" { vec![] } else { vec!["--database", &url, "--namespace", namespace] };
        let inboxes = [Inbox::with(FEW, &flags("few")).await?, Inbox::with(MANY, &flags("many")).await?];
        for page in PAGES {
            let mut rounds = Vec::new();
            for _ in 0..ROUNDS {
                let [few, many] = &inboxes;
                rounds.push((few.time(page).await?, many.time(page).await?));
            }
            println!("| {store} | `{page}` | {:.0} | {:.0} |", median(&rounds, |it| it.0), median(&rounds, |it| it.1));
        }
    }
    Ok(())
}

impl Inbox {
    async fn with(decisions: usize, flags: &[&str]) -> Result<Self> {
        let (rules, client) = (Rules::new(20), http_client()?);
        let denied: Vec<_> = rules.calls().into_iter().filter(|call| !call.is_allowed).collect();
        let server = Server::askfirst(&rules.toml(), &denied, flags).await?;
        let sign_in = client.post(format!("http://{}/sign-in", server.second_address)).body(format!("token={TOKEN}"));
        let signed_in = sign_in.send().await?;
        let cookie = signed_in.headers().get(header::SET_COOKIE).context("the sign-in failed")?.to_str()?;
        let inbox = Self { cookie: cookie.split(';').next().unwrap_or_default().into(), server, client };
        let mut connection = inbox.server.protocol.connect(inbox.server.address).await?;
        for (number, (body, _)) in (1..=decisions).zip(inbox.server.requests.iter().cycle()) {
            connection.is_allowed(body.clone()).await?;
            // Opening a page stores the decisions that wait, of which the daemon keeps only so many.
            if number % FEW == 0 {
                inbox.time("/history").await?;
            }
        }
        Ok(inbox)
    }

    /// Returns the milliseconds until the whole page has arrived.
    async fn time(&self, page: &str) -> Result<f64> {
        let (start, url) = (Instant::now(), format!("http://{}{page}", self.server.second_address));
        let response = self.client.get(url).header(header::COOKIE, &self.cookie).send().await?;
        ensure!(response.status() == 200, "{page} gave {}", response.status());
        response.bytes().await?;
        Ok(micros(start.elapsed()) / 1000.0)
    }
}
