//! Within a crate, the name of a type means one thing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The user's handle, and the device's object behind it.
const HANDLES: &[&str] = &["Event", "Kernel", "Program"];
/// OpenCL's and CUDA's.
const ONE_PER_DRIVER: &[&str] = &["Failure", "Raw"];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Only a type at the top level of its file counts, which is where rustfmt does not indent.
fn type_declared_by(line: &str) -> Option<&str> {
    let item = if line.starts_with("pub") { line.split_once(' ')?.1 } else { line };
    let rest =
        ["struct ", "enum ", "trait ", "type "].iter().find_map(|it| item.strip_prefix(it))?;
    rest.split(|letter: char| !letter.is_alphanumeric()).next()
}

#[test]
fn no_two_types_of_a_crate_have_the_same_name() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for name in ["gpu-graph", "gpu-graph-core", "gpu-graph-macros"] {
        let mut homes = BTreeMap::<String, Vec<PathBuf>>::new();
        for file in files_under(&workspace.join(name).join("src")) {
            if file.extension().is_some_and(|it| it == "rs") && !file.ends_with("tests.rs") {
                for name in fs::read_to_string(&file).unwrap().lines().filter_map(type_declared_by)
                {
                    homes.entry(name.into()).or_default().push(file.clone());
                }
            }
        }
        assert!(homes.len() > 50, "it found only {} types in {name}", homes.len());
        let is_a_pair = |name: &str| HANDLES.contains(&name) || ONE_PER_DRIVER.contains(&name);
        homes.retain(|name, files| files.len() > 1 + usize::from(is_a_pair(name)));
        assert!(homes.is_empty(), "give each a name of its own: {homes:#?}");
    }
}
