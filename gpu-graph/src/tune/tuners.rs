//! A context's tuners. Graphs that call the same kernel in the same way share what it has learnt.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::freedom::Freedom;
use super::resident::Residence;
use super::subject::{Subject, Usage, Wrappable};
use super::tuner::Tuner;
use crate::build::Key;
use crate::device::Kernel;
use crate::sync::lock;

#[derive(Debug, Default)]
pub struct Tuners {
    tuners: Registry<(Key, Usage, bool), Tuner>,
    residences: Registry<Key, Residence>,
    is_exhaustive: AtomicBool,
}

/// What is in use now, by key.
#[derive(Debug)]
struct Registry<K, T>(Mutex<HashMap<K, Weak<T>>>);

impl Tuners {
    /// For tests, and for the graphs that are built from now on.
    pub fn try_everything(&self) {
        self.is_exhaustive.store(true, Relaxed);
    }

    /// A kernel whose launches go through a tuner. `first` is its guarded wrapper if it cannot see
    /// its group, and else the kernel itself.
    pub fn tuned(&self, kernel: Wrappable, first: Kernel, usage: Usage) -> Kernel {
        let (source, is_exhaustive) = (kernel.source.clone(), self.is_exhaustive.load(Relaxed));
        let (device, mut tuned) = (source.workshop.device(), first.clone());
        let (key, freedom) =
            (source.key.and(&kernel.name), Freedom::of(&kernel.outline, &first, device));
        let (kernel, most_items) = (Arc::new(kernel), device.limits().global_size);
        let subject = Subject { kernel, first, usage, freedom, most_items, is_exhaustive };
        tuned.parameter_count = subject.kernel.outline.parameters.len();
        if subject.is_blind() {
            // Where the wrapper cannot have the stage's group, it gets another.
            tuned.max_group_size = device.info().max_group_size;
        }
        let residence = || self.residences.get(source.key, || Residence::new(source.clone()));
        tuned.tuner =
            Some(self.tuners.get((key, usage, is_exhaustive), || Tuner::new(subject, residence)));
        tuned
    }
}

impl<K: Eq + Hash, T> Registry<K, T> {
    /// `make` runs under no lock, since it may read the disk.
    fn get(&self, key: K, make: impl FnOnce() -> T) -> Arc<T> {
        let known = lock(&self.0).get(&key).and_then(Weak::upgrade);
        known.unwrap_or_else(|| {
            let (made, mut all) = (Arc::new(make()), lock(&self.0));
            all.retain(|_, other| other.strong_count() > 0);
            all.insert(key, Arc::downgrade(&made));
            made
        })
    }
}

impl<K, T> Default for Registry<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
