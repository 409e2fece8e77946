//! A context's tuners. Graphs that call the same kernel in the same way share what it has learnt.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use gpu_graph_core::wrapping::StaticOutline;

use super::freedom::Freedom;
use super::resident::Residence;
use super::subject::{Call, Subject};
use super::tuner::Tuner;
use crate::build::{Key, Source};
use crate::device::Kernel;
use crate::sync::lock;

#[derive(Debug, Default)]
pub struct Tuners {
    tuners: Registry<(Key, Call), Tuner>,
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
    pub fn tuned(
        &self,
        source: &Arc<Source>,
        (name, outline): (&str, &'static StaticOutline),
        parameter_names: Vec<String>,
        first: Kernel,
        call: Call,
    ) -> Kernel {
        let (device, is_exhaustive) = (source.workshop.device(), self.is_exhaustive.load(Relaxed));
        let (program, freedom) = (source.key(), Freedom::of(outline, device));
        let (name, source, first) = (name.to_owned(), source.clone(), Arc::new(first));
        let subject =
            Subject { name, parameter_names, outline, source, first, call, freedom, is_exhaustive };
        let mut kernel = Kernel::clone(&subject.first);
        kernel.parameter_count = outline.parameters.len();
        if subject.is_blind() {
            // Where the wrapper cannot have the stage's group, it gets another.
            kernel.max_group_size = subject.device().info().max_group_size;
        }
        let source = subject.source.clone();
        let residence = || self.residences.get(program, || Residence::new(source));
        let key = (program.and(&subject.name).and([is_exhaustive.into()]), call);
        kernel.tuner = Some(self.tuners.get(key, || Tuner::new(subject, program, residence)));
        kernel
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
