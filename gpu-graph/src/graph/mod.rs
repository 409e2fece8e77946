//! What the code that `gpu_graph!` generates is written against. None of it is public API.
//!
//! The macro emits a [`Definition`], which is tables, and an `async` body, which holds the user's
//! expressions and control flow. `new` hands the tables to a [`Builder`]. A launch runs the body,
//! whose [`Frame`] interprets the tables and asks the body for the value of each expression.

mod arguments;
mod build;
mod constant;
mod declarations;
mod definition;
mod element;
mod evaluator;
mod exact;
mod frame;
mod launch;
mod outline;
mod passes;
mod pattern;
mod recorder;
mod repeats;
mod signature;
mod stages;
mod value;

pub use std::option::Option::{None, Some};

pub use bytemuck::{Pod, Zeroable};
pub use gpu_graph_core::fusion::{Formal, Role, StaticBody};
pub use gpu_graph_core::opencl_c::{Data, Element, Form, Number, Scalar, Space};

pub use crate::execution::Lent;
pub use build::{Builder, Part};
pub use constant::Constant;
pub use definition::*;
pub use element::{Favourable, Numeric, Opaque, Probe, Same, Verdict, assert_size, element};
pub use exact::{Exact, Inference, Integer, Lift, Mixed, Narrow, Wide, Witness};
pub use frame::{Frame, Left, Site};
pub use launch::Graph;
pub use recorder::{Reads, Recorder, Writes};
pub use value::{Fault, Outlet, ReadBack, Value};
