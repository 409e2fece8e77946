//! The buffers that expressions pick while a graph runs, and which of them may be the same.

use std::collections::HashMap;

use typed_index_collections::TiVec;

use super::trail::{Key, Trail};
use crate::model::{BufferId, Pick, PickId};

#[derive(Default)]
pub struct Picks<'a> {
    all: TiVec<PickId, Pick<'a>>,
    /// Those since the last segment began, which is the `segment`th.
    recent: Vec<(BufferId, Trail)>,
    segment: usize,
    shared: HashMap<Key, BufferId>,
}

impl<'a> Picks<'a> {
    /// An earlier pick that is certain to give the same.
    pub fn find(&self, key: &Key) -> Option<BufferId> {
        self.shared.get(key).copied()
    }

    pub fn next_id(&self) -> PickId {
        self.all.next_key()
    }

    /// `buffer` is its own. `segment` counts the segments that have begun.
    pub fn add(
        &mut self,
        buffer: BufferId,
        mut pick: Pick<'a>,
        trail: Trail,
        key: Option<Key>,
        segment: usize,
    ) {
        if std::mem::replace(&mut self.segment, segment) != segment {
            self.recent.clear();
        }
        let doubtful = self.recent.iter().filter(|(_, other)| !trail.is_apart_from(other));
        pick.may_be = doubtful.map(|&(other, _)| other).collect();
        self.all.push(pick);
        self.recent.push((buffer, trail));
        self.shared.extend(key.map(|key| (key, buffer)));
    }

    pub fn get_mut(&mut self, pick: PickId) -> &mut Pick<'a> {
        &mut self.all[pick]
    }

    pub fn get(&self, pick: PickId) -> &Pick<'a> {
        &self.all[pick]
    }

    pub fn finish(self) -> TiVec<PickId, Pick<'a>> {
        self.all
    }
}
