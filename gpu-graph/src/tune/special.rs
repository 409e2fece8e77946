//! Builds of a kernel that know more about its launches, made in the background.

use std::sync::{Arc, OnceLock};

use gpu_graph_core::wrapping::{self, Entry, Role, Specialisation};

use super::subject::Subject;
use crate::Result;
use crate::device::{BoundLaunch, Kernel, KernelArgument, Word};

/// Once a kernel has this many, no integer of its becomes a constant any more.
const MOST_WITH_CONSTANTS: usize = 8;

#[derive(Debug)]
pub struct Special {
    pub known: Specialisation,
    /// It is empty if they did not build.
    kernels: OnceLock<Vec<(Entry, Arc<Kernel>)>>,
}

/// All that were asked for, for one kernel.
#[derive(Debug, Default)]
pub struct Specials(Vec<Arc<Special>>);

/// A kernel's integer arguments, as far as they have been the same in every launch.
#[derive(Debug)]
pub struct SteadyIntegers {
    /// Each with its position.
    pub values: Vec<(usize, Word)>,
    /// Whether any has not.
    pub have_changed: bool,
}

impl Special {
    /// `None` until the build has ended.
    #[inline]
    pub fn kernels(&self) -> Option<&[(Entry, Arc<Kernel>)]> {
        self.kernels.get().map(Vec::as_slice)
    }

    fn build(&self, subject: &Subject) -> Result<Vec<(Entry, Arc<Kernel>)>> {
        let mut entries = vec![Entry::Exact];
        if subject.is_blind() {
            entries.extend([Entry::Plain, Entry::Guarded(1)]);
            entries.extend(
                [2, 4].map(Entry::Guarded).into_iter().filter(|_| subject.freedom.turns.is_ok()),
            );
        }
        let (kernel, source) =
            ((&*subject.kernel.name, &subject.kernel.outline), &subject.kernel.source);
        let restricts = subject.usage.has_distinct_buffers;
        let surround =
            wrapping::specialised(kernel, &source.text.wrappable, &self.known, &entries, restricts);
        let (program, mut kernels) =
            (source.build(&surround.with_kernels(&subject.kernel.generated))?, Vec::new());
        for entry in entries {
            let built = subject.device().kernel(&program, &entry.name(&subject.kernel.name))?;
            kernels.extend(built.map(|kernel| (entry, Arc::new(kernel))));
        }
        Ok(kernels)
    }
}

impl Specials {
    /// It may know fewer integers than it is asked to.
    pub fn request(&mut self, subject: &Arc<Subject>, mut known: Specialisation) -> Arc<Special> {
        let is_known =
            |known: &Specialisation| self.0.iter().find(|special| special.known == *known);
        if self.0.len() >= MOST_WITH_CONSTANTS && is_known(&known).is_none() {
            known.integers.clear();
        }
        if let Some(special) = is_known(&known) {
            return special.clone();
        }
        let special = Arc::new(Special { known, kernels: OnceLock::new() });
        let wanted = (Arc::downgrade(subject), Arc::downgrade(&special));
        subject.kernel.source.workshop.build_later(move || {
            let (Some(subject), Some(special)) = (wanted.0.upgrade(), wanted.1.upgrade()) else {
                return;
            };
            let built = special.build(&subject);
            special.kernels.get_or_init(|| built.clone().unwrap_or_default());
            if let Err(error) = built {
                tracing::warn!(kernel = subject.kernel.name, %error, "a specialised kernel did not build");
            }
        });
        self.0.push_mut(special).clone()
    }
}

impl SteadyIntegers {
    pub fn of(subject: &Subject, launch: &BoundLaunch) -> Self {
        let parameters = subject.kernel.outline.parameters.iter().enumerate();
        let integers =
            parameters.filter(|(_, parameter)| matches!(parameter.role, Role::Integer(_)));
        let values =
            integers.filter_map(|(position, _)| Some((position, integer(launch, position)?)));
        Self { values: values.collect(), have_changed: false }
    }

    /// Forgets those that differ in this launch, and says whether there were any.
    #[inline]
    pub fn note_changes(&mut self, launch: &BoundLaunch) -> bool {
        let has_changes = !self.hold_in(launch);
        if has_changes {
            self.values.retain(|&(position, value)| integer(launch, position) == Some(value));
            self.have_changed = true;
        }
        has_changes
    }

    /// Whether none differs in this launch.
    #[inline]
    pub fn hold_in(&self, launch: &BoundLaunch) -> bool {
        self.values.iter().all(|&(position, value)| integer(launch, position) == Some(value))
    }

    pub fn include(&self, integers: &[(usize, Word)]) -> bool {
        integers.iter().all(|integer| self.values.contains(integer))
    }
}

#[inline]
fn integer(launch: &BoundLaunch, position: usize) -> Option<Word> {
    let KernelArgument::Value(cell) = launch.arguments[position] else { return None };
    // As a number, whichever end of the word its bytes are at.
    let word = cell.as_word(launch.row)?;
    Some(if cfg!(target_endian = "big") {
        word >> (64 - 8 * cell.get(launch.row).len())
    } else {
        word
    })
}
