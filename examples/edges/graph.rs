//! The edge detector, as one graph.

use gpu_graph::gpu_graph;

gpu_graph! {
    /// Edge strength of an RGB picture, scaled so that the strongest edge is 255.
    pub graph Edges(w: u32, h: u32, rgb: &[u8; 3 * w * h]) -> (edges: [u8; w * h]) {
        unsafe kernels "kernels/edges.cl";
        const GROUP: usize = 256;
        const GROUPS: usize = 512;

        let grey: [f32; w * h];
        let rows: [f32; w * h];
        let smooth: [f32; w * h];
        let dx: [f32; w * h];
        let dy: [f32; w * h];
        let strength: [f32; w * h];
        let peaks: [f32; GROUPS];
        let peak: [f32; 1];
        let (across, down) = (w.next_multiple_of(32), h.next_multiple_of(8));

        stage luma = luma[w * h](rgb, grey);
        stage blur_x = blur[across, down; 32, 8](grey, rows, w, h, 1, 0);
        stage blur_y = blur[across, down; 32, 8](rows, smooth, w, h, 0, 1);
        stage sobel_x = sobel[across, down; 32, 8](smooth, dx, w, h, 1, 0);
        stage sobel_y = sobel[across, down; 32, 8](smooth, dy, w, h, 0, 1);
        stage magnitude = magnitude[w * h](dx, dy, strength);
        stage peaks = maximum[GROUPS * GROUP; GROUP](strength, w * h, peaks, local[f32; GROUP]);
        stage peak = maximum[GROUP; GROUP](peaks, GROUPS, peak, local[f32; GROUP]);
        stage scale = scale[w * h](strength, peak, edges);
    }
}
