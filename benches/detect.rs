//! Each detector's speed on ordinary text, and how its time grows on hostile text.
//!
//! `cargo bench --features bench --bench detect -- [FILE]...`. With no file, the text is this project's manual.

use std::{env, fs, hint::black_box, time::Instant};

use askfirst::bench::{DETECTORS, guard};

const SIZE: usize = 1_000_000;
const MANUAL: [&str; 3] =
    [include_str!("../docs/policy.md"), include_str!("../docs/daemon.md"), include_str!("../docs/api.md")];
/// Each is repeated to fill the text.
const HOSTILE: [&str; 18] = [
    "a",
    "a@",
    "a.b@c.",
    "4",
    "4111 ",
    "+2 (3",
    "DE89 ",
    "token=",
    "token=\"",
    "token:[",
    "password=a[",
    "eyJ-",
    "ask-",
    "://a:",
    "curl -u",
    "ignore all ",
    "１\u{200b}",
    "a@b.cc ",
];

fn main() -> anyhow::Result<()> {
    let files = env::args().skip(1).filter(|word| !word.starts_with('-'));
    let text = files.map(fs::read_to_string).collect::<Result<String, _>>()?;
    let text = fill(&if text.is_empty() { MANUAL.concat() } else { text }, SIZE);
    let speed = |text: &str, work: &dyn Fn(&str)| text.len() as f64 / 1e6 / seconds(text, work);
    let baseline = regex::Regex::new(r"[0-9A-Za-z]{200}")?;
    println!("{:<14}{:>8.0} MB/s", "one regex", speed(&text, &|text| _ = black_box(baseline.find_iter(text).count())));
    for name in DETECTORS {
        println!("{name:<14}{:>8.0} MB/s", speed(&text, &guard(&[name])?));
    }
    let all = guard(DETECTORS)?;
    println!(
        "{:<14}{:>8.0} MB/s\n\nhostile shape, its speed, and the cost of 10 times as much",
        "all",
        speed(&text, &all)
    );
    for shape in HOSTILE {
        let small = fill(shape, SIZE / 20);
        let large = small.repeat(10);
        let (short, long) = (seconds(&small, &all), seconds(&large, &all));
        println!("{:<16}{:>6.0} MB/s{:>7.1}x", format!("{shape:?}"), large.len() as f64 / 1e6 / long, long / short);
    }
    Ok(())
}

fn fill(text: &str, size: usize) -> String {
    text.repeat(size.div_ceil(text.len()))
}

/// The best of several runs, which other work on the machine disturbs least.
fn seconds(text: &str, work: &dyn Fn(&str)) -> f64 {
    let once = |_| {
        let start = Instant::now();
        work(black_box(text));
        start.elapsed().as_secs_f64()
    };
    (0..7).map(once).fold(f64::INFINITY, f64::min)
}
