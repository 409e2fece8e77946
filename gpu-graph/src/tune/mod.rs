//! Makes unchanged kernels faster, by timing the launches that the user asks for.
//!
//! A kernel that can be wrapped has a [`Tuner`], which sees each of its launches on the way to the
//! device, when sizes, values and memory are known. It sorts them into [classes](class) by their
//! size. Each class tries group [shapes] and [special] builds in [races](race), and then keeps the
//! fastest. Launches that are too brief to tune go on a [tape] instead, for one [resident] group.
//! One with many groups may lead a tape: the group that ends last then runs the rest.
//!
//! Nothing here runs a kernel an extra time, or waits for a build or the disk. Timing only chooses
//! among ways that give the same bits: that is what [`Freedom`](freedom::Freedom) decides.

mod class;
mod crew;
mod explain;
mod form;
mod freedom;
mod race;
mod relay;
mod resident;
mod saved;
mod shapes;
mod special;
mod subject;
mod tape;
mod tenancy;
mod tuner;
mod tuners;

pub use relay::Relay;
pub use subject::{Usage, Wrappable};
pub use tuner::Tuner;
pub use tuners::Tuners;
