//! A kernel that moves some pointers and then calls the user's, so that a view costs nothing.

use std::fmt::Write;

use super::surround::{Surround, body_name};
use super::{Outline, Role, SplitParameter, guarded};

/// It takes the kernel's own arguments, and then a `ulong` of bytes for each pointer that it moves.
#[derive(Clone, Debug)]
pub struct Shifted<'a> {
    /// Its own, which differs for each set of pointers.
    pub name: String,
    /// It can be wrapped like any other kernel.
    pub outline: Outline,
    kernel: &'a str,
    positions: &'a [usize],
}

impl<'a> Shifted<'a> {
    /// `positions` are those of `__global` pointers.
    pub fn new(kernel: &'a str, outline: &Outline, positions: &'a [usize]) -> Self {
        let offset = SplitParameter {
            before: "gpu_graph_ulong".into(),
            after: "".into(),
            role: Role::Value,
        };
        let parameters = outline.parameters.iter().chain(positions.iter().map(|_| &offset));
        let outline = Outline { parameters: parameters.cloned().collect(), ..*outline };
        let suffix: String = positions.iter().map(|position| format!("_{position}")).collect();
        Self { name: format!("{kernel}_gpu_graph_view{suffix}"), outline, kernel, positions }
    }

    /// Its text, for a program in which the user's kernel has become a function.
    pub fn text(&self) -> String {
        self.calling(&format!("{}(gpu_graph_wrapped, gpu_graph_place, ", body_name(self.kernel)))
    }

    /// A build of it alone, behind a guard if it can have one. `wrappable` and `restricts` are as
    /// for [`specialised`](super::specialised).
    pub fn wrapped(&self, wrappable: &str, restricts: bool) -> Surround {
        let guard = guarded([(&*self.name, &self.outline)].into_iter());
        Surround::guarding_only(&guard, wrappable, restricts).with_kernels(&self.text())
    }

    /// A build in which the user's kernel stays as it is. OpenCL lets one kernel call another that
    /// declares no `__local` variable, and a kernel with an outline has none.
    pub fn beside_the_kernel(&self) -> Surround {
        let types = "typedef char gpu_graph_char; typedef ulong gpu_graph_ulong;\n";
        Surround::of(types.into()).with_kernels(&self.calling(&format!("{}(", self.kernel)))
    }

    /// `call` goes as far as the first of the kernel's own arguments.
    fn calling(&self, call: &str) -> String {
        let name = |position: usize| format!("gpu_graph_v{position}");
        let all = self.outline.parameters.iter().enumerate();
        let formals: Vec<_> = all.map(|(position, it)| it.declare(&name(position))).collect();
        let mut actuals: Vec<_> = (0..formals.len() - self.positions.len()).map(name).collect();
        for (offset, &position) in (actuals.len()..).zip(self.positions) {
            let pointer = std::mem::take(&mut actuals[position]);
            _ = write!(
                actuals[position],
                "(__global void *)((__global gpu_graph_char *){pointer} + {})",
                name(offset)
            );
        }
        let (formals, actuals) = (formals.join(", "), actuals.join(", "));
        format!("\n__kernel void {}({formals}) {{ {call}{actuals}); }}\n", self.name)
    }
}
