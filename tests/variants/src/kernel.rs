//! A kernel while it is being put together, and its text.
//!
//! Every kernel reads `in`, and updates item `i` of `out` from its old value. So nothing hides an
//! earlier stage's mistake, and an item that runs twice shows.

use std::fmt::{self, Write};

use fastrand::Rng;

use crate::deck::pick;
use crate::space::{AXES, Range, SIDES};

/// How a work-item finds its items.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    GlobalId,
    /// The same, but the rows are as long as the range says.
    GlobalIdAndSize,
    /// `group * size + local`, which is the same whatever group the driver picks.
    GroupAndLocalId,
    /// A loop over all items, in steps of the global size.
    GridStride,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    None,
    Return,
    Block,
}

pub struct Kernel {
    pub random: Rng,
    pub name: String,
    /// The type of the buffers' elements, in OpenCL C.
    pub element: &'static str,
    /// Its length is the number of dimensions.
    pub group: &'static [usize],
    pub range: Range,
    pub position: Position,
    pub guard: Guard,
    /// Types, macros and functions that stand before it.
    pub preamble: String,
    pub attribute: String,
    /// What qualifies the targets of `in` and of `out`.
    pub qualifiers: [&'static str; 2],
    /// Further parameters, each with its argument.
    pub extras: Vec<(String, String)>,
    /// They may use `i`, the number of items `n`, and `x`, `y` and `z`.
    pub statements: Vec<String>,
    /// Whether `in` is only read at `i`, so that it may be the same buffer as `out`.
    pub is_element_wise: bool,
    /// Whether it is launched a second time, with one buffer for both.
    pub is_aliased: bool,
}

impl Kernel {
    pub fn new(
        name: String,
        element: &'static str,
        group: &'static [usize],
        mut random: Rng,
    ) -> Self {
        Self {
            is_element_wise: random.u8(..3) == 0,
            random,
            name,
            element,
            group,
            range: Range::Exact,
            position: Position::GlobalId,
            guard: Guard::None,
            preamble: String::new(),
            attribute: String::new(),
            qualifiers: ["", ""],
            extras: Vec::new(),
            statements: Vec::new(),
            is_aliased: false,
        }
    }

    /// Sets the range, with a guard if it needs one. Some others get one too, which an optimiser
    /// must not rely on: it may let through more than the range.
    pub fn cover(&mut self, range: Range) {
        self.range = range;
        let is_guarded = range == Range::RoundedUp || self.random.u8(..3) == 0;
        let guard = pick(&mut self.random, &[Guard::Return, Guard::Block]);
        self.guard = if is_guarded { guard } else { Guard::None };
    }

    pub fn declare(&mut self, line: impl fmt::Display) {
        writeln!(self.preamble, "{line}").expect("a string takes any text");
    }

    pub fn take(&mut self, parameter: impl Into<String>, argument: impl Into<String>) {
        self.extras.push((parameter.into(), argument.into()));
    }

    pub fn state(&mut self, statement: impl Into<String>) {
        self.statements.push(statement.into());
    }

    /// An element of `in`, which is another item's if the kernel may read those.
    pub fn load(&mut self) -> String {
        if self.is_element_wise {
            return "in[i]".into();
        }
        format!("in[(i * {} + {}) % n]", self.random.u8(1..9), self.random.u8(1..99))
    }

    /// The stage that calls it.
    pub fn call(&self, from: &str, to: &str, knob: &str) -> String {
        let range = match self.position {
            Position::GridStride if self.range == Range::Exact => "61".into(),
            Position::GridStride => "72; 24".into(),
            _ => self.range.text(self.group),
        };
        let extras: String =
            self.extras.iter().map(|(_, argument)| format!(", {argument}")).collect();
        format!("{}[{range}]({from}, {to}, w, h, d, {knob}{extras});", self.name)
    }

    /// The lines that find `i`. The last may open a block.
    fn opening(&self) -> Vec<String> {
        if self.position == Position::GridStride {
            return vec!["for (int i = get_global_id(0); i < n; i += get_global_size(0)) {".into()];
        }
        let dimensions = self.group.len();
        let ids = AXES[..dimensions].iter().enumerate().map(|(axis, name)| match self.position {
            Position::GroupAndLocalId => format!(
                "int {name} = get_group_id({axis}) * get_local_size({axis}) + get_local_id({axis});"
            ),
            _ => format!("int {name} = get_global_id({axis});"),
        });
        let width =
            if self.position == Position::GlobalIdAndSize { "get_global_size(0)" } else { "w" };
        let index = match dimensions {
            1 => "int i = x;".into(),
            2 => format!("int i = y * {width} + x;"),
            _ => format!("int i = (z * h + y) * {width} + x;"),
        };
        let bounds = AXES.iter().zip(SIDES).take(dimensions);
        let inside =
            bounds.map(|(id, side)| format!("{id} < {side}")).collect::<Vec<_>>().join(" && ");
        let guard = match self.guard {
            Guard::None => None,
            Guard::Return => Some(format!("if (!({inside})) return;")),
            Guard::Block => Some(format!("if ({inside}) {{")),
        };
        ids.chain([index]).chain(guard).collect()
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { preamble, attribute, name, element, qualifiers: [of_in, of_out], .. } = self;
        let extras: String =
            self.extras.iter().map(|(parameter, _)| format!(", {parameter}")).collect();
        writeln!(
            f,
            "{preamble}kernel {attribute}void {name}(global {of_in}{element} *in, \
             global {of_out}{element} *out, int w, int h, int d, int knob{extras}) {{"
        )?;
        writeln!(f, "    int n = w * h * d;")?;
        let opening = self.opening();
        opening.iter().chain(&self.statements).try_for_each(|line| writeln!(f, "    {line}"))?;
        let has_block = opening.last().is_some_and(|line| line.ends_with('{'));
        writeln!(f, "{}}}", if has_block { "    }\n" } else { "" })
    }
}
