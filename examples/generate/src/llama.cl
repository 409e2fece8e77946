// The kernels of a Llama model, for one token. Weights have 16 bits, and all arithmetic has 32.
//
// The host defines three macros:
//   BF16   1 if the weights are bfloat16, and 0 if they are half
//   GROUP  the work-items of a group, a power of two
//   TEAM   the work-items that share one dot product, a power of two up to GROUP

#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))

// A bfloat16 is the upper half of a float.
float weight(global const ushort *weights, int i) {
    return BF16 ? as_float((uint)weights[i] << 16) : vload_half(i, (global const half *)weights);
}

// The i-th eight weights, in one aligned load.
float8 eight_weights(global const ushort *weights, int i) {
    return BF16 ? as_float8(convert_uint8(((global const ushort8 *)weights)[i]) << 16)
                : vloada_half8(i, (global const half *)weights);
}

enum reduction { SUM, MAX };

// Combines the values of each `width` neighbouring work-items, and gives all of them the result.
// The whole group must call it, so a kernel's spare teams skip their work but do not return.
float reduce(enum reduction how, float value, int width, local float *shared) {
    int id = get_local_id(0), lane = id % width;
    shared[id] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    // A barrier costs more than a few loads, so each round combines eight values, and not two.
    for (int count = width; count > 1; count /= 8) {
        int left = max(count / 8, 1);
        if (lane < left) {
            for (int i = left; i < count; i += left)
                value = how == SUM ? value + shared[id + i] : fmax(value, shared[id + i]);
            shared[id] = value;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    value = shared[id - lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

// x = the token's row of the embedding.
kernel void embed(global const ushort *row, global float *x) {
    int i = get_global_id(0);
    x[i] = weight(row, i);
}

// y = gain * x / (the root mean square of x), by one group.
IN_GROUPS kernel void normalise(global const float *x, global const float *gain, int n,
                                float epsilon, global float *y, local float *shared) {
    float squares = 0;
    for (int i = get_local_id(0); i < n; i += GROUP) squares += x[i] * x[i];
    // With `fma` every build rounds alike, so the library may run this in a resident group.
    float scale = rsqrt(fma(reduce(SUM, squares, GROUP, shared), 1.0f / n, epsilon));
    for (int i = get_local_id(0); i < n; i += GROUP) y[i] = gain[i] * (x[i] * scale);
}

// y = matrix * x, by a team for each row.
IN_GROUPS kernel void project(global const ushort *matrix, int rows, int columns,
                              global const float *x, global float *y, local float *shared) {
    int row = get_global_id(0) / TEAM, lane = get_local_id(0) % TEAM;
    float sum = 0;
    if (row < rows) {
        global const ushort *weights = matrix + (size_t)row * columns;
        if (columns % 8 == 0) {
            float8 sums = 0;
            for (int i = lane; i < columns / 8; i += TEAM)
                sums += eight_weights(weights, i) * ((global const float8 *)x)[i];
            float4 four = sums.lo + sums.hi;
            sum = (four.x + four.y) + (four.z + four.w);
        } else {
            for (int i = lane; i < columns; i += TEAM) sum += weight(weights, i) * x[i];
        }
    }
    sum = reduce(SUM, sum, TEAM, shared);
    if (row < rows && lane == 0) y[row] = sum;
}

// Tells queries and keys their position, over (pairs, heads). Element i of a head and its partner
// in the second half are a point in a plane, which turns by the i-th (cosine, sine).
kernel void rotate_pairs(global float *heads, global const float2 *turns) {
    int i = get_global_id(0), pairs = get_global_size(0);
    global float *head = heads + 2 * pairs * get_global_id(1);
    float a = head[i], b = head[pairs + i];
    float2 turn = turns[i];
    head[i] = a * turn.x - b * turn.y;
    head[pairs + i] = b * turn.x + a * turn.y;
}

// Puts the token's keys, and the values that follow them, into its rows of the cache.
kernel void remember(global const float *fresh, global float *keys, global float *values) {
    int i = get_global_id(0);
    keys[i] = fresh[i];
    values[i] = fresh[get_global_size(0) + i];
}

// Where a head's keys or values start in a row of the cache. Neighbouring heads share them.
int start_in_row(int head, int heads, int head_size, int row_size) {
    int sharing = heads / (row_size / head_size);
    return head / sharing * head_size;
}

// How well each head's query matches each key, over (a team for each position, heads).
IN_GROUPS kernel void score(global const float *queries, global const float *keys, int seen,
                            int head_size, int row_size, global float *scores, local float *shared) {
    int position = get_global_id(0) / TEAM, lane = get_local_id(0) % TEAM, head = get_global_id(1);
    float sum = 0;
    if (position < seen) {
        global const float *query = queries + head * head_size;
        global const float *key = keys + (size_t)position * row_size +
                                  start_in_row(head, get_global_size(1), head_size, row_size);
        for (int i = lane; i < head_size; i += TEAM) sum += query[i] * key[i];
    }
    sum = reduce(SUM, sum, TEAM, shared) * rsqrt((float)head_size);
    if (position < seen && lane == 0) scores[(size_t)head * seen + position] = sum;
}

// Turns scores into shares that add up to 1, over (a group, heads).
IN_GROUPS kernel void softmax(global float *scores, int seen, local float *shared) {
    global float *row = scores + get_global_id(1) * seen;
    float top = -INFINITY, sum = 0;
    for (int i = get_local_id(0); i < seen; i += GROUP) top = fmax(top, row[i]);
    // Without the largest, no power overflows.
    top = reduce(MAX, top, GROUP, shared);
    for (int i = get_local_id(0); i < seen; i += GROUP) sum += exp(row[i] - top);
    sum = reduce(SUM, sum, GROUP, shared);
    for (int i = get_local_id(0); i < seen; i += GROUP) row[i] = exp(row[i] - top) / sum;
}

// Adds up the values of all positions by their shares, over (a team for each element, heads).
IN_GROUPS kernel void blend(global const float *shares, global const float *values, int seen,
                            int head_size, int row_size, global float *y, local float *shared) {
    int i = get_global_id(0) / TEAM, lane = get_local_id(0) % TEAM, head = get_global_id(1);
    float sum = 0;
    if (i < head_size) {
        shares += (size_t)head * seen;
        values += start_in_row(head, get_global_size(1), head_size, row_size) + i;
        for (int position = lane; position < seen; position += TEAM)
            sum += shares[position] * values[(size_t)position * row_size];
    }
    sum = reduce(SUM, sum, TEAM, shared);
    if (i < head_size && lane == 0) y[head * head_size + i] = sum;
}

// y = silu(gate) * up.
kernel void activate(global const float *gate, global const float *up, global float *y) {
    int i = get_global_id(0);
    y[i] = gate[i] / (1 + exp(-gate[i])) * up[i];
}

// x += change.
kernel void add(global const float *change, global float *x) {
    int i = get_global_id(0);
    x[i] += change[i];
}

// The first token with the largest logit, by one group. It is n if no logit is a number.
IN_GROUPS kernel void choose(global const float *logits, int n, global uint *token,
                             local float *shared) {
    float best = -INFINITY;
    int place = n;
    for (int i = get_local_id(0); i < n; i += GROUP) {
        place = logits[i] > best ? i : place;
        best = fmax(best, logits[i]);
    }
    float top = reduce(MAX, best, GROUP, shared);
    // A float holds any place exactly, since n is at most 2^24.
    float first = -reduce(MAX, best == top ? -place : -n, GROUP, shared);
    if (get_local_id(0) == 0) *token = first;
}
