//! Indices that only fit the collection that they were made for.

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = u32;
            DISABLE_MAX_INDEX_CHECK = cfg!(not(debug_assertions));
        }
    )*};
}

pub(crate) use indices;

indices! {
    /// A job's own number for a buffer. It is used again once the buffer has been released.
    JobBufferId,
}
