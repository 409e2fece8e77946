//! Reads OpenCL C as a driver would, to learn each kernel's parameters and which it may write.
//!
//! The reader never refuses valid code and never guesses. It has no device, so it preprocesses a
//! program once for each way that its device-dependent conditions can fall (a *configuration*),
//! and reports every signature that it finds. Within a function, whatever it cannot prove to be a
//! load counts as a write.

mod access;
mod brackets;
mod built_ins;
mod configurations;
mod declarations;
mod driver_macros;
mod effect;
mod elementwise;
mod embed;
mod expression;
mod files;
mod image;
mod kernel;
mod lexer;
pub mod limits;
mod log;
mod options;
mod outline;
mod portability;
mod preprocess;
mod prototypes;
mod qualifiers;
mod survey;
mod text;
mod types;
mod unit;
mod variables;

use std::fmt;
use std::path::{Path, PathBuf};

use crate::wrapping::Outline;

pub use built_ins::is_built_in_function;
pub use configurations::{read, read_in_part};
pub use image::ImageKind;
pub use kernel::{BufferEffect, Data, Element, Form, Kernel, Parameter, Signature};
pub use log::{original_location, relocate};
pub use types::{Number, Scalar, Space};

/// A program to read.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Where its text is.
    pub source: Source<'a>,
    /// The folder that relative paths start from, and that messages leave out.
    pub root: &'a Path,
    /// OpenCL build options.
    pub options: &'a str,
    /// Macros that the host defines and the source must not.
    pub constants: &'a [Constant],
}

/// Where a program's text is.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// In a file.
    File(&'a Path),
    /// In a string, which starts at the given place in some other file.
    Inline(&'a str, &'a Location),
}

/// A macro that the host defines when it builds the program.
#[derive(Clone, Debug)]
pub struct Constant {
    /// Its name.
    pub name: String,
    /// Its replacement, if that is known before the build.
    pub value: Option<String>,
    /// Whether it is certain to be an integer.
    pub is_integer: bool,
}

/// What the reader is not shown, because it is only settled later.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unseen<'a> {
    /// Those of the constants that the host may leave undefined.
    pub optional_constants: &'a [String],
    /// More options will follow, which may define any macro. The text must then be read again.
    pub options: bool,
    /// The kernels are only declared, so each may write whatever is not `const`.
    pub bodies: bool,
}

/// What the reader found.
#[derive(Clone, Debug)]
pub struct Program {
    /// The source with its `-D` options and includes in place, and `#line` directives that keep
    /// the driver's messages pointing at the original files.
    pub text: String,
    /// The build options that `text` does not already honour.
    pub options: String,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// The kernels of all configurations.
    pub kernels: Vec<Kernel>,
    /// Whether `kernels` is certain to name every kernel.
    pub complete: bool,
    /// False if it is certain that no launch leaves anything behind in the program itself.
    pub has_state: bool,
}

impl Program {
    /// The kernels that can be wrapped.
    pub fn outlines(&self) -> impl Iterator<Item = (&str, &Outline)> {
        self.kernels
            .iter()
            .filter_map(|kernel| Some((&*kernel.name, kernel.outline.as_ref().ok()?)))
    }
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The path, relative to the root where it lies below it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Why no driver could build a program, or which of the [`limits`] it exceeds.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{message}", location.as_ref().map(|at| format!("{at}: ")).unwrap_or_default())]
pub struct Error {
    /// Where, unless the fault is with the file or the options as a whole.
    pub location: Option<Location>,
    /// What is wrong.
    pub message: String,
    /// Whether it ends the whole reading, as a limit does. Most only rule out one configuration.
    is_fatal: bool,
}

impl Error {
    fn new(location: Option<Location>, message: impl Into<String>) -> Self {
        Self { location, message: message.into(), is_fatal: false }
    }

    fn limit(location: Location, message: impl Into<String>) -> Self {
        Self::new(Some(location), message).fatal()
    }

    fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }
}
