//! Builds each program once: a context shares its programs, and a folder keeps them between runs.

mod background;
mod cache;
mod source;
mod workshop;

pub use background::wind_down;
pub use cache::{Cache, Key};
pub use source::{ProgramText, Source};
pub use workshop::{Supplier, Workshop};
