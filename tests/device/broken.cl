#include "broken.h"

__kernel void broken(__global uint *x) { x[0] = helper(); }
