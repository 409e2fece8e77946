//! Programs written against release 0.1 (commit b826c11). They must build, and give these results,
//! in every later release.
//!
//! This folder is frozen: it is never edited, only added beside, in a folder for a later release.
//! If a test here fails, the library is wrong. So the tests assert only what the manual promises,
//! which excludes the wording of messages and any count that a better runtime could lower, and
//! they share no file with other tests.

mod arguments;
mod arithmetic;
mod control;
mod environment;
mod headings;
mod memory;
mod profiles;
mod programs;
mod runs;
mod signatures;
mod stages;
mod streams;
mod support;
mod traits;
