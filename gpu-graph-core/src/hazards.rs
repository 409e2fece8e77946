//! The read/write rule: a read follows the last write of its buffer, and a write follows earlier
//! reads and writes.
//!
//! This is its only statement. Whatever orders stages, commands, launches or samples applies it to
//! its own kind of user.

use std::collections::BTreeSet;

/// How something uses a buffer. A write ranks above a read, since it may read too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    /// It leaves the buffer as it is.
    Read,
    /// It may change the buffer.
    Write,
}

impl Access {
    /// A write if `writes`, and else a read.
    pub fn new(writes: bool) -> Self {
        if writes { Self::Write } else { Self::Read }
    }

    /// Whether two uses of one buffer must keep their order.
    #[inline]
    pub fn conflicts_with(self, other: Self) -> bool {
        self == Self::Write || other == Self::Write
    }
}

/// A set of a buffer's users, in whatever form suits the caller.
pub trait Users: Default {
    /// Adds those of another set.
    fn include(&mut self, others: &Self);
}

/// The users of one buffer that a later one may have to follow.
#[derive(Clone, Debug, Default)]
pub struct Hazards<U> {
    writer: U,
    readers: U,
}

impl<U: Users> Hazards<U> {
    /// Those that a new access must follow, with how they used the buffer. The writer comes first.
    #[inline]
    pub fn ahead_of(&self, access: Access) -> impl Iterator<Item = (Access, &U)> {
        let earlier = [(Access::Write, &self.writer), (Access::Read, &self.readers)];
        earlier.into_iter().filter(move |(theirs, _)| theirs.conflicts_with(access))
    }

    /// Notes a user that follows all that were [ahead of](Self::ahead_of) it.
    #[inline]
    pub fn record(&mut self, access: Access, user: &U) {
        match access {
            Access::Read => self.readers.include(user),
            // It stands for the earlier users from now on.
            Access::Write => {
                *self = Self::default();
                self.writer.include(user);
            }
        }
    }

    /// The last writer.
    #[inline]
    pub fn writer(&self) -> &U {
        &self.writer
    }
}

impl Hazards<bool> {
    /// Whether a new access must follow any user.
    #[inline]
    pub fn obstruct(&self, access: Access) -> bool {
        self.ahead_of(access).any(|(_, &is_any)| is_any)
    }
}

/// Only whether there is any.
impl Users for bool {
    #[inline]
    fn include(&mut self, others: &Self) {
        *self |= others;
    }
}

impl<T: Copy + Ord> Users for BTreeSet<T> {
    fn include(&mut self, others: &Self) {
        self.extend(others);
    }
}

impl<T: Copy> Users for Vec<T> {
    fn include(&mut self, others: &Self) {
        self.extend(others);
    }
}
