//! A module imports only from the layers below its own, and the lowest layers do no I/O.

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;

/// From the lowest layer to the highest. docs/architecture.md groups them.
const LAYERS: &[&str] = &[
    "effort pattern time",
    "detect",
    "text",
    "call",
    "operation",
    "policy",
    "model",
    "allocator batching clock tls token",
    "outbound",
    "store audit oidc telemetry",
    "engine",
    "api",
    "grpc http inbox channel bridge analysis",
    "daemon",
    "setup",
    "cli",
    "bench fuzz",
];
/// The layers up to `model`.
const PURE_LAYERS: usize = 7;

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.split(' ').any(|name| name == module))
}

/// Each source file and template, with its module, its depth below that module, and its text.
fn sources() -> Vec<(String, usize, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ["rs", "html"].map(|ending| glob::glob(&format!("{}/**/*.{ending}", root.display())).unwrap());
    let source = |file: std::path::PathBuf| {
        let inside = file.strip_prefix(&root).unwrap().with_extension("");
        let depth = inside.iter().filter(|name| *name != "mod").count();
        (inside.iter().next().unwrap().to_str().unwrap().to_owned(), depth, fs::read_to_string(&file).unwrap())
    };
    let all = files.into_iter().flatten().map(Result::unwrap).filter(|file| !file.ends_with("tests.rs")).map(source);
    all.filter(|(module, ..)| !["lib", "main"].contains(&module.as_str())).collect()
}

/// The first name of each path that starts at the crate's root. `depth` times `super` gets there too.
fn imports(source: &str, depth: usize) -> BTreeSet<&str> {
    let root = Regex::new(&format!(r"(?m)\bcrate::|^use (super::){{{depth}}}")).unwrap();
    let tokens = Regex::new(r"\w+|[{},]").unwrap();
    let mut names = BTreeSet::new();
    for start in root.find_iter(source) {
        let (mut nesting, mut is_first) = (0, true);
        for token in tokens.find_iter(source.split_at(start.end()).1).map(|token| token.as_str()) {
            match token {
                "{" => nesting += 1,
                "}" => nesting -= 1,
                "," => is_first = nesting == 1,
                name if std::mem::take(&mut is_first) => _ = names.insert(name),
                _ => {}
            }
            if nesting == 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn every_form_of_import_is_found() {
    let source =
        "use crate::{a::{x, y}, b, c::z};\nuse super::super::d::w;\nuse super::near;\nlet _ = crate::e::f(g, h);";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "d", "e"]);
}

#[test]
fn no_import_points_up_or_across_the_layers() {
    let mut wrong = BTreeSet::new();
    for (module, depth, source) in sources() {
        let own = layer_of(&module).unwrap_or_else(|| panic!("give `{module}` a layer"));
        for import in imports(&source, depth).into_iter().filter(|import| *import != module) {
            if layer_of(import).is_none_or(|layer| layer >= own) {
                wrong.insert(format!("{module} imports {import}"));
            }
        }
    }
    assert_eq!(wrong, BTreeSet::new());
}

#[test]
fn the_core_and_the_records_do_no_io_and_read_no_clock() {
    let impure =
        Regex::new(r"\b(tokio|tonic|rusqlite|rustix|reqwest|tracing|fs|env|thread|process)::|::now\(").unwrap();
    for (module, _, source) in sources().iter().filter(|(module, ..)| layer_of(module) < Some(PURE_LAYERS)) {
        assert_eq!(impure.find(source).map(|found| found.as_str()), None, "in {module}");
    }
}

#[test]
fn only_the_engine_opens_a_transaction_or_writes_a_line() {
    let writing = Regex::new(r"\.transact\(|\baudit\.(write|queue)").unwrap();
    for (module, _, source) in sources().iter().filter(|(module, ..)| module != "engine") {
        assert_eq!(writing.find(source).map(|found| found.as_str()), None, "in {module}");
    }
}
