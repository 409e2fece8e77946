//! Lets a call behind a guard fit its kernel as other values of the constants would make it.
//!
//! The reader is told the constants' values where the macro knows them, so it sees one signature.
//! A guard may rule out a call that was written for another. For such a call the program is read
//! once more, without those values. Whether the call does run, and then fits, is for `new` to say.

use std::collections::HashMap;

use gpu_graph_core::opencl_c::{BufferEffect, Data, Kernel, Parameter, Signature};

use super::constants::{Macros, needed_by};
use super::programs;
use crate::model::Guard;
use crate::syntax::{Const, Graph, Kernels};
use crate::tokens::{mentions, name_of};

pub struct Leeway<'a> {
    graph: &'a Graph,
    /// For each open block, the names in its guard.
    open: Vec<Vec<String>>,
    /// By a program's statement and the constants that were left unknown.
    readings: HashMap<(*const Kernels, Vec<String>), Vec<Kernel>>,
}

impl<'a> Leeway<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, open: Vec::new(), readings: HashMap::new() }
    }

    pub fn enter_block(&mut self, guard: &Guard) {
        self.open.push(guard.tests().flat_map(mentions).collect());
    }

    pub fn leave_block(&mut self) {
        self.open.pop();
    }

    /// What a call in the open blocks must fit. `actual` is that with the constants' own values.
    pub fn signature(
        &mut self,
        program: &Kernels,
        name: &str,
        arguments: usize,
        actual: Option<Signature>,
    ) -> Option<Signature> {
        let tested = needed_by(self.graph, self.open.concat());
        let kernel = self.kernels_without(program, &tested).iter().find(|it| it.name == name);
        let mut signature = match (kernel.and_then(|it| it.signature_for(arguments)), actual) {
            (Some(any), Some(actual)) => loosened(actual, any),
            (any, actual) => any.or(actual)?,
        };
        // The call may be meant for another of the graph's types.
        let mut names =
            self.open.concat().into_iter().chain(tested.iter().flat_map(|it| mentions(&it.value)));
        if !self.graph.types.is_empty() && names.any(|name| name == "size_of") {
            let unknown = Data::Unknown { is_record: false };
            signature.parameters.iter_mut().for_each(|parameter| parameter.data = unknown);
        }
        Some(signature)
    }

    /// None, if the reader knew none of these constants anyway.
    fn kernels_without(&mut self, program: &Kernels, constants: &[&Const]) -> &[Kernel] {
        let valued = constants.iter().filter(|constant| constant.value.is_some());
        let names: Vec<_> = valued.map(|constant| name_of(&constant.name)).collect();
        if names.is_empty() {
            return &[];
        }
        self.readings.entry((program, names)).or_insert_with(|| {
            let read = programs::read(program, &Macros::forgetting(self.graph, constants));
            read.map(|program| program.read.kernels).unwrap_or_default()
        })
    }
}

/// Keeps what is known of each parameter that no constant changes the type of.
fn loosened(mut actual: Signature, any: Signature) -> Signature {
    actual.required_group.take_if(|group| Some(*group) != any.required_group);
    for (actual, any) in actual.parameters.iter_mut().zip(any.parameters) {
        if actual.form != any.form {
            // It must still count as written wherever it really is.
            let access =
                if any.access == BufferEffect::Reads { actual.access.clone() } else { any.access };
            *actual = Parameter { access, is_unused: false, may_load: true, ..any };
        } else if actual.data != any.data {
            actual.data = Data::Unknown { is_record: false };
        }
    }
    actual
}
