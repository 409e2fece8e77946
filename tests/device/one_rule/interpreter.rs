//! Runs stages one at a time, with the manual's rules for what a failure skips and poisons.

pub const BUFFERS: usize = 5;
pub const SCRATCH: [usize; 2] = [BUFFERS, BUFFERS + 1];

pub fn blend(a: u32, x: u32, salt: u32) -> u32 {
    x.wrapping_mul(31).wrapping_add(a.wrapping_mul(7)).wrapping_add(salt)
}

#[derive(Clone, Copy)]
pub enum Stage {
    Add(usize),
    AddValueOf(usize, usize),
    Blend(usize, usize),
    Copy(usize, usize),
    /// Starts the life of a scratch buffer.
    Declare(usize),
    Fill(usize),
    Swap(usize, usize),
}

/// What must have gone well for a stage to run, beyond its data.
#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    Gate,
    Luck,
    Previous,
}

/// The buffers, and then scratch.
#[derive(Default)]
pub struct Interpreter {
    pub values: [u32; BUFFERS + SCRATCH.len()],
    pub poisoned: [bool; BUFFERS + SCRATCH.len()],
}

impl Interpreter {
    /// Returns whether the run succeeds.
    pub fn run(
        &mut self,
        stages: &[(Stage, Needs)],
        salt: u32,
        gate_opens: bool,
        is_stopped: bool,
    ) -> bool {
        let (mut lost_reads, mut lost_writes, mut previous_ran) = (Vec::new(), Vec::new(), true);
        let mut succeeds = gate_opens;
        for &(stage, needs) in stages {
            let (reads, writes, needs_contents) = match stage {
                Stage::Declare(t) => {
                    (self.values[t], self.poisoned[t]) = (0, false);
                    lost_reads.retain(|&lost| lost != t);
                    lost_writes.retain(|&lost| lost != t);
                    continue;
                }
                Stage::Blend(a, x) | Stage::AddValueOf(a, x) => (vec![a], vec![x], true),
                Stage::Copy(a, x) => (vec![a], vec![x], false),
                Stage::Add(x) => (vec![], vec![x], true),
                Stage::Fill(x) => (vec![], vec![x], false),
                Stage::Swap(x, y) => (vec![], vec![x, y], true),
            };
            let is_spoilt = reads.iter().any(|&a| self.poisoned[a])
                || writes.iter().any(|x| {
                    lost_reads.contains(x)
                        || lost_writes.contains(x)
                        || (needs_contents && self.poisoned[*x])
                });
            let is_allowed = match needs {
                Needs::Nothing => true,
                Needs::Gate => gate_opens,
                Needs::Luck => !salt.is_multiple_of(4),
                Needs::Previous => previous_ran,
            };
            previous_ran = is_allowed && !is_spoilt && !is_stopped;
            succeeds &= previous_ran;
            writes.iter().for_each(|&x| self.poisoned[x] = !previous_ran);
            match stage {
                _ if !previous_ran => (lost_reads.extend(reads), lost_writes.extend(writes)).0,
                Stage::Blend(a, x) => self.values[x] = blend(self.values[a], self.values[x], salt),
                Stage::Copy(a, x) => self.values[x] = self.values[a],
                Stage::Add(x) => self.values[x] = self.values[x].wrapping_add(salt),
                Stage::AddValueOf(a, x) => {
                    self.values[x] = self.values[x].wrapping_add(self.values[a])
                }
                Stage::Declare(_) => unreachable!("it is no stage"),
                Stage::Fill(x) => self.values[x] = salt,
                Stage::Swap(x, y) => self.values.swap(x, y),
            }
        }
        succeeds
    }
}
