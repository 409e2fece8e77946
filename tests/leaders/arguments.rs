//! Every kind of argument on a tape.

use gpu_graph::{Buffer, gpu_graph};

use crate::Results::Integers;
use crate::{PASSES, Result, compare, noise, on_noise};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Params {
    key: u64,
    shift: u16,
    tag: [u8; 2],
    step: u32,
}

gpu_graph! {
    graph Arena(x: &mut Buffer<u32>, s: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mirror(global const uint *in, global uint *out, global const uint *s, local uint *l) {
                l[get_local_id(0)] = in[get_global_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                out[get_global_id(0)] += l[63 - get_local_id(0)] ^ s[get_group_id(0) % 8];
            }
            kernel void axpy(global const uint *in, global uint *out, global const uint *s) {
                out[get_global_id(0)] += in[get_global_id(0)] * s[1];
            }
            kernel void sample(global const uint *in, global uint *out) { out[get_global_id(0)] += in[get_global_id(0) * 1100]; }";
        require x.len() == 20_000 && s.len() == 20;
        for pass in 0..PASSES as usize {
            mirror[9600; 64](x[pass..9700], x[10_001 + pass..], s[3..], local[u32; 64]);
            sample[9](x[10_001 + pass..], s[pass % 5..]);
            axpy[9001](x[10_003..], x[pass % 3..9500], s[pass % 7..]);
            sample[9](x, s[1..]);
        }
    }

    graph Layers(x: &mut Buffer<u32>, ws: &mut [Buffer<u32>]) {
        unsafe kernels inline "
            #define P(n) global const uint *a##n, global const uint *b##n
            #define S(n) a##n[i % 16] * n + b##n[i % 16]
            kernel void wide23(global uint *x, P(1), P(2), P(3), P(4), P(5), P(6), P(7), P(8), P(9), P(10), P(11)) {
                size_t i = get_global_id(0);
                x[i] += S(1) + S(2) + S(3) + S(4) + S(5) + S(6) + S(7) + S(8) + S(9) + S(10) + S(11);
            }
            kernel void wide24(global uint *x, P(1), P(2), P(3), P(4), P(5), P(6), P(7), P(8), P(9), P(10), P(11), global const uint *z) {
                size_t i = get_global_id(0);
                x[i] ^= S(1) + S(2) + S(3) + S(4) + S(5) + S(6) + S(7) + S(8) + S(9) + S(10) + S(11) + z[0];
            }
            kernel void learn(global const uint *x, global uint *w, uint l) { w[get_global_id(0)] += x[get_global_id(0) * 550 + l]; }";
        require x.len() == 9000 && ws.len() == 30 && ws.iter().all(|w| w.len() == 16);
        for _ in 0..PASSES / 2 {
            wide23[9000](x, ws[0], ws[1], ws[2], ws[3], ws[4], ws[5], ws[6], ws[7], ws[8], ws[9], ws[10],
                ws[11], ws[12], ws[13], ws[14], ws[15], ws[16], ws[17], ws[18], ws[19], ws[20], ws[21]);
            learn[16](x, ws[21], 1);
            learn[15](x, ws[22], 2);
            wide24[9000](x, ws[0], ws[1], ws[2], ws[3], ws[4], ws[5], ws[6], ws[7], ws[8], ws[9], ws[10],
                ws[11], ws[12], ws[13], ws[14], ws[15], ws[16], ws[17], ws[18], ws[19], ws[20], ws[21], ws[22]);
            learn[16](x, ws[0], 3);
            for l in 0..ws.len() {
                learn[16](x, ws[l], l);
            }
        }
    }

    graph Optional(x: &mut Buffer<u32>, s: &mut Buffer<u32>, bias: Option<&Buffer<u32>>, empty: &Buffer<u32>) {
        unsafe kernels inline "
            kernel void dense(global uint *x, global const uint *bias, global const uint *mask, global uint *unused) {
                size_t i = get_global_id(0);
                x[i] = x[i] * 5 + (bias ? bias[i % 16] : 1) + (mask != 0 ? mask[i % 16] : 2);
            }
            kernel void note(global const uint *x, global const uint *bias, global uint *s) {
                s[get_global_id(0)] += x[8999 - get_global_id(0) * 500] + (bias ? bias[0] : 9);
            }";
        require x.len() == 9000 && s.len() == 16 && empty.is_empty() && bias.is_none_or(|it| it.len() == 16);
        for pass in 0..PASSES {
            dense[9000](x, bias, if pass % 3 == 0 { empty } else { s }, None);
            note[16](x, None, s);
            note[if pass % 4 == 0 { 0 } else { 16 }](x, if pass % 2 == 0 { bias } else { empty }, s);
        }
    }

    graph Values(x: &mut Buffer<u32>, s: &mut Buffer<u32>) {
        unsafe kernels inline "
            typedef struct { ulong key; ushort shift; uchar tag[2]; uint step; } Params;
            kernel void cipher(char c, global uint *x, Params p, short h, global const uint *s, uint4 v, ulong big) {
                size_t i = get_global_id(0);
                x[i] = (x[i] >> p.shift) + (uint)(p.key >> 29) + p.tag[i & 1] * p.step + c * h + v.w * v.y + (uint)(big >> 31) + s[i % 16];
            }
            kernel void shuffle_group(uchar c, local uchar *bytes, global uint *x, Params p, local ulong2 *wide) {
                size_t me = get_local_id(0);
                bytes[me] = x[get_global_id(0)] + c;
                wide[me] = (ulong2)(p.key, x[get_global_id(0)]);
                barrier(CLK_LOCAL_MEM_FENCE);
                x[get_global_id(0)] += bytes[44 - me] + (uint)(wide[(me + 1) % 45].x >> 20) * (uint)wide[44 - me].y;
            }
            kernel void note(Params p, global const uint *x, global uint *s) { s[get_global_id(0)] += x[get_global_id(0) * 560] * p.step; }";
        require x.len() == 9000 && s.len() == 16;
        for pass in 0..PASSES {
            let p = Params { key: 0x1234_5678_9abc_def1 * u64::from(pass % 7), shift: pass as u16 % 3, tag: [200, pass as u8], step: 2 * pass + 1 };
            cipher[9000](-(pass as i32), x, p, -300, s, [1u32, pass, 3, 4], u64::MAX / u64::from(pass + 1));
            note[16](p, x, s);
            shuffle_group[9000; 45](pass, local[u8; 45], x, p, local[[u64; 2]; 45]);
            shuffle_group[45; 45](7, local[u8; 45], x, p, local[[u64; 2]; 45]);
            note[16](p, x, s);
        }
    }
}

#[test]
fn views() -> Result {
    compare(Integers, Arena::new, |ctx, g| on_noise(ctx, [20_000, 20], |x, s| g.run(x, s)))
}

#[test]
fn lists_and_many_buffers() -> Result {
    compare(Integers, Layers::new, |ctx, g| {
        let ws = noise(30 * 16).chunks(16).map(|it| ctx.upload(it)).collect::<Vec<_>>();
        let mut ws = ws.into_iter().collect::<gpu_graph::Result<Vec<_>>>()?;
        let mut all = on_noise(ctx, [9000, 1], |x, _| g.run(x, &mut ws))?;
        for w in &ws {
            all.extend(w.to_vec()?);
        }
        Ok(all)
    })
}

#[test]
fn null_and_empty() -> Result {
    compare(Integers, Optional::new, |ctx, g| {
        let (bias, empty) = (ctx.upload(&noise(16))?, ctx.zeros(0)?);
        on_noise(ctx, [9000, 16], |x, s| {
            g.run(x, s, None, &empty)?;
            g.run(x, s, Some(&bias), &empty)
        })
    })
}

#[test]
fn structs_and_odd_values() -> Result {
    compare(Integers, Values::new, |ctx, g| on_noise(ctx, [9000, 16], |x, s| g.run(x, s)))
}
