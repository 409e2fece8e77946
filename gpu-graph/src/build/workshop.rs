//! Where a context's programs are built, and remembered.

use std::collections::VecDeque;
use std::env;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::background::{self, Background};
use super::{Cache, Key};
use crate::Result;
use crate::device::{Device, Program};
use crate::sync::lock;

/// A graph keeps its own programs alive. These are for the next graph.
const MOST_REMEMBERED: usize = 64;
/// Drivers take build options, and choose their compilers, by variables that start so.
const DRIVER_VARIABLES: &str =
    "POCL_ OCLGRIND_ AMD_OCL_ CL_CONFIG_ IGC_ RUSTICL_ CLOVER_ __NV_ OCL_BUILD";

/// Threads that want the same program wait for one build of it.
type SharedBuild = Arc<OnceLock<Result<Program>>>;

/// Where a program may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    /// The context, the cache or the compiler.
    Anywhere,
    /// The cache or the compiler: it must be a copy of its own.
    NotShared,
    Compiler,
}

#[derive(Debug)]
pub struct Workshop {
    device: Arc<dyn Device>,
    cache: Option<Cache>,
    /// Of the library, the device and its driver.
    key: Key,
    /// The last to be used comes last.
    remembered: Mutex<VecDeque<(Key, SharedBuild)>>,
    background: Arc<Background>,
    builds: AtomicU64,
}

impl Workshop {
    pub fn new(device: Arc<dyn Device>, cache: Option<Cache>) -> Arc<Self> {
        let info = device.info();
        let is_drivers =
            |name: &str| DRIVER_VARIABLES.split(' ').any(|start| name.starts_with(start));
        let variables = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_drivers));
        let mut facts: Vec<_> = variables.map(|variable| format!("{variable:?}")).collect();
        facts.sort_unstable();
        facts.extend([&info.platform, &info.name, &info.driver_version].map(String::clone));
        facts.extend([info.extensions.join(" "), info.compute_units.to_string()]);
        // What is fastest through one API need not be through the other.
        facts.push(format!("{:?}", device.api()));
        let key = facts
            .iter()
            .fold(Key::default().and(env!("CARGO_PKG_VERSION")), |key, fact| key.and(fact));
        let (remembered, background, builds) = Default::default();
        Arc::new(Self { device, cache, key, remembered, background, builds })
    }

    #[inline]
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    pub fn key(&self) -> Key {
        self.key
    }

    /// How many programs went to the compiler.
    pub fn builds(&self) -> u64 {
        self.builds.load(Relaxed)
    }

    /// Does a chore on another thread. It may be called under any lock.
    pub fn later(&self, chore: impl FnOnce() + Send + 'static) {
        self.background.push(chore);
    }

    /// The same for a build, which is not worth starting once the process is ending.
    pub fn build_later(&self, build: impl FnOnce() + Send + 'static) {
        self.later(move || _ = (!background::is_exiting()).then(build));
    }

    /// Blocks until no chore is left.
    pub fn finish(&self) {
        self.background.finish();
    }

    pub(super) fn build(&self, text: &str, options: &str, origin: Supplier) -> Result<Program> {
        // The key knows nothing of a file that the driver reads for itself.
        let includes = |line: &str| {
            line.trim_start()
                .strip_prefix('#')
                .is_some_and(|rest| rest.trim_start().starts_with("include"))
        };
        if origin == Supplier::Compiler || options.contains("include") || text.lines().any(includes)
        {
            return self.compile(text, options);
        }
        let key = self.key.and(options).and(text);
        let shared =
            if origin == Supplier::Anywhere { self.remember(key) } else { SharedBuild::default() };
        if let Some(Ok(program)) = shared.get() {
            return Ok(program.clone());
        }
        // The cache reports through `tracing`, so it is not used while others wait.
        let cache = self.cache.as_ref().filter(|_| !self.device.limits().has_own_cache);
        let (binary, mut is_new) = (cache.and_then(|cache| cache.get(key)), false);
        let built = shared.get_or_init(|| {
            let loaded = binary.and_then(|binary| self.device.load(&binary, options).ok());
            is_new = loaded.is_none();
            loaded.map_or_else(|| self.compile(text, options), Ok)
        });
        match (built, cache) {
            (Err(_), _) => lock(&self.remembered).retain(|(_, other)| !Arc::ptr_eq(other, &shared)),
            (Ok(program), Some(cache)) if is_new => {
                self.device.binary(program).into_iter().for_each(|binary| cache.put(key, &binary));
            }
            _ => {}
        }
        built.clone()
    }

    fn compile(&self, text: &str, options: &str) -> Result<Program> {
        self.builds.fetch_add(1, Relaxed);
        self.device.build(text, options)
    }

    fn remember(&self, key: Key) -> SharedBuild {
        let mut all = lock(&self.remembered);
        let known =
            all.iter().position(|(other, _)| *other == key).and_then(|place| all.remove(place));
        let shared = known.map(|(_, shared)| shared).unwrap_or_default();
        all.push_back((key, shared.clone()));
        let forgotten = (all.len() > MOST_REMEMBERED).then(|| all.pop_front());
        drop((all, forgotten));
        shared
    }
}
