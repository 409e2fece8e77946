// Only some options include this.
#define SPOIL(x) x[0] = 0
