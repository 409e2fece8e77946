//! The resident kernel of a program: which kernels it can run, and when it is worth building.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use gpu_graph_core::wrapping::{
    self, Outline, Part, RESIDENT, Role, Sight, StepLayout, TapeLayout,
};
use smallvec::smallvec;

use super::subject::{Subject, Wrappable};
use crate::Result;
use crate::build::Source;
use crate::device::{
    Action, BoundLaunch, Device, DeviceKind, Kernel, KernelArgument, KernelLaunch, LaunchVariant,
    Layout, Memory, Queue, QueueClass, RowLayout, WorkSize,
};
use crate::sync::lock;

/// Launches that could have gone on a tape, with no new kernel among them, before a build starts.
const EVIDENCE: u32 = 64;
const MOST_BUILDS: usize = 8;
/// A step names its kernel in one byte.
const MOST_MEMBERS: usize = 256;
pub const BUFFERS: usize = 24;
/// A longer tape gains little, and every launch copies all of it.
const MOST_TAPE_BYTES: usize = 2048;

#[derive(Debug)]
pub struct Residence {
    source: Arc<Source>,
    pub layout: TapeLayout,
    state: Mutex<Tenants>,
}

#[derive(Debug, Default)]
struct Tenants {
    /// They keep their places, so every build knows them by the same numbers.
    members: Vec<Arc<Tenant>>,
    built: Option<Arc<ResidentKernel>>,
    /// It holds `None` if the build has failed.
    building: Option<Arc<OnceLock<Option<Arc<ResidentKernel>>>>>,
    evidence: u32,
    builds: usize,
    /// By the handle of their queue, whose launches never overlap.
    counters: HashMap<usize, Arc<Memory>>,
}

#[derive(Debug)]
pub struct Tenant {
    pub kernel: Arc<Wrappable>,
    pub number: u8,
    pub step: StepLayout,
}

#[derive(Debug)]
pub struct ResidentKernel {
    pub kernel: Arc<Kernel>,
    /// The largest group that it is launched with.
    pub widest: usize,
    /// It can run those with lower numbers.
    pub members: usize,
}

/// Why no launch of a kernel can go on a tape, as a phrase about the kernel.
pub fn obstacle(subject: &Subject) -> Option<&'static str> {
    let Outline { parameters, conduct, .. } = &subject.kernel.outline;
    if !subject.usage.may_merge {
        Some("is in a graph that was built with fusion off")
    } else if parameters.iter().any(|parameter| parameter.role == Role::Opaque) {
        Some("takes an image, a sampler or `__constant` memory")
    } else if conduct.sight == Sight::Cooperation && subject.is_on_cpu() {
        Some("has barriers or `__local` memory, and on a CPU one work-item would run all stages")
    } else if conduct.may_skip_a_barrier {
        Some("has a barrier that some work-items may not come to")
    } else if conduct.sight == Sight::Cooperation && !subject.usage.has_distinct_buffers {
        // The proof about its barriers takes a buffer that it only reads to stay the same.
        Some("has barriers or `__local` memory, and gets a written buffer twice")
    } else if conduct.sight == Sight::Cooperation {
        // Its group is the resident one, so no work-item stands in for another.
        subject.freedom.code.err()
    } else {
        subject.freedom.turns.err()
    }
}

impl Residence {
    pub fn new(source: Arc<Source>) -> Self {
        let device: &dyn Device = source.workshop.device();
        // Some drivers keep a little of the room for arguments for themselves.
        let room = device.limits().argument_bytes.saturating_sub(8 * BUFFERS + 64);
        let local_bytes = (device.info().local_memory as usize / 2).min(16 << 10);
        let layout =
            TapeLayout { buffers: BUFFERS, words: room.min(MOST_TAPE_BYTES) / 4, local_bytes };
        Self { source, layout, state: Mutex::default() }
    }

    /// `None` if there is no room for the kernel, or for one of its steps.
    pub fn enrol(
        &self,
        subject: &Subject,
        launch: &BoundLaunch,
        part: Part,
    ) -> Option<Arc<Tenant>> {
        let mut state = lock(&self.state);
        let is_same =
            |it: &&Arc<Tenant>| it.kernel.name == subject.kernel.name && it.step.part == part;
        if let Some(known) = state.members.iter().find(is_same) {
            return Some(known.clone());
        }
        let step = StepLayout::new(&subject.kernel.outline, part, |position| {
            match launch.arguments[position] {
                KernelArgument::Value(cell) => cell.get(launch.row).len(),
                _ => 0,
            }
        });
        let buffers = launch
            .arguments
            .iter()
            .filter(|a| !matches!(a, KernelArgument::Value(_) | KernelArgument::Local(_)));
        let fits = 2 * step.words < self.layout.words && buffers.count() <= BUFFERS;
        if !fits
            || state.members.len() == MOST_MEMBERS
            || step.arguments.iter().any(|bytes| bytes.is_empty())
        {
            return None;
        }
        let (kernel, number) = (subject.kernel.clone(), state.members.len() as u8);
        state.evidence = 0;
        Some(state.members.push_mut(Arc::new(Tenant { kernel, number, step })).clone())
    }

