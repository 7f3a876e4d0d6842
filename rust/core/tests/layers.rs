//! A module uses only the layers below its own, and no family of models uses another.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top. Modules of one layer do not use each other.
const LAYERS: &[&[&str]] = &[
    &["analysis"],
    &["models"],
    &["predictor", "solve"],
    &["family", "linalg"],
    &["data"],
    &["runtime", "persist"],
    &["error"],
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

/// `own` and `used` are paths from the crate's root.
fn is_allowed(own: &[&str], used: &[&str]) -> bool {
    match (own, used) {
        (["models", family, ..], ["models", other, ..]) => family == other,
        _ => own[0] == used[0] || layer(used[0]).is_none_or(|below| layer(own[0]).unwrap() < below),
    }
}

#[test]
fn modules_use_only_the_layers_below() {
    let (root, mut faults) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new());
    for path in sources(&root).into_iter().filter(|path| !path.ends_with("lib.rs")) {
        let module = path.strip_prefix(&root).unwrap().with_extension("");
        let own: Vec<&str> = module.iter().map(|part| part.to_str().unwrap()).collect();
        assert!(layer(own[0]).is_some(), "{} is in no layer", own[0]);
        let text = fs::read_to_string(&path).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for rest in code.flat_map(|line| line.split("crate::").skip(1)) {
            let words = rest.split(|c: char| !(c.is_alphanumeric() || c == '_'));
            let used: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
            if !used.is_empty() && !is_allowed(&own, &used) {
                faults.push(format!("{} uses crate::{rest}", module.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn upward_and_sideways_uses_are_faults() {
    assert!(is_allowed(&["models", "trees"], &["solve", "splits"]));
    assert!(!is_allowed(&["data", "table"], &["family", "Link"]));
    assert!(!is_allowed(&["solve", "splits"], &["predictor", "tree"]));
    assert!(!is_allowed(&["models", "trees"], &["models", "boosting"]));
}
