//! The tensors in a model's safetensors files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::Deserialize;

use crate::precision::Tensor;
use crate::source::{INDEX, Source, WEIGHTS, read_json};

/// How a large file begins in a clone that was made without Git LFS.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// One file, or the shards that an index lists.
pub struct Files(Vec<(PathBuf, Mmap)>);

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Files {
    pub fn open(source: &Source) -> Result<Self> {
        let paths = if let Some(path) = source.find(WEIGHTS)? {
            vec![path]
        } else if let Some(index) = source.find(INDEX)? {
            let shards: BTreeSet<_> =
                read_json::<Index>(&index)?.weight_map.into_values().collect();
            shards.iter().map(|name| source.file(name)).collect::<Result<_>>()?
        } else {
            bail!("{source} has neither {WEIGHTS} nor {INDEX}");
        };
        let map = |path: PathBuf| {
            // SAFETY: nothing may change a model's files while they are being loaded.
            let bytes = File::open(&path).and_then(|file| unsafe { Mmap::map(&file) });
            let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
            Ok((path, bytes))
        };
        paths.into_iter().map(map).collect::<Result<_>>().map(Self)
    }

    pub fn parse(&self) -> Result<Checkpoint<'_>> {
        let mut tensors = BTreeMap::new();
        for (path, bytes) in &self.0 {
            ensure!(
                !bytes.starts_with(LFS_POINTER),
                "{} only points to the weights; fetch them with `git lfs pull`",
                path.display()
            );
            let file = SafeTensors::deserialize(bytes).map_err(|error| match error {
                SafeTensorError::MetadataIncompleteBuffer => {
                    anyhow!("{} is damaged: it is not as long as its header says", path.display())
                }
                error => anyhow!("{} is damaged: {error}", path.display()),
            })?;
            // Some files store the rotary frequencies, which follow from the configuration.
            for (name, view) in file.iter().filter(|(name, _)| !name.ends_with(".inv_freq")) {
                let tensor = match view.dtype() {
                    Dtype::BF16 => Tensor::Bf16(view.data().as_chunks().0),
                    Dtype::F16 => Tensor::F16(view.data().as_chunks().0),
                    Dtype::F32 => Tensor::F32(view.data().as_chunks().0),
                    other => bail!("`{name}` is {other}; only BF16, F16 and F32 are supported"),
                };
                let earlier = tensors.insert(name.to_owned(), (view.shape().to_vec(), tensor));
                ensure!(earlier.is_none(), "two of the weights' files have `{name}`");
            }
        }
        Ok(Checkpoint(tensors))
    }
}

/// The tensors that have not been taken yet, each with its shape.
pub struct Checkpoint<'a>(BTreeMap<String, (Vec<usize>, Tensor<'a>)>);

impl<'a> Checkpoint<'a> {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn matrices(&self) -> Vec<Tensor<'a>> {
        self.0.values().filter(|(shape, _)| shape.len() == 2).map(|&(_, tensor)| tensor).collect()
    }

    pub fn take(&mut self, name: &str, expected: &[usize]) -> Result<Tensor<'a>> {
        let Some((shape, tensor)) = self.0.remove(name) else { bail!("the weights lack `{name}`") };
        ensure!(shape == expected, "`{name}` is {shape:?}, but config.json makes it {expected:?}");
        ensure!(tensor.all(f32::is_finite), "`{name}` is damaged: it has an infinity or a NaN");
        Ok(tensor)
    }

    /// To leave out a bias or a layer would give the wrong text.
    pub fn expect_no_more(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => bail!("the weights have `{name}`, for which config.json has no place"),
            None => Ok(()),
        }
    }
}
