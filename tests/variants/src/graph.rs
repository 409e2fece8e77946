//! A graph that calls some kernels, and its text.

use std::fmt;

use crate::kernel::Kernel;

/// Each stage reads one of these and writes the next.
const BUFFERS: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Chain,
    /// The chain is repeated, with a `swap`, and with a value that changes from pass to pass.
    Loop,
}

pub struct Graph {
    /// The type of the buffers' elements, in Rust.
    pub element: &'static str,
    /// The usual width, height and depth, and others.
    pub sizes: [[usize; 3]; 2],
    pub form: Form,
    pub kernels: Vec<Kernel>,
}

impl Graph {
    fn stages(&self) -> Vec<String> {
        let mut stages = Vec::new();
        for (index, kernel) in self.kernels.iter().enumerate() {
            let (from, to) = (BUFFERS[index % 3], BUFFERS[(index + 1) % 3]);
            let varies = self.form == Form::Loop && index % 2 == 0;
            let knob = if varies { "knob + pass" } else { "knob" };
            stages.push(kernel.call(from, to, knob));
            if kernel.is_aliased {
                stages.push(kernel.call(to, to, knob));
            }
        }
        stages
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buffers =
            ["a", "b", "c", "tally"].map(|name| format!("{name}: &mut Buffer<{}>", self.element));
        writeln!(
            f,
            "graph Generated(w: usize, h: usize, d: usize, passes: i32, knob: i32, scale: f32,"
        )?;
        writeln!(f, "    {}) {{", buffers.join(", "))?;
        writeln!(f, "unsafe kernels inline \"")?;
        self.kernels.iter().try_for_each(|kernel| write!(f, "{kernel}"))?;
        writeln!(f, "\";")?;
        writeln!(f, "require w * h * d <= a.len().min(b.len()).min(c.len()).min(tally.len());")?;
        let stages = self.stages().join("\n");
        match self.form {
            Form::Chain => write!(f, "{stages}\n}}"),
            Form::Loop => write!(f, "for pass in 0..passes {{\n{stages}\nswap(a, b);\n}}\n}}"),
        }
    }
}
