//! What the code that `gpu_graph!` generates is written against. None of it is public API.
//!
//! The macro emits a [`Definition`], which is tables, and an `async` body, which holds the user's
//! expressions and control flow.
//!
//! `new` hands the tables to a [`Builder`], which [lowers](lower) them to an owned graph and has
//! that compiled. For each segment it also writes down the [binds](bind): the checks and encodings
//! that turn expressions into a row. Each stands once, however many stages need it.
//!
//! A launch runs the body. Its [`Frame`] carries out the binds, asking the body for the value of
//! each expression, and adds a pass to the [`Recorder`]'s batch at each segment's end.

mod bind;
mod binder;
mod built;
mod constant;
mod definition;
mod element;
mod evaluator;
mod exact;
mod frame;
mod group;
mod ledger;
mod lend;
mod lift;
mod lower;
mod outline;
mod overlaps;
mod pick;
mod recorder;
mod settings;
mod sizes;
mod value;

pub use std::option::Option::{None, Some};

pub use bytemuck::{Pod, Zeroable};
pub use gpu_graph_core::opencl_c::{Data, Element, Form, ImageKind, Number, Scalar, Space};
pub use gpu_graph_core::{fusion, wrapping};

pub use crate::build::ProgramText;
pub use crate::compile::Expected;
pub use crate::schedule::HostArguments;
pub use built::{Built, CallSite, Part};
pub use constant::Constant;
pub use definition::*;
pub use element::{Answer, Favourable, Opaque, Probe, Same, assert_size, element, same};
pub use exact::{Exact, Inference, Integer, Mixed, Narrow, Wide, Witness};
pub use frame::{Frame, Left};
pub use group::{Claims, Field, Group, Indexed, List, Member, NoList, entry, expect_field};
pub use lend::{Bare, Borrowed, BorrowedMut, Lend, MereValue, Optional};
pub use lift::Lift;
pub use lower::Builder;
pub use pick::{AsMember, Holds, NoNumber, Record, expect_buffer, expect_image, own_member};
pub use recorder::{Reads, Recorder, Writes};
pub use settings::{LateText, Settings};
pub use sizes::{BufferName, Sizes};
pub use value::{Fault, Outlet, Picked, ReadBack, Value};
