//! A folder of binaries and tuning results. Whatever is wrong with it only costs time.
//!
//! An entry is a file that is named by its key, and holds a checksum and then the contents. It is
//! written under another name and then renamed, so other processes see all of it or nothing.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fmt};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::Xxh3;

const MOST_BYTES: u64 = 256 << 20;
const MOST_ENTRIES: usize = 4096;
/// All files lie in a folder of our own, so that no other file is ever removed.
const SUBFOLDER: &str = "gpu-graph-cache";

/// A hash of all that an entry depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    /// The key of something that depends on this, and on more.
    #[must_use]
    pub fn and(self, more: impl AsRef<[u8]>) -> Self {
        let mut hasher = Xxh3::new();
        hasher.update(&self.0.to_le_bytes());
        hasher.update(more.as_ref());
        Self(hasher.digest128())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

impl Cache {
    /// Nothing is created until there is something to keep.
    pub fn inside(parent: &Path) -> Self {
        // The program may change its working directory later.
        let parent = std::path::absolute(parent).unwrap_or_else(|_| parent.into());
        Self { folder: parent.join(SUBFOLDER), most_bytes: MOST_BYTES }
    }

    /// What `GPU_GRAPH_CACHE` names, or else the user's folder for caches.
    pub fn default_parent() -> Option<PathBuf> {
        match env::var_os("GPU_GRAPH_CACHE").filter(|value| !value.is_empty()) {
            Some(value) => (value != "off").then(|| value.into()),
            None => etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir()),
        }
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        self.read(key).inspect_err(|error| self.report(error)).ok()
    }

    pub fn put(&self, key: Key, contents: &[u8]) {
        if contents.len() as u64 <= self.most_bytes / 4 {
            _ = self.write(key, contents).inspect_err(|error| self.report(error));
        }
    }

    fn report(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            tracing::debug!(folder = %self.folder.display(), %error, "doing without the cache");
        }
    }

    fn read(&self, key: Key) -> io::Result<Vec<u8>> {
        check_private(&self.folder)?;
        let path = self.folder.join(key.to_string());
        // Opening a pipe would block.
        if !fs::symlink_metadata(&path)?.is_file() {
            return Err(io::Error::other("an entry is no file"));
        }
        let (mut file, mut checksum, mut contents) = (File::open(path)?, [0; 16], Vec::new());
        file.read_exact(&mut checksum)?;
        (&file).take(self.most_bytes).read_to_end(&mut contents)?;
        if key.and(&contents).0.to_le_bytes() != checksum {
            return Err(io::Error::other("an entry is damaged"));
        }
        // What is used stays.
        _ = file.set_modified(SystemTime::now());
        Ok(contents)
    }

    fn write(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        check_private(&self.folder)?;
        self.make_room(contents.len() as u64)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&key.and(contents).0.to_le_bytes())?;
        file.write_all(contents)?;
        file.persist(self.folder.join(key.to_string()))?;
        Ok(())
    }

    /// Removes the files that were used longest ago. Another process may be doing the same.
    fn make_room(&self, mut bytes: u64) -> io::Result<()> {
        let files = fs::read_dir(&self.folder)?.filter_map(|entry| {
            let entry = entry.ok()?;
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len(), entry.path()))
        });
        let mut files: Vec<_> = files.collect();
        files.sort_unstable();
        for (count, (_, len, path)) in (1..).zip(files.into_iter().rev()) {
            bytes = bytes.saturating_add(len);
            if bytes > self.most_bytes || count >= MOST_ENTRIES {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// A binary is code, so none is taken from a folder that another user could have filled.
#[cfg(unix)]
fn check_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    unsafe extern "C" {
        safe fn geteuid() -> u32;
    }
    let about = fs::metadata(folder)?;
    let is_private = about.uid() == geteuid() && about.mode() & 0o022 == 0;
    is_private.then_some(()).ok_or_else(|| io::Error::other("other users can write to it"))
}

/// There, a new folder inherits who may use it.
#[cfg(not(unix))]
fn check_private(_: &Path) -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(number: u8) -> Key {
        Key::default().and([number])
    }

    #[test]
    fn what_was_used_longest_ago_makes_room() -> io::Result<()> {
        let parent = tempfile::tempdir()?;
        let cache = Cache { most_bytes: 1000, ..Cache::inside(parent.path()) };
        for number in 0..4 {
            cache.put(key(number), &[number; 200]);
            let age = Duration::from_secs(100 - u64::from(number));
            let file =
                File::options().write(true).open(cache.folder.join(key(number).to_string()))?;
            file.set_modified(SystemTime::now() - age)?;
        }
        assert_eq!(cache.get(key(0)), Some(vec![0; 200]));
        cache.put(key(4), &[4; 200]);
        cache.put(key(5), &[5; 251]);
        let kept = [0, 1, 2, 3, 4, 5].map(|number| cache.get(key(number)).is_some());
        assert_eq!(kept, [true, false, true, true, true, false]);
        Ok(())
    }

    #[test]
    fn an_entry_under_another_name_is_not_believed() -> io::Result<()> {
        let parent = tempfile::tempdir()?;
        let cache = Cache::inside(parent.path());
        cache.put(key(1), b"one");
        let [one, two] = [1, 2].map(|number| cache.folder.join(key(number).to_string()));
        fs::copy(one, two)?;
        assert_eq!((cache.get(key(1)), cache.get(key(2))), (Some(b"one".to_vec()), None));
        Ok(())
    }
}
