//! How the last of a launch's groups to end gets what the others have written.

/// OpenCL promises no memory fence between the groups of one launch, but some devices have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// NVIDIA's inline assembly, from compute capability 7.0 on.
    Ptx,
    /// Clang's built-in function, on a CPU. Its resident groups have one work-item.
    Clang,
}

impl Fence {
    /// Defines `gpu_graph_is_last_group`. A group counts itself off once all its work-items have come
    /// there, so none waits for another. The last leaves the counter at zero for the next launch.
    pub(super) fn handover(self) -> String {
        let (fence, gather) = match self {
            Self::Ptx => (
                r#"__asm__ volatile("fence.acq_rel.gpu;" : : : "memory");"#,
                "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
            ),
            Self::Clang => ("__sync_synchronize();", ""),
        };
        format!(
            "GPU_GRAPH_INLINE uint gpu_graph_is_last_group(volatile __global uint *counter, uint me, volatile __local uint *is_last) {{
  {gather}
  if (me == 0) {{
    {fence}
    *is_last = atomic_inc(counter) + 1 == get_num_groups(0) * get_num_groups(1) * get_num_groups(2);
    if (*is_last) {{ *counter = 0; {fence} }}
  }}
  {gather}
  return *is_last;
}}
"
        )
    }
}
