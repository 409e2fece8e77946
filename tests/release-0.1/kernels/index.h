#define I get_global_id(0)
