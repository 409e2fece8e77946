//! How a graph's constants are spelled for its kernels.
//!
//! The macro tells the reader of OpenCL C the same spellings, where it knows the values.

use std::fmt;

/// What a `const` of a graph may be.
#[diagnostic::on_unimplemented(
    message = "a graph's `const` cannot be `{Self}`",
    note = "it becomes a macro of the kernels, so it must be an integer, `f32`, `f64` or `bool`",
    note = "it may also be an `Option` of one, or a `&str` for source or options, if the type is written so"
)]
pub trait Constant: Copy + Send + Sync + 'static {
    /// As OpenCL C.
    fn spell(self) -> String;
}

macro_rules! constants {
    ($($($ty:ty)* => |$value:ident| $spelling:expr;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl Constant for $ty {
            fn spell(self) -> String {
                let $value = self;
                $spelling
            }
        }
    )*)*};
}

constants! {
    u8 u16 usize i8 i16 i32 isize bool => |value| spell_integer(value as i128, "");
    u32 => |value| spell_integer(value.into(), if i32::try_from(value).is_ok() { "" } else { "U" });
    u64 => |value| spell_integer(value.into(), "UL");
    i64 => |value| spell_integer(value.into(), "L");
    f32 => |value| spell_float(value, value.into(), "f");
    f64 => |value| spell_float(value, value, "");
}

/// With no suffix, it is the first of `int`, `long` and `ulong` that holds the value.
fn spell_integer(value: i128, suffix: &str) -> String {
    match value {
        // C has no negative literals, and the least value of a type has no positive twin.
        ..0 => format!("({}{suffix} - 1)", value + 1),
        _ if value > i64::MAX.into() => format!("{value}UL"),
        _ => format!("{value}{suffix}"),
    }
}

fn spell_float(exact: impl fmt::Debug, value: f64, suffix: &str) -> String {
    match value {
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "(-INFINITY)".into(),
        _ if value.is_nan() => "NAN".into(),
        _ => format!("({exact:?}{suffix})"),
    }
}
