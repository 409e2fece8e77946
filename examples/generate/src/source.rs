//! Where a model's files are: in a folder, or on Hugging Face.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

use crate::hub::Hub;

pub const CONFIG: &str = "config.json";
pub const WEIGHTS: &str = "model.safetensors";
pub const INDEX: &str = "model.safetensors.index.json";

/// A model's files. Those of the hub are downloaded when they are first needed, with a progress bar.
pub struct Source {
    name: String,
    hub: Option<Hub>,
}

impl Source {
    /// A folder if there is one of that name, and else a model such as `owner/name`.
    pub fn open(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if path.is_dir() {
            return Ok(Self { name: name.into(), hub: None });
        }
        ensure!(!path.exists(), "{name} is a file; name the folder that has {CONFIG}");
        let is_on_hub = name.split('/').count() <= 2 && name.split('/').all(is_plain);
        ensure!(is_on_hub, "there is no folder `{name}`");
        Ok(Self { name: name.into(), hub: Some(Hub::open(name)?) })
    }

    /// A file that the model must have.
    pub(crate) fn file(&self, file: &str) -> Result<PathBuf> {
        match self.fetch(file)? {
            Some(path) => Ok(path),
            None if file == CONFIG && self.hub.is_some() => {
                bail!("{self} is neither a folder nor a model on Hugging Face")
            }
            None => bail!("{self} has no {file}"),
        }
    }

    /// A file that the model may have.
    pub(crate) fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        // A model that has been downloaded also runs with no network.
        let has_weights = |hub: &Hub| hub.cached(WEIGHTS).or(hub.cached(INDEX)).is_some();
        match self.fetch(file) {
            Err(_) if self.hub.as_ref().is_some_and(has_weights) => Ok(None),
            outcome => outcome,
        }
    }

    fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        ensure!(is_plain(file), "{self} lists `{file}`, which is not the name of a file beside it");
        match &self.hub {
            Some(hub) => {
                hub.fetch(file).with_context(|| format!("cannot download {file} of {self}"))
            }
            // A link that leads nowhere is a damaged file, and not one that the model does without.
            None => {
                let path = Path::new(&self.name).join(file);
                Ok((path.exists() || path.is_symlink()).then_some(path))
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Whether it can be one step of a path or a URL as it is.
fn is_plain(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_allowed)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}