    /// A build that can run the member. If there is none, this counts towards making one.
    pub fn kernel_for(
        self: &Arc<Self>,
        member: &Tenant,
        is_impatient: bool,
    ) -> Option<Arc<ResidentKernel>> {
        let mut state = lock(&self.state);
        if let Some(outcome) = state.building.take_if(|building| building.get().is_some()) {
            match outcome.get().cloned().flatten() {
                Some(built) => (state.built, state.evidence) = (Some(built), 0),
                None => state.builds = MOST_BUILDS,
            }
        }
        // A leader gains nothing without its followers, and they ask for no build themselves.
        let needed = match member.step.part {
            Part::Step => member,
            Part::Leader => state.members.last().map_or(member, Arc::as_ref),
        };
        if let Some(built) = state.built.as_ref().filter(|built| built.has(needed)) {
            return Some(built.clone());
        }
        state.evidence = state.evidence.saturating_add(1);
        let is_wanted = state.evidence >= if is_impatient { 8 } else { EVIDENCE };
        if is_wanted && state.building.is_none() && state.builds < MOST_BUILDS {
            let (this, members) = (Arc::downgrade(self), state.members.clone());
            let outcome = state.building.insert(Arc::default()).clone();
            state.builds += 1;
            self.source.workshop.build_later(move || {
                let Some(built) = this.upgrade().map(|this| this.build(&members)) else { return };
                outcome.get_or_init(|| built.clone().ok().flatten());
                if let Err(error) = built {
                    tracing::warn!(%error, "a resident kernel did not build, so its stages run apart");
                }
            });
        }
        None
    }

    /// What the groups of leaders on this queue count themselves off in.
    pub fn counter_for(&self, queue: &Queue) -> Option<Arc<Memory>> {
        let counters = &mut lock(&self.state).counters;
        if let Some(known) = counters.get(&queue.handle) {
            return Some(known.clone());
        }
        let layout = Layout { image: None, bytes: size_of::<u32>() };
        let counter = Arc::new(self.source.workshop.device().allocate(layout, queue).ok()?);
        counters.insert(queue.handle, counter.clone());
        Some(counter)
    }

    /// Whether launches have asked for a kernel that may yet be built.
    pub fn is_awaited(&self) -> bool {
        let state = lock(&self.state);
        state.building.is_some() || (state.evidence > 0 && state.builds < MOST_BUILDS)
    }

    /// The device has refused the kernel.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        (state.built, state.building, state.builds) = (None, None, MOST_BUILDS);
    }

    fn build(&self, members: &[Arc<Tenant>]) -> Result<Option<Arc<ResidentKernel>>> {
        let device = self.source.workshop.device();
        let kernels = members.iter().map(|member| wrapping::Resident {
            name: &member.kernel.name,
            outline: &member.kernel.outline,
            step: &member.step,
        });
        let surround = wrapping::resident(
            &kernels.collect::<Vec<_>>(),
            &self.source.text.wrappable,
            self.layout,
            device.limits().fence,
        );
        // A kernel may be a member in both parts.
        let generated = BTreeSet::from_iter(members.iter().map(|it| it.kernel.generated.as_str()));
        let generated = String::from_iter(generated);
        let program = self.source.build(&surround.with_kernels(&generated))?;
        let kernel = device.kernel(&program, RESIDENT)?;
        let Some(kernel) = kernel.map(Arc::new) else { return Ok(None) };
        // A CPU runs a group on one core anyway, and a plain loop is what its compiler does best.
        let most = if device.info().kind == DeviceKind::Cpu { 1 } else { kernel.max_group_size };
        let most = most.min(device.limits().group_extent.first().copied().unwrap_or(1)).min(1024);
        let widest = [most, most / 2, most / 4].into_iter().find(|&group| {
            group > 0 && (device.limits().is_simulator || self.try_out(&kernel, group).is_ok())
        });
        Ok(widest.map(|widest| Arc::new(ResidentKernel { kernel, widest, members: members.len() })))
    }

    /// Launches an empty tape. That shows whether the device takes such a group, and makes its driver
    /// finish the build here, and not in one of the user's launches.
    fn try_out(&self, kernel: &Arc<Kernel>, group: usize) -> Result<()> {
        let (device, mut layout) = (self.source.workshop.device(), RowLayout::default());
        let (size, tape) = (layout.cell(), layout.bytes(4 * self.layout.words));
        let mut row = vec![0; layout.width()];
        size.set(&mut row, WorkSize::one_group(group));
        let arguments = [KernelArgument::Null; BUFFERS]
            .into_iter()
            .chain([KernelArgument::Value(tape)])
            .collect();
        let variants = smallvec![LaunchVariant { kernel: kernel.clone(), arguments }];
        let (launch, queue) = (
            KernelLaunch { variants, size, fused_stages: 0 },
            device.create_queue(QueueClass::default())?,
        );
        // SAFETY: with no steps, the kernel touches no buffer.
        unsafe { device.submit_one(Action::Launch(launch), &row, None, &queue) }?;
        device.finish(&queue)
    }
}

impl ResidentKernel {
    #[inline]
    pub fn has(&self, member: &Tenant) -> bool {
        usize::from(member.number) < self.members
    }
}
