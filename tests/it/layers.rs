//! The core imports nothing from the edges, and does no I/O.

use regex::Regex;

#[test]
fn the_core_is_pure() {
    let edges = "audit|batching|bridge|channel|cli|client|clock|gate|history|replay|review|server|store|telemetry|tls";
    let outside = r"\b(tokio|tonic|rusqlite|rustix|reqwest|tracing|fs|env|thread|process)::|SystemTime|Instant";
    let impure = Regex::new(&format!(r"\bcrate::(\{{([^;]*[\s,])?)?({edges})\b|{outside}")).unwrap();
    for module in ["call", "operation", "detect", "policy"] {
        let files = glob::glob(&format!("{}/src/{module}/**/*.rs", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let files: Vec<_> = files.map(Result::unwrap).collect();
        assert!(!files.is_empty());
        for file in files {
            let source = std::fs::read_to_string(&file).unwrap();
            assert_eq!(impure.find(&source).map(|found| found.as_str()), None, "{}", file.display());
        }
    }
}
