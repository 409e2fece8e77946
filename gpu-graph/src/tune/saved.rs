//! Tuning results as the cache keeps them: for each kernel, what its classes have settled on.

use gpu_graph_core::wrapping::Entry;

use super::class::{Class, Way};
use super::shapes::{GroupShape, SizeClass};
use super::subject::Subject;
use crate::build::Key;

/// A class's dimensions, exponents and local size; then the entry, the group and the constants.
type SavedClass = (u8, [u8; 3], [u16; 3], u8, Option<GroupShape>, Vec<(usize, u64)>);

const ENTRIES: [Option<Entry>; 6] = [
    None,
    Some(Entry::Plain),
    Some(Entry::Exact),
    Some(Entry::Guarded(1)),
    Some(Entry::Guarded(2)),
    Some(Entry::Guarded(4)),
];
const MOST_ROWS: usize = 128;

#[derive(Debug)]
pub struct Saved {
    key: Key,
    rows: Vec<SavedClass>,
}

fn is_about(&(dimensions, exponents, local, ..): &SavedClass, size: SizeClass) -> bool {
    SizeClass { dimensions, exponents, local } == size
}

impl Saved {
    /// It reads the disk.
    pub fn load(subject: &Subject) -> Self {
        let key = subject
            .kernel
            .source
            .key
            .and("tuning")
            .and(&subject.kernel.name)
            .and([subject.usage.has_distinct_buffers.into()]);
        let cache = subject.kernel.source.workshop.cache().filter(|_| !subject.is_exhaustive);
        let rows = cache.and_then(|cache| serde_json::from_slice(&cache.get(key)?).ok());
        Self { key, rows: rows.unwrap_or_default() }
    }

    pub fn find(&self, size: SizeClass) -> Option<(Way, &[(usize, u64)])> {
        let (.., entry, group, integers) = self.rows.iter().find(|row| is_about(row, size))?;
        Some((Way { entry: *ENTRIES.get(usize::from(*entry))?, group: *group }, integers))
    }

    /// It writes to the disk in the background.
    pub fn note(&mut self, class: &Class, subject: &Subject) {
        let (workshop, SizeClass { dimensions, exponents, local }) =
            (&subject.kernel.source.workshop, class.size());
        let Some(cache) = workshop.cache().cloned() else { return };
        let entry =
            ENTRIES.iter().position(|&entry| entry == class.best().entry).unwrap_or(0) as u8;
        let integers = class.specialisation().map(|known| known.integers.clone());
        self.rows.retain(|row| !is_about(row, class.size()));
        self.rows.insert(
            0,
            (dimensions, exponents, local, entry, class.best().group, integers.unwrap_or_default()),
        );
        self.rows.truncate(MOST_ROWS);
        let (key, rows) = (self.key, self.rows.clone());
        workshop.later(move || cache.put(key, &serde_json::to_vec(&rows).unwrap_or_default()));
    }
}
