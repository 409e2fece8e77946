//! Gives recorded launches to the driver, one by one or as a CUDA Graph. The context must have been
//! entered.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUDA_KERNEL_NODE_PARAMS, CUgraphEdgeData, CUstream};
use smallvec::SmallVec;

use super::driver::{Failure, Raw, call, get, released};
use super::graphs::Instantiated;
use super::owner::Owner;
use super::recording::{GridNode, Recording};
use super::wiring::Wiring;
use crate::sync::warn;

/// The second node may start once each group of the first has let it.
const EARLY_EDGE: CUgraphEdgeData = CUgraphEdgeData {
    from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
    to_port: 0,
    type_: sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
    reserved: [0; 5],
};

/// A failure comes with its node. All before that are in the stream.
#[inline]
pub fn directly(recording: &Recording, stream: CUstream) -> Result<(), (usize, Failure)> {
    (0..recording.nodes().len()).try_for_each(|node| {
        describe(recording, node, false, |it| {
            call!(cuLaunchKernel(
                it.func,
                it.gridDimX,
                it.gridDimY,
                it.gridDimZ,
                it.blockDimX,
                it.blockDimY,
                it.blockDimZ,
                it.sharedMemBytes,
                stream,
                it.kernelParams,
                null_mut(),
            ))
            .map_err(|failure| (node, failure))
        })
    })
}

/// The description points into the recording, so it only lives for a call.
#[inline]
fn describe<T>(
    recording: &Recording,
    node: usize,
    is_twin: bool,
    with: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T,
) -> T {
    let GridNode { function, grid, shared_bytes, .. } = &recording.nodes()[node];
    let arguments = recording.arguments(node).map(|words| words.as_ptr().cast_mut().cast());
    let mut arguments: SmallVec<[*mut c_void; 24]> = arguments.collect();
    with(&CUDA_KERNEL_NODE_PARAMS {
        func: function.twin.as_ref().filter(|_| is_twin).unwrap_or(&function.plain).0,
        gridDimX: grid.groups[0],
        gridDimY: grid.groups[1],
        gridDimZ: grid.groups[2],
        blockDimX: grid.group[0],
        blockDimY: grid.group[1],
        blockDimZ: grid.group[2],
        sharedMemBytes: *shared_bytes,
        kernelParams: arguments.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    })
}

#[derive(Debug)]
pub struct CudaGraph {
    /// Null until it is instantiated.
    executable: Raw<sys::CUgraphExec_st>,
    /// Patches name its nodes.
    template: Raw<sys::CUgraph_st>,
    nodes: Vec<Raw<sys::CUgraphNode_st>>,
    owner: Arc<Owner>,
}

impl CudaGraph {
    fn build(owner: &Arc<Owner>, recording: &Recording, wiring: &Wiring) -> Result<Self, Failure> {
        let template = get!(cuGraphCreate(0))?;
        let (executable, nodes, owner) = (Raw(null_mut()), Vec::new(), owner.clone());
        let mut graph = Self { executable, template: Raw(template), nodes, owner };
        for (node, is_early) in wiring.early_nodes().into_iter().enumerate() {
            let added = describe(recording, node, wiring.twins[node], |it| {
                get!(cuGraphAddKernelNode_v2(template, null_mut(), 0, it))
            })?;
            let edge = if is_early { &EARLY_EDGE } else { std::ptr::null() };
            for &earlier in &wiring.edges[node] {
                let earlier = &graph.nodes[earlier as usize].0;
                call!(cuGraphAddDependencies_v2(template, earlier, &added, edge, 1))?;
            }
            graph.nodes.push(Raw(added));
        }
        graph.executable = Raw(get!(cuGraphInstantiateWithFlags(template, 0))?);
        Ok(graph)
    }

    pub fn launch(&self, stream: CUstream) -> Result<(), Failure> {
        call!(cuGraphLaunch(self.executable.0, stream))
    }
}

impl Instantiated for CudaGraph {
    type Maker = Arc<Owner>;

    fn new(owner: &Arc<Owner>, recording: &Recording, wiring: &Wiring) -> Option<Self> {
        let complain = |failure| warn(format!("could not make a CUDA Graph: {failure}"));
        Self::build(owner, recording, wiring).map_err(complain).ok()
    }

    // Launches that are in flight keep what they had.
    #[inline]
    fn patch(&mut self, recording: &Recording, wiring: &Wiring, node: usize) -> bool {
        let patched = describe(recording, node, wiring.twins[node], |it| {
            call!(cuGraphExecKernelNodeSetParams_v2(self.executable.0, self.nodes[node].0, it))
        });
        patched.map_err(|failure| warn(format!("could not patch a CUDA Graph: {failure}"))).is_ok()
    }
}

// The driver frees a graph that is in flight once that has ended.
impl Drop for CudaGraph {
    fn drop(&mut self) {
        let _entered = self.owner.enter();
        if !self.executable.0.is_null() {
            released(call!(cuGraphExecDestroy(self.executable.0)));
        }
        released(call!(cuGraphDestroy(self.template.0)));
    }
}
